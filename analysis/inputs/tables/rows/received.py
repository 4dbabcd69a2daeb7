"""Rows that are one received packet each. The losses are the gaps in their sequence numbers, or else in their clock."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.source import MAX_ROWS, Reading
from lossprint.analysis.inputs.tables.column import is_whole
from lossprint.analysis.inputs.tables.rows.outcomes import Outcomes
from lossprint.analysis.inputs.tables.rows.schedule import MAX_DROPOUT, beat_of
from lossprint.analysis.inputs.tables.table import MAX_GROUPS, Table
from lossprint.analysis.inputs.trace import LossTrace, evenly
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError

_WIDTHS_BITS = (8, 12, 15, 16, 24, 31, 32)
_MAX_MISORDER = 100
"""RFC 3550, A.1."""
_LOOK_AHEAD = 3


def read(table: Table, outcomes: list[Outcomes]) -> list[Reading]:
    """A trace for each stream, and another each time that its numbers start again."""
    source, replies = table.source, outcomes[0] if outcomes else None
    runs = [(labels, *run) for labels, rows in table.streams for run in _numbered(table, rows)]
    if len(runs) > MAX_GROUPS or sum(np.ptp(numbers) + 1 for _, _, numbers in runs) > MAX_ROWS:
        raise source.too_many_rows()
    source.warn(
        f"The rows of {source.name} were read as packets that arrived, and gaps in their "
        f"{'sequence numbers' if table.first('seq') else 'schedule'} as losses. Losses before the first row and after "
        "the last cannot be seen." + ("" if source.hints.rows else " If every row is one loss, say --rows losses.")
    )
    if restarts := len(runs) - len(table.streams):
        source.warn(f"The sequence numbers in {source.name} start again {restarts} time(s). Each start is a run.")
    for note in replies.notes if replies else ():
        source.warn(note)
    return [
        Reading(
            _trace(table, table.run_name(labels), rows, numbers, replies), labels.get("source"), labels.get("target")
        )
        for labels, rows, numbers in runs
    ]


def _trace(table: Table, name: str, rows: "np.ndarray", numbers: Floats, replies: Outcomes | None) -> LossTrace:
    """Of a packet's copies, the first counts."""
    places, first = np.unique((numbers - numbers.min()).astype(np.int64), return_index=True)
    lost, rows = np.full(places[-1] + 1, True), rows[first]
    lost[places] = replies.lost[rows] if replies else False
    times, rtts_s = evenly(len(lost), table.source.hints.interval_s), None
    if table.times is not None:
        times = np.interp(np.arange(len(lost)), places, np.sort(table.times[rows]))
    if replies and replies.rtts_s is not None:
        rtts_s = np.full(len(lost), np.nan)
        rtts_s[places] = replies.rtts_s[rows]
    return LossTrace.of_probes(name, lost, times, rtts_s=rtts_s)


def _numbered(table: Table, rows: "np.ndarray") -> Iterator[tuple["np.ndarray", Floats]]:
    """The rows of each run, with numbers that count its packets."""
    if (column := table.first("seq")) is None:
        beat = beat_of(table)
        if table.times is None or not (step_s := table.source.hints.interval_s or (beat and beat.step_s)):
            raise LossprintError(
                f"{table.source.name} has neither sequence numbers nor a regular clock. Name the column of sequence "
                "numbers with --loss-column, or give the time from one packet to the next with --interval."
            )
        yield rows, np.cumsum(np.append(0, np.maximum(np.round(np.diff(table.times[rows]) / step_s), 1)))
        return
    if not is_whole(column.numbers[rows]).all():
        table.require(column, is_whole(column.numbers), "is no sequence number. Mend or remove that row.")
    if table.times is None and (np.diff(column.numbers[rows]) < 0).sum() > 0.9 * (len(rows) - 1):
        rows = rows[::-1]
    numbers = _unwrapped(column.numbers[rows])
    starts = _restarts(numbers, None if table.times is None else table.times[rows])
    yield from zip(np.split(rows, starts), np.split(numbers, starts), strict=True)


def _unwrapped(numbers: Floats) -> Floats:
    """A counter wraps where it steps from near its top to near 0, or back for a late packet."""
    size = next((2.0**bits for bits in _WIDTHS_BITS if numbers.max() < 2**bits), np.inf)
    steps = np.diff(numbers)
    wraps = np.sign(steps) * (np.abs(steps) >= size - min(size / 16, MAX_DROPOUT))
    return np.asarray(numbers - size * np.append(0, np.cumsum(wraps))) if wraps.any() else numbers


def _restarts(numbers: Floats, times: Floats | None) -> "np.ndarray":
    """A late packet is followed by the newest again. After a new start, the numbers stay where they jumped to."""
    series, steps = pd.Series(numbers), np.diff(numbers)
    seen = series.duplicated()
    if not seen.any() and np.ptp(numbers) < 2 * len(numbers):
        return np.empty(0, dtype=int)
    ahead = series[::-1].rolling(_LOOK_AHEAD, min_periods=1).max().to_numpy()[::-1]
    repeats = seen[::-1].rolling(_LOOK_AHEAD, min_periods=1).max().to_numpy()[::-1] > 0
    before = series.rolling(_LOOK_AHEAD, min_periods=1).max().to_numpy()[:-1]
    falls_far = (2 * (numbers[1:] - numbers.min()) < numbers[:-1] - numbers.min()) & repeats[1:]
    back = (ahead[1:] < before) & (steps < 0) & (falls_far | (steps < -_MAX_MISORDER))
    back[-1:] = False
    forward = numbers[1:] - before > max(MAX_DROPOUT, len(numbers))
    if times is not None and forward.any():  # An outage takes its time.
        pace_s = np.diff(times)[steps == 1].sum() / max((steps == 1).sum(), 1)
        forward &= np.diff(times) <= pace_s * steps / 2
    return np.flatnonzero(back | forward) + 1
