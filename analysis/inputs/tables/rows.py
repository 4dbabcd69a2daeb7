"""From a table's cells to typed rows, which look the same whatever the table came from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.tables.columns import COUNTS, LABELS, UNITS_S
from lossprint.analysis.inputs.tables.dates import read_dates
from lossprint.analysis.inputs.tables.numbers import NUMBER, read_numbers
from lossprint.analysis.inputs.tables.series import is_binary, marked_losses
from lossprint.analysis.inputs.tables.table import TEXT, Table, matches, numbers_in
from lossprint.base.arrays import Floats
from lossprint.base.errors import warn

_MISSING = r"(?i:|-|na|n/a|#n/a|nan|nat|null|none|\\n)"


def typed_rows(
    table: Table,
    *,
    time_chosen: bool,
    time_unit: str | None,
    date_order: str | None,
    decimal: str | None,
    lost: int | None,
) -> pd.DataFrame:
    """Where known: `time` in seconds, `lost` unless every row is a loss, `COUNTS` as floats, `LABELS` as text."""
    table.header.require_clear(table.source)
    if "value" in table.cells and (time_chosen or not is_binary(table, "value")):
        cells = table.cells.set_axis(["time"], axis=1)
        table = replace(table, header=replace(table.header, roles={"time": 0}), cells=cells)
    if "time" in table.cells:
        table = _without_missing_times(table)
    rows = table.cells.filter(LABELS)
    if table.cells.empty:
        return rows
    if "time" in table.cells:
        rows["time"] = _times_s(table, time_unit, date_order, decimal)
    is_lost = marked_losses(table, lost, time_chosen=time_chosen)
    # A table that marks every row as lost is a list of losses, not a path that loses everything.
    if is_lost is not None and not ("time" in rows and is_lost.all()):
        rows["lost"] = is_lost
    for role, column in table.cells.filter(COUNTS).items():
        if _is_whole(column):
            rows[role] = column.astype(np.float64)
    return rows


def _without_missing_times(table: Table) -> Table:
    times = table.cells["time"]
    missing = matches(times, _MISSING) if times.dtype == TEXT else times.isna().to_numpy()
    if missing.any():
        warn(f"{missing.sum()} row(s) without a time were left out; the first is {table.place(int(missing.argmax()))}.")
    return table.only(~missing)


def _times_s(table: Table, time_unit: str | None, date_order: str | None, decimal: str | None) -> Floats:
    times = table.cells["time"]
    if times.dtype.kind in "Mm":
        index = (
            pd.DatetimeIndex(pd.to_datetime(times, utc=True)).tz_convert(None)
            if times.dtype.kind == "M"
            else pd.TimedeltaIndex(times)
        )
        # A double cannot hold the nanoseconds since 1970.
        return (index.to_numpy().view(np.int64).astype(np.longdouble) / round(1 / UNITS_S[index.unit])).astype(
            np.float64
        )
    # The majority decides between numbers and dates, so that an error names the odd cell and not the first.
    if times.dtype == TEXT and matches(times, NUMBER).mean() < 0.5:
        return read_dates(table, date_order)
    return read_numbers(table, time_unit, decimal)


def _is_whole(column: pd.Series) -> bool:
    if column.dtype == TEXT:
        return bool(matches(column, r"\d{1,15}").all())
    values = numbers_in(column)
    return bool(((values >= 0) & (values < 1e15) & (values == np.floor(values))).all())
