"""Rows that are one probe each, answered or not."""

import re
from dataclasses import replace

import numpy as np

from lossprint.analysis.inputs.source import Reading
from lossprint.analysis.inputs.tables.column import is_whole
from lossprint.analysis.inputs.tables.rows.outcomes import Outcomes
from lossprint.analysis.inputs.tables.rows.schedule import sequence_fill
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.trace import LossTrace, evenly
from lossprint.base.arrays import Floats, Mask

_TIMED_OUT = 1.5


def read(table: Table, outcomes: list[Outcomes]) -> list[Reading]:
    """A trace for each run to each target."""
    table, source, readings = _without_repliers(table, outcomes[0]), table.source, []
    if 0.5 < (sequence_fill(table) or 0) < 1:
        source.warn(
            f"{source.name} skips sequence numbers, and those probes were not counted. If they were lost, "
            "say --rows received."
        )
    elif not any(each.lost.any() for each in outcomes):
        source.warn(f"{source.name} shows no failed probe. If it logs only replies, its losses cannot be seen.")
    for each in outcomes:
        for note in each.notes:
            source.warn(note)
        table.leave_out(each.column, ~each.known, "an outcome")
        for labels, rows in table.groups("run", "source", "target", among=np.flatnonzero(each.known)):
            trace = _trace(table, each, labels.get("run") or source.stem, rows)
            trace = replace(trace, flows=tuple(_trace(table, each, name, at) for name, at in table.flows(rows)))
            readings.append(Reading(trace, labels.get("source"), each.target or labels.get("target")))
    return readings


def _without_repliers(table: Table, outcomes: Outcomes) -> Table:
    """`Address` may name who replied: the target, a router, or 0.0.0.0. A second target would have its own turns."""
    column, answered = table.labels.get("target"), np.flatnonzero(~outcomes.lost)
    if column is None or not re.search("addr|^ip$", column.name.lower()) or len(answered) < 2:
        return table
    codes = column.distinct[0]
    others = np.flatnonzero(codes != codes[answered[0]])
    if not len(others) or not outcomes.lost[others].all():
        return table
    rows = np.bincount(codes)
    is_among = ((others > answered[0]) & (others < answered[-1])).any()
    steps = np.unique(np.diff(others))
    takes_turns = np.sort(rows)[-2] > 0.9 * rows.max() or (len(others) > 2 and len(steps) == 1 and steps[0] > 1)
    if not column.like(r"0\.0\.0\.0|::").any() and (takes_turns or not is_among):
        return table
    table.source.warn(f"In {table.source.name}, {column} was taken to name who replied, and not several targets.")
    column.role = "detail"
    return replace(table)


def _trace(table: Table, outcomes: Outcomes, name: str, rows: "np.ndarray") -> LossTrace:
    rows = _as_sent(table, outcomes, rows)
    lost = outcomes.lost[rows]
    times = evenly(len(rows), table.source.hints.interval_s) if table.times is None else table.times[rows]
    if times is not None and (np.diff(times) < 0).any():
        # A log may stamp a lost probe when it gives up waiting, by which time later ones have been answered.
        answered = np.flatnonzero(~lost)
        times = np.interp(np.arange(len(rows)), answered, np.sort(times[answered]))
    elif times is not None:
        times = _before_waiting(_untied(times), lost)
    return LossTrace.of_probes(name, lost, times, rtts_s=None if outcomes.rtts_s is None else outcomes.rtts_s[rows])


def _untied(times: Floats) -> Floats:
    """Probes that share a stamp, as when it has whole seconds, are spread evenly up to the next stamp or pause."""
    stamps, first, counts = np.unique(times, return_index=True, return_counts=True)
    if not 2 < len(stamps) < 0.9 * len(times):
        return times
    ticks = np.minimum(np.diff(stamps, append=np.inf), np.median(np.diff(stamps)))
    return np.asarray(times + (np.arange(len(times)) - np.repeat(first, counts)) * np.repeat(ticks / counts, counts))


def _before_waiting(times: Floats, lost: Mask) -> Floats:
    """A prober that waits for each reply stamps a lost probe when it gives up, so each seems to follow a pause."""
    waits = np.diff(times)
    answered, given_up = waits[~lost[1:]], waits[lost[1:]]
    if not (len(answered) and len(given_up)) or not 0 < _TIMED_OUT * np.quantile(answered, 0.8) < np.quantile(
        given_up, 0.2
    ):
        return times
    timeout_s = np.median(given_up) - np.median(answered)
    return np.asarray(np.maximum.accumulate(times - timeout_s * lost))


def _as_sent(table: Table, outcomes: Outcomes, rows: "np.ndarray") -> "np.ndarray":
    """By their numbers, unless those repeat or run against the clock, as they do after a wrap."""
    column = table.first("seq", "index")
    if column is None or not is_whole(numbers := column.numbers[rows]).all() or len(np.unique(numbers)) < len(rows):
        return rows
    ordered = rows[np.argsort(numbers)]
    if table.times is None:
        return ordered if np.ptp(numbers) < 2 * len(rows) else rows
    answered = table.times[ordered[~outcomes.lost[ordered]]]
    return ordered if len(answered) > 1 and (np.diff(answered) >= 0).all() else rows
