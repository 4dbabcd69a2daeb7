"""Times given as numbers. In text they may have either decimal mark, any grouping of digits, and a unit."""

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.tables.column import (
    EXPONENT,
    GROUPING,
    TEXT,
    UNIT,
    WELL_FORMED,
    Column,
    matches,
    to_floats,
)
from lossprint.analysis.inputs.tables.table import Table
from lossprint.analysis.inputs.tables.words import UNITS_S
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError

NUMBER = rf"[-+−]?[\d.,{GROUPING}]+{EXPONENT} ?(?:{UNIT})?"

# From 2001 to 2128 in each unit.
_EPOCHS = {"s": (1e9, 5e9), "ms": (1e12, 5e12), "us": (1e15, 5e15), "ns": (1e18, 5e18)}
# From 2010 to 2050, as spreadsheets count days.
_SPREADSHEET_DAYS = (40_179, 54_789)
_MAX_TIME_S = 1e11


def epoch_unit(values: Floats) -> str | None:
    """The unit in which all these values are recent times since 1970, if there is one."""
    return next((unit for unit, (first, last) in _EPOCHS.items() if first <= values.min() <= values.max() < last), None)


def read_numbers(table: Table, column: Column) -> Floats:
    """The column's times in seconds."""
    cells, scales = column.cells, None
    if cells.dtype == TEXT and column.plain is None:
        if (has_unit := matches(cells, rf".*\d ?(?:{UNIT})")).any():
            table.require(column, has_unit, "has no unit, though other times have. Write them all alike.")
            cells, scales = cells.str.replace(r"\D+$", "", regex=True), column.units_s
        values = _parse(table, column, cells.str.replace("\N{MINUS SIGN}", "-"))
    else:
        values = column.numbers
    if scales is None:
        unit = table.source.hints.time_unit or column.meaning.unit or _unstated_unit(table, column, values)
        scales = np.array(UNITS_S[unit])
    # Dividing by 1000 is exact where multiplying by 0.001 is not.
    times = np.where(scales < 1, values / np.round(1 / np.minimum(scales, 1)), values * scales)
    table.require(
        column, np.abs(times) < _MAX_TIME_S, "is too large to be a time in seconds. Give its unit with --time-unit."
    )
    return times


def _parse(table: Table, column: Column, cells: pd.Series) -> Floats:
    """The decimal mark is the one under which more cells are numbers. `1,234` is one under both."""
    decimal = column.decimal or (None if table.delimiter else ".")
    valid = {mark: matches(cells, WELL_FORMED[mark]) for mark in decimal or ".,"}
    if not decimal and valid["."].sum() == valid[","].sum():
        # Points are taken as decimal, except where semicolons show that the file's writer keeps commas for that.
        doubtful = valid["."] & valid[","] & matches(cells, ".*[.,].*" if table.delimiter == ";" else ".*,.*")
        table.require(
            column, ~doubtful, "may have a decimal mark or a thousands mark. Say --decimal ',' or --decimal '.'."
        )
    mark = max(valid, key=lambda mark: int(valid[mark].sum()))
    table.require(column, valid[mark], f"is not a number with {mark!r} as its decimal mark. Mend or remove that row.")
    problem = "was rounded by a spreadsheet. Use the original file, or save the column with all its digits."
    table.require(column, ~matches(column.cells, r"\d[.,]\d{1,5}E\+(?:09|[1-9]\d)"), problem)
    return to_floats(cells, mark)


def _unstated_unit(table: Table, column: Column, values: Floats) -> str:
    if (unit := epoch_unit(values)) and unit != "s":
        table.source.warn(
            f"The times in {table.source.name} were read as {unit} since 1970. If they are not, give --time-unit."
        )
        return unit
    low, high = values.min(), values.max()
    is_date = "date" in column.name.lower() or high - low < 366
    if _SPREADSHEET_DAYS[0] <= low and high < _SPREADSHEET_DAYS[1] and is_date:
        raise LossprintError(
            f"{table.place(0)}: {values[0]:g} may be seconds or a spreadsheet's date, which counts days. "
            "Say --time-unit s or --time-unit d."
        )
    return "s"
