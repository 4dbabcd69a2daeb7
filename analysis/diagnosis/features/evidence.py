"""Points to the packets behind a finding."""

import numpy as np
import pandas as pd

from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Floats
from lossprint.schema.summary.findings import Evidence

_EXAMPLES = 10


def evidence(transfer: Transfer, rows: pd.DataFrame, condition: str, *, frame: str = "frame") -> Evidence:
    """`rows` are of the losses or the series. `condition` is Wireshark's for such packets between the two hosts."""
    first, layer = rows.nsmallest(_EXAMPLES, "time"), "ipv6" if ":" in transfer.src else "ip"
    frames = first[frame].to_numpy(dtype=np.float64)
    return Evidence(
        run=transfer.name,
        times=first["time"].round(6).tolist(),
        frames=np.unique(frames[frames > 0]).astype(np.int64).tolist(),
        filter=f"{layer}.addr == {transfer.src} && {layer}.addr == {transfer.dst} && ({condition})",
    )


def moments(run: str, times: Floats) -> Evidence:
    """For a finding that rests on a run's losses alone, whether or not it was captured."""
    return Evidence(run=run, times=times[:_EXAMPLES].round(6).tolist(), frames=[], filter="")


def listing_frames(found: Evidence) -> Evidence:
    """The same, with a filter that names its frames too. Wireshark has no test for some packets."""
    listed = f" || frame.number in {{{', '.join(map(str, found.frames))}}}" if found.frames else ""
    return found.model_copy(update={"filter": f"{found.filter.removesuffix(')')}{listed})"})
