"""The columns of a user's table that matter, with the place of each row for errors."""

from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lossprint.analysis.inputs.tables.columns import Header, listing
from lossprint.base.arrays import Floats, Mask
from lossprint.base.errors import LossprintError

MAX_ROWS = 20_000_000
TEXT: Final = "string[pyarrow]"


@dataclass(frozen=True, kw_only=True)
class Table:
    """`cells` has a column for each of the header's roles, and its index numbers the rows as the user sees them.

    A column is `TEXT`, unless it came with a type of its own.
    """

    source: str
    header: Header
    cells: pd.DataFrame
    delimiter: str | None = None
    """None for Parquet and DataFrames, which have rows rather than lines."""

    def place(self, row: int) -> str:
        """Where the row at this position is in the file."""
        return f"{self.source}, {'row' if self.delimiter is None else 'line'} {self.cells.index[row]}"

    def require(self, role: str, sound: Mask, problem: str) -> None:
        """Stop at the first row that is not sound. `problem` continues a sentence that begins with the cell."""
        if not sound.all():
            row = int(np.argmin(sound))
            raise LossprintError(f"{self.place(row)}: {str(self.cells[role].iloc[row])[:60]!r} {problem}")

    def only(self, rows: Mask) -> "Table":
        """The table without its other rows."""
        return self if rows.all() else replace(self, cells=self.cells[rows])


def matches(cells: "pd.Series[str]", pattern: str) -> Mask:
    """Which cells the pattern matches from end to end. It runs in RE2: in linear time, with ASCII digits alone."""
    return np.asarray(pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$"), dtype=bool)


def numbers_in(cells: pd.Series) -> Floats:
    """A typed column's values, with NaN for whatever is no number."""
    return cells.to_numpy(np.float64, na_value=np.nan) if cells.dtype.kind in "biuf" else np.full(len(cells), np.nan)


def no_time_column(source: str, names: list[str], time_column: str | None) -> LossprintError:
    """The error for a table whose columns say nothing of loss."""
    wanted = f"named {time_column!r}" if time_column else "named like `time` or `lost`"
    return LossprintError(
        f"{source} has no column {wanted}; it has {listing(names)}. "
        "Give the name or number of the column of loss times with --time-column."
    )


def too_many_rows(source: str) -> LossprintError:
    """The error for more than `MAX_ROWS`."""
    return LossprintError(f"{source} has over {MAX_ROWS:,} rows or packets, which is the limit. Fit a part of it.")
