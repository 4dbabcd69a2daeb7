"""Runs the Rust core on captures, with progress and through tshark where needed, and without pandas or NumPy."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar

from lossprint import _native
from lossprint.base import progress
from lossprint.base.errors import LossprintError

if TYPE_CHECKING:
    from lossprint.analysis.inputs.tshark import Copies

T = TypeVar("T")

Capture: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]
"""One file, the files of a rotated set, or `-` for standard input."""

Report: TypeAlias = Callable[[bytes, int], None]
"""Takes the next piece of text, and the bytes of input read so far."""

_STANDARD_INPUT = Path("-")
_LONG_READ_S = 1.5


def write_table(
    table: Literal["losses", "flows"],
    capture: Capture,
    *,
    receiver: Capture | None,
    json: bool,
    write: Callable[[bytes], object],
    show_progress: bool = True,
) -> list[str]:
    """Pass a table to `write` as CSV or JSON, in pieces of whole rows, while it is found. Returns the warnings."""
    warnings, from_conversion = run(
        lambda first, second, renumbered, report: _native.capture_text(first, second, renumbered, table, json, report),
        capture,
        receiver,
        write=write,
        show_progress=show_progress,
    )
    return from_conversion + warnings


def run(
    read: Callable[[list[Path], list[Path], bool, Report], T],
    capture: Capture,
    receiver: Capture | None,
    *,
    write: Callable[[bytes], object] = len,
    show_progress: bool = True,
) -> tuple[T, list[str]]:
    """Call one of the core's functions. Files that it cannot read are converted, and it is called again.

    Returns its result, and the warnings about any conversion.
    """
    ends = [_paths(capture), [] if receiver is None else _paths(receiver)]
    if [*ends[0], *ends[1]].count(_STANDARD_INPUT) > 1:
        raise LossprintError("Standard input can be read only once. Give the other capture as a file.")
    originals: dict[Path, Path] = {}
    attempts: dict[bool, Iterator[Copies]] = {}
    warnings: dict[bool, list[str]] = {}
    given, renumbered = list(ends), False
    with ExitStack() as cleanup:
        while True:
            try:
                with ExitStack() as showing:
                    report = _reporter([*ends[0], *ends[1]], write, showing, show_progress)
                    result = read(ends[0], ends[1], renumbered, report)
                return result, [warning for end in warnings.values() for warning in end]
            except _native.CaptureError as error:
                message, needs_tshark, at_receiver, foreign = error.args
            for copy, original in originals.items():
                message = message.replace(str(copy), str(original))
            if needs_tshark and at_receiver not in attempts:
                from lossprint.analysis.inputs.tshark import conversions

                attempt = conversions(given[at_receiver], refusal=message, foreign=foreign)
                attempts[at_receiver] = cleanup.enter_context(closing(attempt))
            if not needs_tshark or not (copies := next(attempts[at_receiver], None)):
                raise LossprintError(message)
            ends[at_receiver], warnings[at_receiver] = copies.paths, copies.warnings
            renumbered |= copies.renumbered and not at_receiver
            originals.update(zip(copies.paths, given[at_receiver], strict=True))


def _paths(capture: Capture) -> list[Path]:
    paths = [Path(capture)] if isinstance(capture, str | os.PathLike) else [Path(path) for path in capture]
    if not paths:
        raise LossprintError("No capture was given. Name a pcap or pcapng file.")
    if _STANDARD_INPUT in paths and os.isatty(0):
        raise LossprintError(
            "Standard input is a terminal. Pipe a capture in, as in: tcpdump -w - | lossprint losses -"
        )
    return paths


def _reporter(paths: list[Path], write: Callable[[bytes], object], showing: ExitStack, show_progress: bool) -> Report:
    """Passes text on, and shows progress once the read has proved to be a long one."""
    total = sum(path.stat().st_size for path in paths) if all(map(os.path.isfile, paths)) else None
    started = time.monotonic()
    advance: progress.Advance | None = None
    shown = 0

    def report(text: bytes, read_bytes: int) -> None:
        nonlocal advance, shown
        if text:
            write(text)
        if show_progress and advance is None and time.monotonic() - started > _LONG_READ_S:
            name = "standard input" if paths[0] == _STANDARD_INPUT else paths[0].name
            advance = showing.enter_context(progress.step(f"Reading {name}", total))
        if advance:
            advance(read_bytes - shown)
            shown = read_bytes

    return report
