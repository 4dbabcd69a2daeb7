"""Starts the core on a large capture while Python still loads its libraries, which takes about as long."""

import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from lossprint import _native
from lossprint.analysis.inputs.core import Report

Read = tuple[list["_native.Columns"], "_native.PackedSeries", list[str]]

_WORTHWHILE_BYTES = 10_000_000
_POLL_S = 0.1
_SWITCH_S = 0.0005
"""The core waits this long for the interpreter each time that it reports. Python's usual wait would hold it up."""

_under_way: dict[Path, "_Reading"] = {}


class _Reading:
    def __init__(self, capture: Path, thread: ThreadPoolExecutor) -> None:
        self.wanted, self._read_bytes = True, 0
        self._future = thread.submit(_native.capture_columns, [capture], [], False, True, self._note)

    def _note(self, _: bytes, read_bytes: int) -> None:
        if not self.wanted:
            raise CancelledError
        self._read_bytes = read_bytes

    def result(self, report: Report) -> Read:
        while True:
            with suppress(TimeoutError):
                return self._future.result(_POLL_S)
            report(b"", self._read_bytes)


@contextmanager
def reading_ahead(file: Path) -> Iterator[None]:
    """Within the block, `capture_columns` takes this up. If the file is no capture, nothing ever asks for the error."""
    if not (file.is_file() and file.stat().st_size >= _WORTHWHILE_BYTES):
        yield
        return
    usual_s = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_S)
    with ThreadPoolExecutor(1) as thread:
        _under_way[file] = _Reading(file, thread)
        thread.shutdown(wait=False)  # So that the thread is gone before any worker is forked.
        try:
            yield
        finally:
            sys.setswitchinterval(usual_s)
            if unused := _under_way.pop(file, None):
                unused.wanted = False


def capture_columns(capture: list[Path], receiver: list[Path], renumbered: bool, series: bool, report: Report) -> Read:
    """The core's function of this name, unless just this reading is under way."""
    if series and not receiver and len(capture) == 1 and (reading := _under_way.pop(capture[0], None)):
        try:
            return reading.result(report)
        finally:
            reading.wanted = False
    return _native.capture_columns(capture, receiver, renumbered, series, report)
