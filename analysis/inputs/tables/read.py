"""Reads a user's own record of losses, whichever of the accepted kinds it is."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from lossprint.analysis.inputs.tables.columns import UNITS_S
from lossprint.analysis.inputs.tables.dates import read_dates
from lossprint.analysis.inputs.tables.delimited import read_delimited
from lossprint.analysis.inputs.tables.numbers import NUMBER, read_numbers
from lossprint.analysis.inputs.tables.ping import is_ping, read_ping
from lossprint.analysis.inputs.tables.series import (
    bare_series,
    evenly,
    is_binary,
    losses_among,
    marked_losses,
    series_trace,
)
from lossprint.analysis.inputs.tables.table import Table, matches, read_parquet
from lossprint.analysis.inputs.tables.traces import table_traces
from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError, warn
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
_MISSING = r"(?i:|-|na|n/a|#n/a|nan|nat|null|none|\\n)"


def read_loss_table(
    path: Path,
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

    source, name = str(path), path.stem
    if _is_parquet(path):
        table, decimal = read_parquet(path, time_column), decimal or "."
    else:
        text = read_text(path, what="a table of losses", max_bytes=MAX_BYTES).rstrip("\x1a\0")
        _check_text(text, source)
        if time_column is None and (ones := bare_series(text, source)) is not None:
            return [series_trace(name, losses_among(ones, lost, source), evenly(len(ones), interval_s))]
        lines = text.split("\n")
        del text
        if time_column is None and is_ping(lines):
            return read_ping(lines, source, name, interval_s)
        table = read_delimited(lines, source, time_column, decimal)
        del lines

    table.header.require_clear(source)
    if "value" in table.cells and (time_column or not is_binary(table, "value")):
        table = replace(
            table, header=replace(table.header, roles={"time": 0}), cells=table.cells.set_axis(["time"], axis=1)
        )
    table = _without_missing_times(table)
    if table.cells.empty:
        return [LossTrace(name=name, time=Axis(at=np.empty(0), start=0.0, end=0.0, edges_known=False))]
    times = _read_times(table, time_unit, date_order, decimal) if "time" in table.cells else None
    is_lost = marked_losses(table, lost, time_chosen=time_column is not None)
    # A table that marks every row as lost is a list of losses, not a path that loses everything.
    if is_lost is not None and times is not None and is_lost.all():
        is_lost = None
    return table_traces(table, name, times, is_lost, interval_s)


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


def _without_missing_times(table: Table) -> Table:
    if "time" not in table.cells:
        return table
    missing = matches(table.cells["time"], _MISSING)
    if missing.any():
        warn(f"{missing.sum()} row(s) without a time were left out; the first is {table.place(int(missing.argmax()))}.")
    return table.only(~missing)


def _read_times(table: Table, time_unit: str | None, date_order: str | None, decimal: str | None) -> Floats:
    """The majority decides between numbers and dates, so that an error names the odd cell and not the first."""
    if matches(table.cells["time"], NUMBER).mean() >= 0.5:
        return read_numbers(table, time_unit, decimal)
    return read_dates(table, date_order)
