"""OMNeT++'s INET, from 4.4, whose stock modules cannot play a loss process, but can replay a sample of one."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.export.gemodel import independent_chance
from lossprint.models.export.target import Note, Rendering, Source

_LARGEST_PACKET_NUMBER = 2**31 - 1
_RUN = 'inet -u Cmdenv -n ".:$INET_ROOT/src" omnetpp.ini'


def export(source: Source) -> Rendering:
    """A channel's error rate, a list of packets to drop, or a schedule of losses, whichever suits the model."""
    example = ("PathExample.ned", "omnetpp.ini")
    if (chance := independent_chance(source.process)) is not None:
        return Rendering(files=source.fill("inet", *example, method="chance", chance=chance), run=_RUN)

    lost = source.sample()
    notes: list[Note] = ["sample ends"]
    if source.process.scope == "flow":
        notes.append("one sample")
    if source.process.clock == "packets":
        if source.sample_packets > _LARGEST_PACKET_NUMBER:
            raise LossprintError(f"INET counts only {_LARGEST_PACKET_NUMBER:,} packets. Give a shorter --duration.")
        files = source.fill("inet", "PathLoss.ned", *example, method="list", lost=lost.astype(int).tolist())
    else:
        notes.append("losses as outages")
        outages_s = (_runs(lost) / source.packet_rate_per_s).tolist()
        files = source.fill("inet", "path_loss.xml", *example, method="schedule", outages_s=outages_s)
    return Rendering(files=files, run=_RUN, nearest=source.sampled(lost), notes=notes)


def _runs(lost: Floats) -> Floats:
    """The first packet of each run of losses, and the one after its last."""
    return np.column_stack([np.setdiff1d(lost, lost + 1), np.setdiff1d(lost + 1, lost)])
