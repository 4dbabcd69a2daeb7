"""The columns of a user's table that matter, as text, with the place of each row for errors."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lossprint.analysis.inputs.tables.columns import Header, listing, read_header
from lossprint.base.arrays import Mask
from lossprint.base.errors import LossprintError

MAX_ROWS = 20_000_000
TEXT = "string[pyarrow]"


@dataclass(frozen=True, kw_only=True)
class Table:
    """`cells` has a column for each of the header's roles, and its index numbers the rows as the user sees them."""

    source: str
    header: Header
    cells: pd.DataFrame
    delimiter: str | None
    """None for Parquet, which has rows rather than lines."""

    def place(self, row: int) -> str:
        """Where the row at this position is in the file."""
        return f"{self.source}, {'row' if self.delimiter is None else 'line'} {self.cells.index[row]}"

    def refuse(self, role: str, rows: Mask, problem: str) -> NoReturn:
        """Stop at the first of these rows. `problem` continues a sentence that begins with the cell."""
        row = int(np.argmax(rows))
        raise LossprintError(f"{self.place(row)}: {self.cells[role].iloc[row][:60]!r} {problem}")

    def only(self, rows: Mask) -> "Table":
        """The table without its other rows."""
        return self if rows.all() else replace(self, cells=self.cells[rows])


def matches(cells: "pd.Series[str]", pattern: str) -> Mask:
    """Which cells the pattern matches from end to end. It runs in RE2, so in linear time."""
    return cells.str.fullmatch(f"(?:{pattern})").to_numpy(dtype=bool)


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


def read_parquet(path: Path, time_column: str | None) -> Table:
    """Typed columns are turned into text, which loses nothing and leaves one way of reading each kind of value."""
    try:
        file = pq.ParquetFile(path)
        names = file.schema_arrow.names
        header = read_header(names, time_column)
        if header.key is None and len(names) == 1 and time_column is None:
            header = Header(tuple(names), {"value": 0})
        elif header.key is None or (time_column and "time" not in header.roles):
            raise no_time_column(str(path), names, time_column)
        if file.metadata.num_rows > MAX_ROWS:
            raise too_many_rows(str(path))
        stored = file.read(columns=list({names[at] for at in header.roles.values()}))
        cells = pd.DataFrame({role: _as_text(stored[names[at]]) for role, at in header.roles.items()})
    except (pa.ArrowException, OSError, KeyError) as error:
        raise LossprintError(f"{path} cannot be read as a Parquet table: {error}. Save it again, or as CSV.") from error
    return Table(source=str(path), header=header, cells=cells.set_axis(cells.index + 1), delimiter=None)


def _as_text(column: pa.ChunkedArray) -> "pd.Series[str]":
    suffix = f" {column.type.unit}" if pa.types.is_duration(column.type) else ""
    text = pd.Series(pd.arrays.ArrowStringArray(column.cast(pa.large_string())), dtype=TEXT)
    return (text + suffix).fillna("").str.strip()
