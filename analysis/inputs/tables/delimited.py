"""Finds the table in a text file: its delimiter, its header below any titles, and its rows above any totals.

`csv` splits the lines. `csv.Sniffer` does not choose the delimiter, because titles and decimal commas mislead it: the
delimiter is the one under which a line names a column of times or losses.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.tables.columns import Header, read_header
from lossprint.analysis.inputs.tables.table import MAX_ROWS, TEXT, Table, no_time_column, too_many_rows
from lossprint.base.errors import LossprintError, warn

_SPACES = " "
_ONE_COLUMN = "\x1f"
_DELIMITERS = ("\t", ";", ",", "|")
_HEAD_LINES = 200
_SURE_ROWS = 3
_FOOT_ROWS = 5
_MAX_LINE = 100_000
_MONTH = r"(?:[a-z]{3,9},? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? +\d.*:\d\d"
_VALUE = re.compile(rf"""[='"\s]*(?:[-+\u2212]?[.,]?\d|{_MONTH}|(?:true|false|yes|no)$)""", re.IGNORECASE)
_TOTAL = re.compile(r"(?:(?:grand |sub)?totals?|sum|summe|mean|average|count)\b\W*|\(?\d+ rows?\b.*", re.IGNORECASE)
_RULE = re.compile(r"[-=+|:\s]*|```\w*")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    header: Header
    first_line: int
    """How many lines stand before the first row."""


def read_delimited(lines: list[str], source: str, time_column: str | None, decimal: str | None) -> Table:
    """Read CSV, TSV or columns aligned with spaces."""
    head = [line[:_MAX_LINE] for line in lines[:_HEAD_LINES]]
    layout = _named_layout(head, time_column) or _bare_layout(head, source, time_column, decimal)
    roles, width = layout.header.roles, len(layout.header.names)
    header_cells = list(layout.header.names)
    numbers: list[int] = []
    columns: dict[str, list[str]] = {role: [] for role in roles}
    takes = [(columns[role].append, at) for role, at in roles.items()]
    # Totals and notes are told from damage by standing last, so the last few rows are judged apart.
    foot = _foot_start(lines, layout)
    for number, row in _rows(islice(lines, layout.first_line, foot), layout.delimiter, source, layout.first_line):
        if len(row) != width:
            if any(cell.strip() for cell in row[width:]):
                raise LossprintError(
                    f"{source}, line {number} has {len(row)} fields where the table has {width}. Put quotes around "
                    "values that hold the delimiter, or save the table with semicolons or tabs."
                )
            row += [""] * (width - len(row))
        # Files that were joined repeat their header.
        if row != header_cells:
            numbers.append(number)
            for append, at in takes:
                append(row[at])
    if len(numbers) > MAX_ROWS:
        raise too_many_rows(source)
    cells = pd.DataFrame({role: _clean(column) for role, column in columns.items()}).set_axis(np.array(numbers))
    return Table(source=source, header=layout.header, cells=cells, delimiter=layout.delimiter)


def _clean(column: list[str]) -> "pd.Series[str]":
    """Spreadsheets keep a long number as text by writing '123 or ="123"."""
    return pd.Series(column, dtype=TEXT).str.strip().str.strip("='\"\ufeff")


def _rows(lines: Iterable[str], delimiter: str, source: str = "", skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with the number of its first line."""
    if delimiter == _SPACES:
        lines = (line.replace("\t", " ").strip() for line in lines)
    # A comment may hold a lone quote, so it must not reach the parser.
    lines = ("" if line.startswith("#") else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=bool(source))
    number = skipped + 1
    try:
        for row in reader:
            if row and (row[0][:1].isdigit() or not _RULE.fullmatch("".join(row))):
                yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        if source:
            raise LossprintError(
                f"{source}, line {number} cannot be split into fields ({error}). Check its quotes."
            ) from error


def _split(line: str, delimiter: str) -> list[str]:
    return next((row for _, row in _rows([line], delimiter)), [])


def _named_layout(head: list[str], time_column: str | None) -> _Layout | None:
    """A header is the last line that names a time or a loss before values begin beneath that name."""
    found: _Layout | None = None
    values = 0
    for at, line in enumerate(head):
        if found and _holds_value(line, found):
            values += 1
            if values == _SURE_ROWS:
                break
        # gnuplot and NumPy write their header as a comment.
        candidates = [
            _Layout(delimiter, header, at + 1)
            for delimiter in (*_DELIMITERS, _SPACES, _ONE_COLUMN)
            if (names := _split(line.lstrip("# "), delimiter))
            and (len(names) > 1 or delimiter == _ONE_COLUMN)
            and not any(_VALUE.match(name) for name in names)
            and (header := read_header(names, time_column)).key is not None
            and (time_column is None or "time" in header.roles)
        ]
        if not candidates or (found and line.startswith("#") and not head[found.first_line - 1].startswith("#")):
            continue
        best = _best(candidates, head[at + 1 :])
        # A title such as "Loss times" over a date looks like a table, until a wider one begins.
        if not found or not values or _width(best) > _width(found):
            found, values = best, 0
    return found if found and (values or not any(_rows(head[found.first_line :], found.delimiter))) else None


def _width(layout: _Layout) -> int:
    return sum(map(bool, layout.header.names))


def _best(candidates: list[_Layout], below: list[str]) -> _Layout:
    """Spaces split a header only if they split the rows alike: `loss time` over dates and clocks is one column."""
    for layout in candidates:
        if layout.delimiter != _SPACES:
            return layout
        row = next((row for _, row in _rows(below, _SPACES)), [])
        one_date = len(row) == 2 and ":" in row[1] and "date" not in layout.header.roles
        if len(row) == len(layout.header.names) and not one_date:
            return layout
    return candidates[-1]


def _holds_value(line: str, layout: _Layout) -> bool:
    row, key = _split(line, layout.delimiter), layout.header.key or 0
    return key < len(row) and bool(_VALUE.match(row[key]))


def _bare_layout(head: list[str], source: str, time_column: str | None, decimal: str | None) -> _Layout:
    """With no name that we know, the table must have one column, or the user must give the column's number."""
    marks = "|".join(map(re.escape, _DELIMITERS))
    starts = (at for at, line in enumerate(head) if any(map(_VALUE.match, re.split(marks, line))) and line[0] != "#")
    first = next(starts, None)
    if first is None:
        raise LossprintError(
            f"{source} has no times in its first {_HEAD_LINES} lines. Give a table with a `time` column, "
            "a series of 0 and 1, or the output of ping."
        )
    line = head[first].strip()
    # A comma in a date, or a declared decimal comma, splits nothing.
    in_value = decimal == "," or re.fullmatch(r"[^,]*:\d\d,\d+\D*|[A-Za-z. ]+\d+, \d{4}[^,]*", line)
    delimiters = [mark for mark in _DELIMITERS if not (mark == "," and in_value)] + [_SPACES] * (":" not in line)
    delimiter = next((mark for mark in delimiters if sum(map(bool, _split(line, mark))) > 1), _ONE_COLUMN)
    row = _split(line, delimiter)
    above = next((cells for text in reversed(head[:first]) if (cells := _split(text, delimiter))), [])
    if len(row) == 1 and time_column in (None, "1"):
        return _Layout(delimiter, Header((above[0] if above else "",), {"value": 0}), first)
    header = read_header([""] * len(row), time_column)
    if "time" in header.roles:
        return _Layout(delimiter, header, first)
    if re.fullmatch(r"-?\d+,\d+", line) and len(above) < 2:
        raise LossprintError(
            f"{source}, line {first + 1}: {line!r} may be one number or two. If it is one, add --decimal ','; "
            "if two, give the number of the column of times with --time-column."
        )
    raise no_time_column(source, above if len(above) == len(row) else row, time_column)


def _foot_start(lines: list[str], layout: _Layout) -> int:
    """Where the totals or notes below the table begin."""
    foot, seen = len(lines), 0
    for at in range(len(lines) - 1, layout.first_line, -1):
        line = lines[at][:_MAX_LINE]
        row = _split(line, layout.delimiter)
        if not row:
            continue
        seen += 1
        is_note = not any(_VALUE.match(cell) for cell in row) and sum(map(bool, row)) == 1 and " " in line.strip()
        if seen > _FOOT_ROWS or not (is_note or any(_TOTAL.fullmatch(cell.strip()) for cell in row)):
            break
        foot = at
    if foot < len(lines):
        warn(f"The table ends before line {foot + 1}, {lines[foot][:40]!r}, which was taken for a total or a note.")
    return foot
