"""Times written as numbers, with either decimal mark and any grouping of digits."""

import numpy as np
import pandas as pd
import pyarrow as pa

from lossprint.analysis.inputs.tables.columns import UNIT_OF_WORD, UNITS_S
from lossprint.analysis.inputs.tables.table import Table, matches
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError, warn

_GROUPING = "[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_UNIT = "|".join(UNIT_OF_WORD)
_SIGN = "[-+\N{MINUS SIGN}]?"
NUMBER = rf"{_SIGN}(?:[\d.,]|{_GROUPING})+{_EXPONENT} ?(?:{_UNIT})?"

# From 2001 to 2128 in each unit; no time in seconds is this large.
_EPOCHS = {"ms": (1e12, 5e12), "us": (1e15, 5e15), "ns": (1e18, 5e18)}
# From 2010 to 2050, as spreadsheets count days.
_SPREADSHEET_DAYS = (40_179, 54_789)
_MAX_TIME_S = 1e11


def read_numbers(table: Table, time_unit: str | None, decimal: str | None) -> Floats:
    """The `time` column in seconds."""
    cells, scales = _without_units(table)
    cells = cells.str.replace("\N{MINUS SIGN}", "-", regex=False)
    decimal = decimal or _decimal_mark(table, cells)
    valid = matches(cells, _pattern(decimal))
    if not valid.all():
        table.refuse("time", ~valid, f"is not a number with {decimal!r} as its decimal mark. Mend or remove that row.")
    plain = cells.str.replace(f"[{_other(decimal)}+]|{_GROUPING}", "", regex=True).str.replace(",", ".", regex=False)
    values = np.asarray(pa.array(plain).cast(pa.float64()), dtype=np.float64)
    _refuse_if_rounded(table)
    if scales is None:
        scales = np.array(UNITS_S[time_unit or table.header.time_unit or _unstated_unit(table, values)])
    # Dividing by 1000 is exact where multiplying by 0.001 is not.
    times = np.where(scales < 1, values / np.round(1 / np.minimum(scales, 1)), values * scales)
    if not (sane := np.abs(times) < _MAX_TIME_S).all():
        table.refuse("time", ~sane, "is too large to be a time in seconds. Give its unit with --time-unit.")
    return times


def _without_units(table: Table) -> tuple["pd.Series[str]", Floats | None]:
    cells = table.cells["time"]
    has_unit = matches(cells, rf".*\d ?(?:{_UNIT})")
    if not has_unit.any():
        return cells, None
    if not has_unit.all():
        table.refuse("time", ~has_unit, "has no unit, though other times have. Write them all alike.")
    words = cells.str.replace(r"^.*\d ?", "", regex=True)
    scales = np.asarray(words.map({word: UNITS_S[unit] for word, unit in UNIT_OF_WORD.items()}), dtype=np.float64)
    return cells.str.replace(r"\D+$", "", regex=True), scales


def _other(decimal: str) -> str:
    return "," if decimal == "." else "."


def _pattern(decimal: str) -> str:
    group = f"(?:[{_other(decimal)}]|{_GROUPING})"
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+){_EXPONENT}"


def _decimal_mark(table: Table, cells: "pd.Series[str]") -> str:
    """The mark under which more cells are numbers. `1,234` is a number under both, and so settles nothing."""
    with_point, with_comma = (matches(cells, _pattern(mark)) for mark in ".,")
    if with_point.sum() != with_comma.sum():
        return "." if with_point.sum() > with_comma.sum() else ","
    # Points are taken as decimal, except where semicolons show that the file's writer keeps commas for that.
    doubtful = with_point & with_comma & matches(cells, ".*[.,].*" if table.delimiter == ";" else ".*,.*")
    if doubtful.any():
        table.refuse(
            "time", doubtful, "may have a decimal mark or a thousands mark. Say --decimal ',' or --decimal '.'."
        )
    return "."


def _refuse_if_rounded(table: Table) -> None:
    rounded = matches(table.cells["time"], r"\d[.,]\d{1,5}E\+(?:09|[1-9]\d)")
    if rounded.any():
        table.refuse(
            "time",
            rounded,
            "was rounded by a spreadsheet. Use the original file, or save the column with all its digits.",
        )


def _unstated_unit(table: Table, values: Floats) -> str:
    low, high = values.min(), values.max()
    name = table.header.names[table.header.roles["time"]]
    for unit, (first, last) in _EPOCHS.items():
        if first <= low and high < last:
            warn(f"The times in {table.source} were read as {unit} since 1970. If they are not, give --time-unit.")
            return unit
    if _SPREADSHEET_DAYS[0] <= low and high < _SPREADSHEET_DAYS[1] and ("date" in name.lower() or high - low < 366):
        raise LossprintError(
            f"{table.place(0)}: {values[0]:g} may be seconds or a spreadsheet's date, which counts days. "
            "Say --time-unit s or --time-unit d."
        )
    return "s"
