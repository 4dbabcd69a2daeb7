"""OMNeT++'s INET, from 4.4, whose stock modules cannot play a loss process, but can replay a sample of one."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.export.course import Steps
from lossprint.models.export.gemodel import independent_chance
from lossprint.models.export.target import Note, Rendering, Source

MAX_LISTED_LOSSES = 2_000_000

_LARGEST_PACKET_NUMBER = 2**31 - 1
_RUN = 'inet -u Cmdenv -n ".:$INET_ROOT/src" omnetpp.ini'


def export(source: Source) -> Rendering:
    """A channel's error rate, a list of packets to drop, or a schedule of error rates, whichever suits the model."""
    chance, course = independent_chance(source.process), source.course(with_loss=source.has_spells)
    names, errors, listed, nearest = ["PathExample.ned", "omnetpp.ini"], course.loss, None, None
    notes: list[Note] = []
    if chance is None:
        lost = source.sample() if errors else _some_losses(source)
        nearest = source.sampled(lost, "schedule" if errors else "sample")
        notes.append("sample ends")
        if source.process.scope == "flow":
            notes.append("one sample")
        if errors:
            errors = Steps(np.append(errors.times_s, source.duration_s), np.append(errors.values, 0))
        elif source.process.clock == "packets":
            names, listed = ["PathLoss.ned", *names], lost.astype(int).tolist()
        else:
            notes.append("losses as outages")
            edges_s = _runs(lost).ravel() / source.packet_rate_per_s
            errors = Steps(edges_s, np.resize([1.0, 0.0], len(edges_s)))
    scripted = bool(errors or course.capacity_bps or course.way_back_s)
    names += ["path_loss.xml"] * scripted
    files = source.fill("inet", *names, chance=chance, lost=listed, errors=errors, course=course, scripted=scripted)
    return Rendering(files=files, run=_RUN, nearest=nearest, notes=notes, course=course)


def _some_losses(source: Source) -> Floats:
    if source.process.clock == "packets" and source.sample_packets > _LARGEST_PACKET_NUMBER:
        raise LossprintError(f"INET counts only {_LARGEST_PACKET_NUMBER:,} packets. Give a shorter --duration.")
    if not len(lost := source.sample(MAX_LISTED_LOSSES)):
        raise LossprintError(f"This model lost nothing in {source.duration_s:g} s. Give a longer --duration.")
    return lost


def _runs(lost: Floats) -> Floats:
    """The first packet of each run of losses, and the one after its last."""
    return np.column_stack([np.setdiff1d(lost, lost + 1), np.setdiff1d(lost + 1, lost)])
