"""What each path of a capture sent and lost over UDP."""

import numpy as np
import pandas as pd

from lossprint.analysis.clients.tally import ENDS, Tally
from lossprint.analysis.inputs.capture import CaptureTables, UdpTables
from lossprint.base.arrays import Floats
from lossprint.schema.settings import HostPair

_MINOR_PATH = 0.1  # Of the bytes of the busiest.
_MOST_PATHS = 8


def udp_paths(udp: UdpTables) -> pd.DataFrame:
    """The columns of `Tally.counts`, and `goodput_bps`, the most lossy first.

    A path counts only the flows whose losses are known. One that has none comes last, with its losses empty.
    """
    totals = udp.flows.groupby(ENDS, as_index=False).agg(
        flows=("flow", "size"),
        segments=("segments", "sum"),
        payload_bytes=("payload_bytes", "sum"),
        judged=("lost_segments", "count"),
    )
    unknown = totals[totals["judged"] == 0].sort_values("payload_bytes", ascending=False, kind="stable")
    nothing = pd.DataFrame({"flow": [], "time": [], "sent_segments": []})
    tally = Tally.of(CaptureTables(flows=udp.judged, losses=udp.losses, series=nothing))
    known = tally.counts.assign(goodput_bps=_goodputs_bps(udp.judged)).iloc[tally.ranking]
    return pd.concat([known, unknown.drop(columns="judged")], ignore_index=True) if len(unknown) else known


def _goodputs_bps(flows: pd.DataFrame) -> Floats:
    """In order of the hosts. Flows that send side by side count their time once."""
    flows = flows.sort_values("start")
    covered = flows.assign(end=flows.groupby(ENDS)["end"].cummax()).groupby(ENDS)["end"].shift()
    alone_s = (flows["end"] - np.fmax(flows["start"], covered)).clip(lower=0)
    flows = flows.assign(bits=flows["goodput_bps"] * (flows["end"] - flows["start"]), alone_s=alone_s)
    sums = flows.groupby(ENDS)[["bits", "alone_s"]].sum()
    return (sums["bits"] / sums["alone_s"]).to_numpy(dtype=np.float64)


def worth_reporting(paths: pd.DataFrame) -> list[HostPair]:
    """Of the rows of `udp_paths`, the first few that are not dwarfed by another whose losses are as well known."""
    size = paths["payload_bytes"]
    major = size >= _MINOR_PATH * size.groupby(paths["lost_segments"].isna()).transform("max")
    return list(dict.fromkeys(map(HostPair, paths.loc[major, "src"], paths.loc[major, "dst"])))[:_MOST_PATHS]
