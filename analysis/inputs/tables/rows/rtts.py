"""A column of round-trip times, and the many ways in which it says that no reply came."""

import re
from typing import NamedTuple

import numpy as np

from lossprint.analysis.inputs.tables.column import Column
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.words import LOST, MISSING, SPREADSHEET_ERROR, UNITS_S
from lossprint.base.arrays import Floats, Mask

_ALL_BITS = (2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)
_LONGEST_S = 3600.0
_TIMEOUT_STEP_S = 0.5


class Rtts(NamedTuple):
    """What one column says."""

    seconds: Floats | None
    """None if their unit cannot be told."""
    unanswered: Mask
    unit_note: str | None
    loss_notes: list[str]
    """What was assumed, for a warning if the column is used."""


def read_rtts(table: Table, column: Column) -> Rtts:
    """A probe has no reply if its cell is no number, is negative, or is a number that stands for none."""
    values, where = column.numbers, f"{column} of {table.source.name}"
    valid = np.isfinite(values) & (values >= 0)
    units, stated = column.units_s, column.meaning.unit
    typical = float(np.median(values[valid & (values > 0)])) if (valid & (values > 0)).any() else 1.0
    # 0.4 could be a LAN in ms or a satellite in s, and 20,000 could be µs or ns.
    unit = stated or ("ms" if 1 <= typical < 2000 else "s" if typical < 0.1 else None)
    seconds = values * np.where(np.isnan(units), UNITS_S[unit or "ms"], units)
    unit_note = None
    if not stated and np.isnan(units[valid]).all() and valid.any():
        done = f"were read as {unit}" if unit else "were left out"
        unit_note = f"The RTTs in {where} have no unit, and {done}. A name such as rtt_ms or rtt_s gives it."
    marks = valid & (_zeros(values, valid) | _ceiling(values, seconds, valid, typical))
    notes = []
    if marks.any():
        shown = " or ".join(f"{value:g}" for value in np.unique(values[marks])[:3])
        notes.append(f"{marks.sum()} RTT(s) such as {shown} in {where} were taken to mean that no reply came.")
    elif valid.all() and (values == 0).any():
        notes.append(f"RTTs of 0 in {where} were taken for quick replies, since others are nearly as short.")
    if (odd := np.isnan(values) & ~column.like(f"{MISSING}|{LOST}")).any():
        example = str(column.cells.iloc[int(odd.argmax())])[:40]
        notes.append(f"{odd.sum()} cell(s) such as {example!r} in {where} were taken to mean that no reply came.")
    usable = valid & ~marks
    return Rtts(None if unit_note and not unit else np.where(usable, seconds, np.nan), ~usable, unit_note, notes)


def require_legible(table: Table, column: Column) -> None:
    """Where the RTT alone tells of loss, a damaged number must not pass for a lost probe."""
    damaged = np.isnan(column.numbers) & column.like(rf"{SPREADSHEET_ERROR}|#+|.*\p{{Nd}}.*") & ~column.like(LOST)
    table.require(column, ~damaged, "is no RTT. Leave the cell empty if no reply came, or else remove the row.")


def _zeros(values: Floats, valid: Mask) -> Mask:
    """0 is a real RTT where others come within two steps of it, as whole milliseconds do on a LAN."""
    others = np.unique(values[valid & (values > 0)])
    step = np.diff(others).min(initial=1.0 if len(others) > 1 or (others >= 1).all() else 0.0)
    return np.asarray((values == 0) & (len(others) > 0 and others[0] > 2.5 * step))


def _ceiling(values: Floats, seconds: Floats, valid: Mask, typical: float) -> Mask:
    """Numbers such as 9999, and the timeout itself, which a stopwatch overshoots a little."""
    impossible: Mask = seconds > _LONGEST_S
    if not (valid := valid & ~impossible).any():
        return impossible
    top, top_s = values[valid].max(), seconds[valid].max()
    # In a long outage the mark may be the typical value.
    below = values[valid & (values > 0) & (values < 0.98 * top)]
    # Measured values do not pile up on one round number, well above the rest.
    if len(below) and (values == top).sum() > 2 and round(top_s * 1000, 6) % 50 == 0 and below.max() < 0.9 * top:
        return np.asarray(impossible | (values == top))
    if not len(below) or top < 3 * min(typical, float(np.median(below))):
        return impossible
    if re.fullmatch(r"999+(\.9+)?", f"{top:.12g}") or top in _ALL_BITS:
        return np.asarray(impossible | (values == top))
    timeout_s = np.floor(top_s / _TIMEOUT_STEP_S + 1e-9) * _TIMEOUT_STEP_S
    late = seconds >= timeout_s * (1 - 1e-9)
    is_timeout = top_s <= 1.02 * timeout_s and (late.sum() > 1 or np.isclose(top_s, timeout_s, rtol=1e-9))
    return np.asarray(impossible | (late & is_timeout))
