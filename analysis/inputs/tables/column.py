"""One column of a user's table: its name, its role, and its cells as text and as numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lossprint.analysis.inputs.tables.names import Meaning
from lossprint.analysis.inputs.tables.words import UNIT_OF_WORD, UNITS_S
from lossprint.base.arrays import Floats, Mask

TEXT: Final = "string[pyarrow]"
GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
EXPONENT = r"(?:[eE][-+]?\d{1,3})?"
UNIT = "|".join(UNIT_OF_WORD)
_GROUP_MARKS = {".": f",{GROUPING}", ",": f".{GROUPING}"}
# pandas drops a thousands mark wherever it stands, and so would read 1,5 as 15.
WELL_FORMED = {
    mark: rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}]\d{{2,3}})*[{group}]\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)"
    + EXPONENT
    for mark, group in _GROUP_MARKS.items()
}
_AROUND_NUMBER = rf"^(?:time|rtt|latency)?[<=] ?|[ \x{{a0}}]?(?:{UNIT}|%)$"
_COUNTED = ("sent", "arrived", "lost", "failed", "seq", "lost_seq")


@dataclass(eq=False, kw_only=True)
class Column:
    """Cells are loaded on first use. Most columns hold few distinct ones, so each of those is read only once."""

    name: str
    number: int
    """Its place, counted from 1."""
    meaning: Meaning
    role: str | None
    load: Callable[[], pd.Series]
    decimal: str | None
    """The decimal mark, if the user gave it."""
    among_semicolons: bool

    def __str__(self) -> str:
        return f"column {self.name[:40]!r}" if self.name else f"column {self.number}"

    @property
    def option(self) -> str:
        """How an option names it."""
        return self.name if self.name.isidentifier() else str(self.number)

    @cached_property
    def cells(self) -> pd.Series:
        """`TEXT`, unless they came as numbers, dates or durations."""
        return self.load()

    @cached_property
    def distinct(self) -> tuple["np.ndarray", "pd.Series[str]"]:
        """Each row's place among the distinct cells, and those cells as text."""
        codes, cells = pd.factorize(self.cells, use_na_sentinel=False)
        values = pd.Series(cells)
        # One missing value turns whole numbers into floats, and run 1 into run 1.0.
        return codes, (values.convert_dtypes() if values.dtype.kind == "f" else values).astype(TEXT).fillna("")

    def like(self, pattern: str) -> Mask:
        """Which cells the pattern matches. Typed cells match none, unless they are missing and so count as empty."""
        if self.cells.dtype != TEXT:
            return np.asarray(self.cells.isna().to_numpy() & matches(pd.Series([""], dtype=TEXT), pattern))
        codes, cells = self.distinct
        return np.asarray(matches(cells, pattern)[codes])

    @cached_property
    def plain(self) -> Floats | None:
        """The numbers, if every cell is one as programs write it. That is the usual case, and the quickest."""
        if self.cells.dtype != TEXT or self.decimal == "," or self.among_semicolons:
            return None
        return _cast(self.cells) if matches(self.cells, r"-?\d+(?:\.\d+)?").all() else None

    @cached_property
    def numbers(self) -> Floats:
        """NaN for whatever is no number. A unit or a percent sign is dropped; dates and durations are seconds."""
        if self.cells.dtype.kind in "Mm":
            return seconds_in(self.cells)
        if self.cells.dtype != TEXT:
            return self.cells.to_numpy(np.float64, na_value=np.nan)
        if self.plain is not None:
            return self.plain
        codes, cells = self.distinct
        cells = cells.str.replace("\N{MINUS SIGN}", "-").str.replace(_AROUND_NUMBER, "", regex=True)
        valid = {mark: matches(cells, WELL_FORMED[mark]) for mark in self.decimal or ".,"}
        # 1,234 is a number under both marks. A count has no decimals, and a measurement usually has.
        commas = self.among_semicolons if self.role in _COUNTED else matches(cells, ".*,.*").any()
        mark = max(valid, key=lambda mark: (valid[mark].sum(), (mark == ",") == commas))
        return np.asarray(to_floats(cells.where(valid[mark]), mark)[codes])

    @property
    def units_s(self) -> Floats:
        """The unit that each cell carries, or NaN."""
        if self.cells.dtype != TEXT:
            return np.full(len(self.cells), 1.0 if self.cells.dtype.kind == "m" else np.nan)
        codes, cells = self.distinct
        units = cells.str.replace(r"^.*\d[ \x{a0}]?", "", regex=True).map(UNIT_OF_WORD).map(UNITS_S)
        return np.asarray(units.to_numpy(np.float64, na_value=np.nan)[codes])


def matches(cells: "pd.Series[str]", pattern: str) -> Mask:
    """Which cells the pattern matches from end to end. It runs in RE2: in linear time, with ASCII digits alone."""
    return np.asarray(pc.match_substring_regex(pa.array(cells), f"^(?:{pattern})$"), dtype=bool)


def to_floats(cells: "pd.Series[str]", mark: str) -> Floats:
    """Cells that are `WELL_FORMED` with this decimal mark."""
    return _cast(cells.str.replace(f"[+{_GROUP_MARKS[mark]}]", "", regex=True).str.replace(",", "."))


def _cast(cells: "pd.Series[str]") -> Floats:
    return np.asarray(cells.astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan))


def seconds_in(cells: pd.Series) -> Floats:
    """Typed durations, or dates since 1970."""
    is_date = cells.dtype.kind == "M"
    index = pd.DatetimeIndex(pd.to_datetime(cells, utc=True)).tz_convert(None) if is_date else pd.TimedeltaIndex(cells)
    # A double cannot hold the nanoseconds since 1970.
    ticks = index.to_numpy().view(np.int64).astype(np.longdouble)
    return np.where(index.isna(), np.nan, ticks / round(1 / UNITS_S[index.unit])).astype(np.float64)


def is_whole(values: Floats) -> Mask:
    """Which values could be counts: whole, not negative, and small enough to be exact."""
    return np.asarray((values >= 0) & (values < 2**53) & (values == np.floor(values)))
