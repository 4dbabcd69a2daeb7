"""Tells the kinds of input apart by their content, and hands each to its reader."""

import warnings
from collections.abc import Sequence
from copy import copy
from pathlib import Path

from lossprint.analysis.inputs import iperf, logs
from lossprint.analysis.inputs.archives import is_archive, only_file
from lossprint.analysis.inputs.source import Reading, Source, unpacked
from lossprint.analysis.inputs.tables.read import PARQUET, read_table
from lossprint.base.errors import LossprintError, LossprintWarning
from lossprint.base.files import decode_text

_HEAD_BYTES = 4096
_PCAP = (b"\xd4\xc3\xb2\xa1", b"\xa1\xb2\xc3\xd4", b"\x4d\x3c\xb2\xa1", b"\xa1\xb2\x3c\x4d", b"\x0a\x0d\x0d\x0a")
_K12_TEXT = b"+---------+---------------+----------+"
_READERS = {"iperf": iperf.read, **logs.READERS}


def is_capture(path: Path) -> bool:
    """Whether a file is for the packet reader, as everything is that is not text, Parquet or an archive."""
    try:
        head = unpacked(path, _HEAD_BYTES)
    except LossprintError:  # The packet reader makes what it can of a damaged file, and says what is wrong.
        return True
    if head.startswith(PARQUET) or is_archive(head):
        return False
    return head.startswith((*_PCAP, _K12_TEXT)) or "\0" in decode_text(head).rstrip("\0")


def read_source(source: Source) -> Sequence[Reading | iperf.TcpTest]:
    """The runs in iperf's output, a probe's log or a table."""
    if is_archive(source.data):
        source.data = only_file(source)
        if source.data.startswith(_PCAP):
            raise LossprintError(f"{source.name} is an archive that holds a packet capture. Unpack it first.")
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
        programs = iter(_READERS)
        for program in programs:
            if (found := _READERS[program](source)) is not None:
                if others := [other for other in programs if _has_output_of(other, source)]:
                    source.warn(
                        f"Only the output of {program} was read from {source.name}, and not that of "
                        f"{' or '.join(others)}. Give each program a file of its own."
                    )
                return found
    if source.text[:100].lstrip().lstrip("[ \n\t").startswith("{"):
        raise LossprintError(f"{source.name} is JSON, but not from a program that lossprint knows. Save it as CSV.")
    return read_table(source)


def _has_output_of(program: str, source: Source) -> bool:
    """A refusal shows it as well as a reading does."""
    quiet = copy(source)
    quiet.warnings = []
    try:
        with warnings.catch_warnings(action="ignore", category=LossprintWarning):
            return any(not isinstance(each, Reading) or each.destination for each in _READERS[program](quiet) or ())
    except LossprintError:
        return True
