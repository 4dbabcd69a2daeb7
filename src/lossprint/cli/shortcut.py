"""The two commands that scripts run over many captures, started without Typer, which takes longer to load than most
captures take to read. Anything but their plainest form is left to Typer."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from lossprint.base.errors import warn


def command(words: Sequence[str]) -> Callable[[], None] | None:
    """What to run, if these are exactly `losses` or `flows`, some captures, and `--format csv` or `--format json`."""
    match words:
        case ["losses" | "flows" as name, *files, "--format", "csv" | "json" as style] if files and not any(
            file.startswith("-") and file != "-" for file in files
        ):
            table: Literal["losses", "flows"] = "losses" if name == "losses" else "flows"
            return lambda: stream_table(table, list(map(Path, files)), None, json=style == "json")
    return None


def write_out(text: bytes) -> None:
    """Write to standard output at once, for whoever reads a live capture's rows."""
    rest = memoryview(text)
    while rest:  # With PYTHONUNBUFFERED, one write may take only a part.
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def stream_table(
    table: Literal["losses", "flows"],
    capture: list[Path],
    receiver: list[Path] | None,
    *,
    json: bool,
    write: Callable[[bytes], None] = write_out,
) -> None:
    """Print one of a capture's tables while it is found, and then the warnings."""
    from lossprint.analysis.inputs.core import write_table

    # A bar would be drawn over the rows, which show progress well enough.
    show_progress = table == "flows" or not sys.stdout.isatty()
    for warning in write_table(table, capture, receiver=receiver, json=json, write=write, show_progress=show_progress):
        warn(warning)
