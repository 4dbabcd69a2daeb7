"""Reads a user's own table, whatever its rows are."""

import pandas as pd

from lossprint.analysis.inputs.source import Reading, Source
from lossprint.analysis.inputs.tables.delimited import read_delimited
from lossprint.analysis.inputs.tables.frames import read_frame, read_parquet
from lossprint.analysis.inputs.tables.rows import typed_rows
from lossprint.analysis.inputs.tables.series import bare_series, losses_among
from lossprint.analysis.inputs.tables.traces import table_traces
from lossprint.analysis.inputs.trace import LossTrace, evenly

PARQUET = b"PAR1"


def read_table(source: Source, frame: pd.DataFrame | None = None) -> list[Reading]:
    """The runs in a DataFrame, or else in the source's own content."""
    hints, decimal = source.hints, source.hints.decimal
    if frame is not None:
        table, decimal = read_frame(frame, hints.time_column), decimal or "."
    elif source.data.startswith(PARQUET):
        table, decimal = read_parquet(source, hints.time_column), decimal or "."
    elif hints.time_column is None and (ones := bare_series(source.text, source.name)) is not None:
        is_lost = losses_among(ones, hints.lost, source.name)
        return [Reading(LossTrace.of_probes(source.stem, is_lost, evenly(len(ones), hints.interval_s)))]
    else:
        table = read_delimited(source.lines, source.name, hints.time_column, decimal)
    rows = typed_rows(
        table,
        time_chosen=hints.time_column is not None,
        time_unit=hints.time_unit,
        date_order=hints.date_order,
        decimal=decimal,
        lost=hints.lost,
    )
    return [Reading(trace) for trace in table_traces(rows, source.name, source.stem, hints.interval_s)]
