"""One path's probes, a file a day. A folder for each would take a gigabyte a month.

Today's are JSON lines. Once a day is over they are packed as Parquet, with the figures in columns of their own, so a
month's history is read without parsing a record.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import TypeAdapter, ValidationError

from lossprint.base.errors import warn
from lossprint.base.files import replacing
from lossprint.campaigns.journal import append_line
from lossprint.schema.campaign import Probed, ProbeFigures
from lossprint.schema.probe import ProbeRecord

_LINE, _FIGURES = TypeAdapter(Probed), TypeAdapter(ProbeFigures)
_TYPES: dict[object, pa.DataType] = {
    int: pa.int64(),
    float: pa.float64(),
    float | None: pa.float64(),
    str | None: pa.string(),
}
_SCHEMA = pa.schema([*((each.name, _TYPES[each.type]) for each in fields(ProbeFigures)), ("line", pa.binary())])
_COLUMNS = _SCHEMA.names[:-1]


def probed(record: ProbeRecord) -> Probed:
    """The line for a probe that was made."""
    streaks = record.outcomes[1::2]
    return Probed(
        start=record.start,
        end=record.end,
        sent=record.sent,
        lost=record.lost,
        burst=round(sum(length**2 for length in streaks) / record.lost, 2) if record.lost else 1.0,
        rtt_s=record.rtt_median_s,
        record=record,
    )


class ProbeLog:
    """Whoever writes holds the path's lock. Readers need none."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def append(self, line: Probed) -> None:
        """Log an attempt, and pack the days before its own."""
        today = self.folder / f"{_day(line.start)}.jsonl"
        with today.open("a+b", buffering=0) as stream:
            append_line(stream.fileno(), _LINE.dump_json(line, exclude_none=True))
        for file in self.folder.glob("*.jsonl"):
            if file < today:
                self._pack(file)

    def figures(self, days: int | None = None) -> pa.Table:
        """The `ProbeFigures` of the latest days that have any, or of all, oldest first."""
        return self.figures_on(self.days()[-days:] if days else self.days())

    def days(self) -> list[str]:
        """The dates that have a file, oldest first."""
        return sorted({file.stem for file in self.folder.glob("????-??-??.*") if file.suffix in (".jsonl", ".parquet")})

    def figures_on(self, days: Sequence[str]) -> pa.Table:
        """The `ProbeFigures` of these dates."""
        return self._read(days, _COLUMNS)

    def records(self, starts: Sequence[float]) -> list[ProbeRecord]:
        """The records of the probes that began at these times."""
        table = self._read(sorted(set(map(_day, starts))), ["start", "line"])
        records: list[ProbeRecord] = []
        for line in table.filter(np.isin(table["start"].to_numpy(), starts))["line"].to_pylist():
            with suppress(ValidationError):
                records += filter(None, [_LINE.validate_json(line).record])
        return records

    def _read(self, days: Sequence[str], columns: list[str]) -> pa.Table:
        parts = [part for day in days for part in self._parts(day, columns)]
        table = pa.concat_tables([_SCHEMA.empty_table().select(columns), *parts])
        # A day that is being packed is in both of its files.
        return table.take(np.unique(table["start"].to_numpy(), return_index=True)[1])

    def _parts(self, day: str, columns: list[str]) -> Iterator[pa.Table]:
        """The lines come first, since they go only when the packed file is there."""
        with suppress(FileNotFoundError):
            yield _parsed(self.folder / f"{day}.jsonl").select(columns)
        packed = self.folder / f"{day}.parquet"
        try:
            with suppress(FileNotFoundError), packed.open("rb") as stream:
                file = pq.ParquetFile(stream, page_checksum_verification=True)
                yield file.read(columns, use_threads=False).cast(_SCHEMA.empty_table().select(columns).schema)
        except (OSError, ValueError, pa.ArrowException):
            warn(f"{packed} cannot be read, so that day's probes are left out. Restore it from a copy, or delete it.")

    def _pack(self, lines: Path) -> None:
        table = self._read([lines.stem], _SCHEMA.names)
        with replacing(lines.with_suffix(".parquet")) as scratch, scratch.open("wb") as stream:
            options = {"compression": "zstd", "compression_level": 9, "write_page_checksum": True}
            pq.write_table(table, stream, use_dictionary=["sent", "lost", "failure"], write_statistics=False, **options)
        lines.unlink()


def _parsed(file: Path) -> pa.Table:
    rows, lines = [], []
    for line in file.read_bytes().splitlines():
        with suppress(ValidationError):  # It is still being written, or a full disk tore it.
            rows.append(_FIGURES.validate_json(line))
            lines.append(line)
    return pa.table({name: [getattr(row, name) for row in rows] for name in _COLUMNS} | {"line": lines}, schema=_SCHEMA)


def _day(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).date().isoformat()
