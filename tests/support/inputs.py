"""Reads a table or a log as `analyze` does."""

import pandas as pd

from lossprint.analysis.inputs.recognise import read_source
from lossprint.analysis.inputs.source import Hints, Source
from lossprint.analysis.inputs.tables.read import read_table


def read_runs(given, **hints):
    """The traces or counts in a file or a DataFrame."""
    if isinstance(given, pd.DataFrame):
        return [each.run for each in read_table(Source("DataFrame", hints=Hints(**hints)), given)]
    return [each.run for each in read_source(Source.read(given, Hints(**hints)))]
