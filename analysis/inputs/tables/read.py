"""Reads a user's own record of losses, whichever of the accepted kinds it is."""

import math
from pathlib import Path

import pandas as pd

from lossprint.analysis.inputs.tables.columns import UNITS_S
from lossprint.analysis.inputs.tables.delimited import read_delimited
from lossprint.analysis.inputs.tables.frames import FRAME, read_frame, read_parquet
from lossprint.analysis.inputs.logs.ping import is_ping, read_ping
from lossprint.analysis.inputs.tables.rows import typed_rows
from lossprint.analysis.inputs.tables.series import bare_series, evenly, losses_among, series_trace
from lossprint.analysis.inputs.tables.traces import table_traces
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text

MAX_BYTES = 500_000_000

_CAPTURE = "a packet capture. Give it to `lossprint analyze` instead"
_COMPRESSED = "compressed. Unpack it, or give it to `lossprint analyze` if it is a capture"
_WORKBOOK = "a workbook or an archive. Save the sheet as CSV"
_OTHER_FILES = {
    b"\xd4\xc3\xb2\xa1": _CAPTURE,
    b"\xa1\xb2\xc3\xd4": _CAPTURE,
    b"\x4d\x3c\xb2\xa1": _CAPTURE,
    b"\xa1\xb2\x3c\x4d": _CAPTURE,
    b"\x0a\x0d\x0d\x0a": _CAPTURE,
    b"\x1f\x8b": _COMPRESSED,
    b"\x28\xb5\x2f\xfd": _COMPRESSED,
    b"\xfd7zX": _COMPRESSED,
    b"PK\x03\x04": _WORKBOOK,
    b"\xd0\xcf\x11\xe0": _WORKBOOK,
}


def read_loss_table(
    given: Path | pd.DataFrame,
    *,
    time_column: str | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    lost: int | None = None,
    interval_s: float | None = None,
) -> list[LossTrace]:
    """Return one trace for each run in a table of loss times, a 0/1 series or ping's output.

    The options settle what a file leaves open, and an error names the one that is needed: `time_column` (a name, or a
    number from 1), `time_unit` (of numbers), `date_order` ("dmy" or "mdy"), `decimal` ("." or ","), `lost` (which of 0
    and 1 marks a loss) and `interval_s` (between packets that have no times).
    """
    _check_choice("--time-unit", time_unit, list(UNITS_S))
    _check_choice("--date-order", date_order, ["dmy", "mdy"])
    _check_choice("--decimal", decimal, [".", ","])
    _check_choice("--lost", lost, [0, 1])
    if interval_s is not None and not 0 < interval_s < math.inf:
        raise LossprintError("--interval must be above 0. Give the time from one packet to the next, like 200ms.")

    source, name = (FRAME, FRAME) if isinstance(given, pd.DataFrame) else (str(given), given.stem)
    if isinstance(given, pd.DataFrame):
        table, decimal = read_frame(given, time_column), decimal or "."
    elif _is_parquet(given):
        table, decimal = read_parquet(given, time_column), decimal or "."
    else:
        text = read_text(given, what="a table of losses", max_bytes=MAX_BYTES).rstrip("\x1a\0")
        _check_text(text, source)
        if time_column is None and (ones := bare_series(text, source)) is not None:
            return [series_trace(name, losses_among(ones, lost, source), evenly(len(ones), interval_s))]
        lines = text.split("\n")
        del text
        if time_column is None and is_ping(lines):
            return read_ping(lines, source, name, interval_s)
        table = read_delimited(lines, source, time_column, decimal)
        del lines

    chosen = time_column is not None
    rows = typed_rows(table, time_chosen=chosen, time_unit=time_unit, date_order=date_order, decimal=decimal, lost=lost)
    return table_traces(rows, source, name, interval_s)


def _check_choice(flag: str, value: object, choices: list[str] | list[int]) -> None:
    if value is not None and value not in choices:
        raise LossprintError(f"{flag} cannot be {value!r}. Choose from {', '.join(map(repr, choices))}.")


def _is_parquet(path: Path) -> bool:
    """Also refuses the binary files that people give by mistake. A pipe can be read only once, so it is text."""
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError:
        return False
    for start, what in _OTHER_FILES.items():
        if magic.startswith(start):
            raise LossprintError(f"{path} is {what}.")
    return magic == b"PAR1"


def _check_text(text: str, source: str) -> None:
    if not text or text.isspace():
        raise LossprintError(f"{source} is empty. Give a table of loss times, a series of 0 and 1, or ping's output.")
    if "\0" in text:
        raise LossprintError(f"{source} is neither text nor Parquet. Save the table as CSV.")
    if text[:100].lstrip().lstrip("[ \n\t").startswith("{"):
        raise LossprintError(
            f"{source} is JSON. Save the table as CSV, or give iperf3's output to `lossprint analyze`."
        )
