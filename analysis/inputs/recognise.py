"""Tells the kinds of input apart by their content, and hands each to its reader."""

from collections.abc import Sequence
from pathlib import Path

from lossprint.analysis.inputs import iperf, logs
from lossprint.analysis.inputs.source import Reading, Source, unpacked
from lossprint.analysis.inputs.tables.read import PARQUET, read_table
from lossprint.base.errors import LossprintError
from lossprint.base.files import decode_text

_HEAD_BYTES = 4096
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PCAP = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
_K12_TEXT = b"+---------+---------------+----------+"


def is_capture(path: Path) -> bool:
    """Whether a file is for the packet reader, as everything is that is not text, Parquet or a workbook."""
    try:
        head = unpacked(path, _HEAD_BYTES)
    except LossprintError:  # The packet reader makes what it can of a damaged file, and says what is wrong.
        return True
    if head.startswith((PARQUET, *_WORKBOOKS)):
        return False
    return head.startswith((*_PCAP, _K12_TEXT)) or "\0" in decode_text(head).rstrip("\0")


def read_source(source: Source) -> Sequence[Reading | iperf.TcpTest]:
    """The runs in iperf's output, a probe's log or a table."""
    if source.data.startswith(_WORKBOOKS):
        raise LossprintError(f"{source.name} is a workbook or an archive. Save the sheet as CSV.")
    if source.data.startswith(_PCAP):
        raise LossprintError(f"{source.name} is a packet capture. Give it to `lossprint analyze` instead.")
    if source.data.startswith(PARQUET):
        return read_table(source)
    if not source.text.strip():
        raise LossprintError(f"{source.name} is empty. Give a capture, a table of losses, or the log of a probe.")
    if "\0" in source.text:
        raise LossprintError(f"{source.name} is neither text nor Parquet. Save the table as CSV.")
    hints = source.hints
    if not (hints.rows or hints.time_column or hints.loss_column):  # Those say that it is a table.
        for read in (iperf.read, *logs.READERS):
            if (found := read(source)) is not None:
                return found
    if source.text[:100].lstrip().lstrip("[ \n\t").startswith("{"):
        raise LossprintError(f"{source.name} is JSON, but not from a program that lossprint knows. Save it as CSV.")
    return read_table(source)
