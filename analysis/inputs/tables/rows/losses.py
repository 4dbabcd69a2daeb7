"""Rows that are one loss each. They show neither how long the path was watched nor how many packets arrived."""

from dataclasses import replace

import numpy as np

from lossprint.analysis.inputs.source import Reading
from lossprint.analysis.inputs.tables.column import Column, is_whole
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError


def read(table: Table) -> list[Reading]:
    """A trace for each run."""
    source = table.source
    if not len(table):
        return [Reading(LossTrace(name=source.stem, time=Axis(at=np.empty(0), start=0.0, end=0.0, edges_known=False)))]
    if table.times is None:
        if (numbers := table.first("lost_seq", "path_segment_index", "seq")) is None:
            raise LossprintError(f"{source.name} has no column of times. Give its name or number with --time-column.")
        table.require(numbers, is_whole(numbers.numbers), "is no sequence number. Mend or remove that row.")
        on_path = in_flow = _packets(numbers)
    else:
        # lossprint's own table says how many packets had been sent before each loss.
        on_path, in_flow = (_packets(table.first(role)) for role in ("path_segment_index", "segment_index"))
    path: tuple[str, ...] = ()
    if (paths := len(table.groups("source", "target"))) > 1:
        source.warn(f"{source.name} has {paths} paths, which are pooled. For one path's model, keep its rows.")
        path = ("source", "target")
    readings = []
    for labels, rows in table.groups("run", *path):
        trace = _trace(" ".join(labels.values()) or source.stem, table.times, on_path, rows)
        flows = tuple(_trace(name, table.times, in_flow, at) for name, at in table.flows(rows))
        readings.append(Reading(replace(trace, flows=flows)))
    return readings


def _packets(column: Column | None) -> Floats | None:
    return column.numbers if column and is_whole(column.numbers).all() else None


def _trace(name: str, times: Floats | None, packets: Floats | None, rows: "np.ndarray") -> LossTrace:
    time, count = (None if at is None else _between_losses(np.sort(at[rows])) for at in (times, packets))
    sent = np.column_stack([time.at, count.at]) if time and count else None
    return LossTrace(name=name, time=time, packets=count, sent=sent)


def _between_losses(at: Floats) -> Axis:
    return Axis(at=at, start=float(at[0]), end=float(at[-1]), edges_known=False)
