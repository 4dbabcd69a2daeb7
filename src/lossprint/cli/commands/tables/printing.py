"""What these commands share: their arguments, and printing a table while the capture is still being read."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer

from lossprint.cli.common import Format
from lossprint.cli.shortcut import stream_table, write_out

CaptureArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="CAPTURE...",
        help="A pcap or pcapng file, compressed or not; the files of a rotated set; or - for standard input.",
        readable=False,
        show_default=False,
    ),
]
ReceiverOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--receiver",
        metavar="CAPTURE",
        help="The same traffic as captured at the receiver, which makes the result exact. Repeat it for a rotated set.",
        readable=False,
    ),
]

Row = Mapping[str, str]
View = Mapping[str, Callable[[Row], str]]
"""The columns that people see: each heading, and how to make its cell from a row of the CSV."""


def endpoint(row: Row, end: Literal["src", "dst"]) -> str:
    """An address with its port."""
    host = f"[{row[end]}]" if ":" in row[end] else row[end]
    return f"{host}:{row[f'{end}_port']}"


def shown(column: str, show: Callable[[float], str]) -> Callable[[Row], str]:
    """A cell that shows a figure in its unit, or a dash if there is none."""
    return lambda row: show(float(row[column])) if row[column] else "-"


class ForPeople:
    """Turns pieces of CSV into aligned text. Columns only widen, so that rows need not wait for the last one."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._names: list[str] = []
        self._widths = [0] * len(view)
        self.rows = 0

    def write(self, text: bytes) -> None:
        records = [line.split(",") for line in text.decode().splitlines()]
        self._names = self._names or records.pop(0)
        rows = (dict(zip(self._names, record, strict=True)) for record in records)
        lines = [[cell(row) for cell in self._view.values()] for row in rows]
        if not lines:
            return
        if not self.rows:
            lines.insert(0, list(self._view))
        self.rows += len(records)
        self._widths = [max(width, *map(len, cells)) for width, *cells in zip(self._widths, *lines, strict=True)]
        write_out("".join("  ".join(map(str.rjust, line, self._widths)) + "\n" for line in lines).encode())


def print_capture_table(
    table: Literal["losses", "flows"], capture: list[Path], receiver: list[Path] | None, style: Format, view: View
) -> None:
    """Print one of a capture's tables."""
    people = ForPeople(view)
    write = people.write if style is Format.TABLE else write_out
    stream_table(table, capture, receiver or None, json=style is Format.JSON, write=write)
    if style is Format.TABLE and not people.rows:
        print(f"No {table} found.")
