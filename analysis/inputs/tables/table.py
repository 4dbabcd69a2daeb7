"""A user's table, whatever it came from, with the place of each row for errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.source import MAX_ROWS, Source
from lossprint.analysis.inputs.tables.column import Column
from lossprint.analysis.inputs.tables.names import find, listing, meaning_of
from lossprint.analysis.inputs.tables.words import MISSING
from lossprint.base.arrays import Floats, Mask
from lossprint.base.errors import LossprintError

MAX_GROUPS = 100_000
"""Runs, paths and flows in all."""
_FLOW = ("flow", "src_port", "dst_port")


@dataclass(frozen=True, kw_only=True)
class Table:
    """Columns of equal length."""

    source: Source
    columns: list[Column]
    places: "np.ndarray"
    """Each row's number as the user sees it."""
    delimiter: str | None = None
    """None for Parquet and DataFrames, which have rows rather than lines."""
    times: Floats | None = None
    """In seconds, once the column of times has been read. The rows are then in this order."""

    @classmethod
    def of(
        cls,
        source: Source,
        names: Sequence[str],
        load: Callable[[int], pd.Series],
        places: "np.ndarray",
        delimiter: str | None = None,
    ) -> Self:
        """Each column begins with the role that its name gives it."""
        if len(places) > MAX_ROWS:
            raise source.too_many_rows()
        columns = [
            Column(
                name=name,
                number=at + 1,
                meaning=meaning,
                role=meaning.role,
                load=partial(load, at),
                decimal=source.hints.decimal,
                among_semicolons=delimiter == ";",
            )
            for at, (name, meaning) in enumerate(zip(names, map(meaning_of, names), strict=True))
        ]
        return cls(source=source, columns=columns, places=places, delimiter=delimiter)

    def __len__(self) -> int:
        return len(self.places)

    def having(self, *roles: str | None) -> list[Column]:
        """The columns with these roles, in the order of the roles."""
        return [column for role in roles for column in self.columns if column.role == role]

    def first(self, *roles: str | None) -> Column | None:
        """The first of `having`."""
        return next(iter(self.having(*roles)), None)

    def chosen(self, option: str, wanted: str | None) -> Column | None:
        """The column that an option names, if the option was given."""
        if wanted is None:
            return None
        names = [column.name for column in self.columns]
        if (at := find(names, wanted)) is None:
            has = listing(names) if any(names) else f"{len(names)} without names"
            raise LossprintError(
                f"{self.source.name} has no column {wanted!r}; it has {has}. Give {option} a name or a number."
            )
        return self.columns[at]

    @cached_property
    def labels(self) -> dict[str, Column]:
        """The columns that tell runs, paths and flows apart. One with gaps names who replied, not who was asked."""
        flow = ("flow",) if self.first("flow") else ("src_port", "dst_port")
        found = {role: column for role in ("run", *flow) if (column := self.first(role))}
        for role in ("source", "target"):
            if column := next((each for each in self.having(role) if not each.like(rf"{MISSING}|\*").any()), None):
                found[role] = column
        return found

    def groups(self, *roles: str, among: "np.ndarray | None" = None) -> list[tuple[dict[str, str], "np.ndarray"]]:
        """The labels and the positions of each group's rows, with the groups in the order of their names."""
        rows = np.arange(len(self)) if among is None else among
        labels = {role: _names(self.labels[role]) for role in roles if role in self.labels}
        if not labels:
            return [({}, rows)]
        found = pd.DataFrame({role: codes[rows] for role, (codes, _) in labels.items()}).groupby(list(labels)).indices
        if len(found) > MAX_GROUPS:
            raise LossprintError(
                f"{self.source.name} has over {MAX_GROUPS:,} runs, paths or flows, which is the limit. Remove the "
                "column that names them, or give a part of the table."
            )
        groups = [
            ({role: str(names.iloc[codes[rows[at[0]]]]) for role, (codes, names) in labels.items()}, rows[at])
            for at in found.values()
        ]
        return sorted(groups, key=lambda group: [(len(name), name) for name in group[0].values()])

    @cached_property
    def streams(self) -> list[tuple[dict[str, str], "np.ndarray"]]:
        """The groups that have a clock, a counter or sequence numbers of their own."""
        return self.groups(*self.labels)

    def flows(self, rows: "np.ndarray") -> list[tuple[str, "np.ndarray"]]:
        """The name and the rows of each flow among these rows, if the table tells flows apart."""
        return [(" ".join(labels.values()), at) for labels, at in self.groups(*_FLOW, among=rows) if labels]

    def run_name(self, labels: dict[str, str]) -> str:
        """What to call one of `streams`."""
        return " ".join(labels[role] for role in ("run", *_FLOW) if role in labels) or self.source.stem

    def place(self, row: int) -> str:
        """Where the row at this position is in the file."""
        return f"{self.source.name}, {'row' if self.delimiter is None else 'line'} {self.places[row]}"

    def require(self, column: Column, sound: Mask, problem: str) -> None:
        """Stop at the first row that is not sound. `problem` continues a sentence that begins with the cell."""
        if not sound.all():
            row = int(np.argmin(sound))
            raise LossprintError(f"{self.place(row)}: {str(column.cells.iloc[row])[:60]!r} {problem}")

    def leave_out(self, column: Column, rows: Mask, lacking: str) -> None:
        """Tell the user of rows that cannot be used."""
        if rows.any():
            row = int(rows.argmax())
            self.source.warn(
                f"{rows.sum()} row(s) without {lacking} were left out; the first is {self.place(row)}, "
                f"with {str(column.cells.iloc[row])[:20]!r}."
            )

    def take(self, rows: "np.ndarray") -> "Table":
        """The table with only the rows at these positions."""
        if len(rows) == len(self) and (np.diff(rows) > 0).all():
            return self
        columns = [replace(column, load=partial(_take, column, rows)) for column in self.columns]
        times = None if self.times is None else self.times[rows]
        return replace(self, columns=columns, places=self.places[rows], times=times)


def _names(column: Column) -> tuple["np.ndarray", "pd.Series[str]"]:
    """As in DNS, neither letter case nor a dot at the end makes another host."""
    codes, names = column.distinct
    if column.role not in ("source", "target"):
        return codes, names
    alike = pd.factorize(names.str.normalize("NFKC").str.lower().str.rstrip("."))[0]
    return np.unique(alike, return_index=True)[1][alike][codes], names


def _take(column: Column, rows: "np.ndarray") -> pd.Series:
    return column.cells.iloc[rows].reset_index(drop=True)
