"""Times given as numbers. In text they may have either decimal mark, any grouping of digits, and a unit."""

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.tables.columns import UNIT_OF_WORD, UNITS_S
from lossprint.analysis.inputs.tables.table import TEXT, Table, matches
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError, warn

_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUP_MARKS = {".": f",{_GROUPING}", ",": f".{_GROUPING}"}
_EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
_UNIT = "|".join(UNIT_OF_WORD)
NUMBER = rf"[-+−]?[\d.,{_GROUPING}]+{_EXPONENT} ?(?:{_UNIT})?"
# pandas drops a thousands mark wherever it stands, and so would read 1,5 as 15.
_WELL_FORMED = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)"
    + _EXPONENT
    for mark, group in _GROUP_MARKS.items()
}

# From 2001 to 2128 in each unit; no time in seconds is this large.
_EPOCHS = {"ms": (1e12, 5e12), "us": (1e15, 5e15), "ns": (1e18, 5e18)}
# From 2010 to 2050, as spreadsheets count days.
_SPREADSHEET_DAYS = (40_179, 54_789)
_MAX_TIME_S = 1e11


def read_numbers(table: Table, time_unit: str | None, decimal: str | None) -> Floats:
    """The `time` column in seconds."""
    cells, scales = table.cells["time"], None
    if cells.dtype == TEXT:
        if (has_unit := matches(cells, rf".*\d ?(?:{_UNIT})")).any():
            table.require("time", has_unit, "has no unit, though other times have. Write them all alike.")
            scales = cells.str.replace(r"^.*\d ?", "", regex=True).map(UNIT_OF_WORD).map(UNITS_S).to_numpy(np.float64)
            cells = cells.str.replace(r"\D+$", "", regex=True)
        cells = _parse(table, cells.str.replace("\N{MINUS SIGN}", "-"), decimal)
    values = cells.to_numpy(np.float64)
    if scales is None:
        scales = np.array(UNITS_S[time_unit or table.header.time_unit or _unstated_unit(table, values)])
    # Dividing by 1000 is exact where multiplying by 0.001 is not.
    times = np.where(scales < 1, values / np.round(1 / np.minimum(scales, 1)), values * scales)
    table.require(
        "time", np.abs(times) < _MAX_TIME_S, "is too large to be a time in seconds. Give its unit with --time-unit."
    )
    return times


def _parse(table: Table, cells: pd.Series, decimal: str | None) -> pd.Series:
    """The decimal mark is the one under which more cells are numbers. `1,234` is one under both."""
    valid = {mark: matches(cells, _WELL_FORMED[mark]) for mark in decimal or ".,"}
    if not decimal and valid["."].sum() == valid[","].sum():
        # Points are taken as decimal, except where semicolons show that the file's writer keeps commas for that.
        doubtful = valid["."] & valid[","] & matches(cells, ".*[.,].*" if table.delimiter == ";" else ".*,.*")
        table.require(
            "time", ~doubtful, "may have a decimal mark or a thousands mark. Say --decimal ',' or --decimal '.'."
        )
    mark = max(valid, key=lambda mark: int(valid[mark].sum()))
    table.require("time", valid[mark], f"is not a number with {mark!r} as its decimal mark. Mend or remove that row.")
    problem = "was rounded by a spreadsheet. Use the original file, or save the column with all its digits."
    table.require("time", ~matches(table.cells["time"], r"\d[.,]\d{1,5}E\+(?:09|[1-9]\d)"), problem)
    return (
        cells.str.replace(f"[+{_GROUP_MARKS[mark]}]", "", regex=True).str.replace(",", ".").astype("float64[pyarrow]")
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
