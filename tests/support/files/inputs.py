"""Reads a table or a log as `analyze` does."""

import warnings

import pandas as pd

from lossprint.analysis.inputs.recognise import read_source
from lossprint.analysis.inputs.source import Hints, Source
from lossprint.analysis.inputs.tables.read import read_table
from lossprint.base.errors import LossprintWarning


def read_runs(given, **hints):
    """The traces or counts in a file or a DataFrame."""
    if isinstance(given, pd.DataFrame):
        return [each.run for each in read_table(Source("DataFrame", hints=Hints(**hints)), given)]
    return [each.run for each in read_source(Source.read(given, Hints(**hints)))]


def table_text(header, *columns, delimiter=","):
    """A table with these columns, below a header unless that is None."""
    rows = (delimiter.join(map(str, row)) for row in zip(*columns, strict=True))
    return "\n".join([*([] if header is None else [header]), *rows]) + "\n"


def table_readings(given, **hints):
    """The readings in a table's text, bytes or DataFrame, and the warnings that go into the results, as one text."""
    frame = given if isinstance(given, pd.DataFrame) else None
    data = b"" if frame is not None else given if isinstance(given, bytes) else given.encode()
    source = Source("table.csv", data, Hints(**hints))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", LossprintWarning)
        return read_table(source, frame), " ".join(source.warnings)
