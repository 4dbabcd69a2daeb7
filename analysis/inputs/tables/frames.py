"""Tables whose columns already have names and types: DataFrames and Parquet files."""

from collections.abc import Callable

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lossprint.analysis.inputs.source import Source
from lossprint.analysis.inputs.tables.columns import COUNTS, LABELS, Header, read_header
from lossprint.analysis.inputs.tables.table import MAX_ROWS, TEXT, Table, no_time_column, too_many_rows
from lossprint.base.errors import LossprintError

FRAME = "DataFrame"


def read_frame(frame: pd.DataFrame, time_column: str | None) -> Table:
    """An index counts as the last column, unless it only numbers the rows."""
    columns = [(str(name), column) for name, column in frame.items()]
    if not isinstance(frame.index, pd.RangeIndex) and (frame.index.name or frame.index.dtype.kind != "i"):
        columns += [
            (str(name), frame.index.get_level_values(n).to_series()) for n, name in enumerate(frame.index.names)
        ]
    return _table(FRAME, [name for name, _ in columns], len(frame), lambda at: columns[at][1], time_column)


def read_parquet(source: Source, time_column: str | None) -> Table:
    """Only the columns that matter are loaded."""
    try:
        file = pq.ParquetFile(pa.BufferReader(source.data))
        names, rows = file.schema_arrow.names, file.metadata.num_rows
        return _table(source.name, names, rows, lambda at: file.read([names[at]])[0].to_pandas(), time_column)
    except (pa.ArrowException, OSError, ValueError) as error:
        raise LossprintError(
            f"{source.name} cannot be read as a Parquet table: {error}. Save it again, or as CSV."
        ) from error


def _table(source: str, names: list[str], rows: int, load: Callable[[int], pd.Series], time: str | None) -> Table:
    header = read_header(names, time)
    if header.key is None and len(names) == 1 and time is None:
        header = Header(tuple(names), {"value": 0})
    elif header.key is None or (time and "time" not in header.roles):
        raise no_time_column(source, names, time)
    if rows > MAX_ROWS:
        raise too_many_rows(source)
    cells = {role: _column(role, load(at).infer_objects()).array for role, at in header.roles.items()}
    return Table(source=source, header=header, cells=pd.DataFrame(cells, index=pd.RangeIndex(1, rows + 1)))


def _column(role: str, values: pd.Series) -> pd.Series:
    """Numbers, dates, durations and truth values keep their type, except where they serve as names."""
    if role not in LABELS and values.dtype.kind in ("iufMm" if role in ("time", *COUNTS) else "iufMmb"):
        return values
    # One missing value turns whole numbers into floats, and run 1 into run 1.0.
    return (values.convert_dtypes() if values.dtype.kind == "f" else values).astype(TEXT).fillna("").str.strip()
