"""Whether rows keep to a schedule, as probes do and losses do not."""

from typing import NamedTuple

import numpy as np

from lossprint.analysis.inputs.tables.column import is_whole
from lossprint.analysis.inputs.tables.table import Table
from lossprint.base.arrays import Floats

MAX_DROPOUT = 3000
"""A longer jump in sequence numbers suggests a new start (RFC 3550, A.1)."""


class Beat(NamedTuple):
    """A regular clock."""

    step_s: float
    skipped: int
    """How many of its ticks have no row."""


def beat_of(table: Table) -> Beat | None:
    """The clock that most rows keep to. Losses in a burst are evenly spaced too, but leave most of the time empty."""
    if table.times is None:
        return None
    steps = np.concatenate([np.diff(table.times[rows]) for _, rows in table.streams])
    if len(steps) < 2 or (step := float(np.median(steps))) <= 0:
        return None
    if (np.abs(steps - step) <= step / 4).mean() < 0.7 or 2 * len(steps) * step < steps.sum():
        return None
    return Beat(step, int(np.maximum(np.round(steps / step) - 1, 0).sum()))


def fill_of(numbers: Floats) -> float:
    """The share of the numbers in their range that are there. A wrap or a new start or two is no part of the range."""
    steps = np.sort(np.diff(np.unique(numbers)))
    if not len(steps) or (steps == 1).mean() < 0.4:
        return 0.0
    steps = steps[: len(steps) - min(int((steps > MAX_DROPOUT).sum()), 2)]
    return len(steps) / float(steps.sum())


def sequence_fill(table: Table) -> float | None:
    """`fill_of` the table's sequence numbers, stream by stream, if it has any."""
    if (column := table.first("seq")) is None:
        return None
    numbers, whole = column.numbers, is_whole(column.numbers)
    if len(table.streams) > 1 and len(np.unique(numbers)) == len(numbers) and fill_of(numbers) == 1:
        return 1.0  # One counter numbers the rows of all streams.
    return sum(fill_of(numbers[rows[whole[rows]]]) * len(rows) for _, rows in table.streams) / len(table)
