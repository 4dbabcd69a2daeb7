"""The list of all that a store holds, with what failed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate, estimate_at
from lossprint.base.files import shown, write_json
from lossprint.base.locks import locked_if_possible
from lossprint.schema.listing import Entry, Note
from lossprint.store.exports import current_exports
from lossprint.store.layout import front_page
from lossprint.store.ownership import SUMMARY_FILE
from lossprint.store.results import read_stored

_NOTE_FILE = ".listing.json"
_NOTE = TypeAdapter(Note)


def write_note(folder: Path, note: Note) -> None:
    """Tell the list about this folder."""
    write_json(folder / _NOTE_FILE, asdict(note))


@contextmanager
def noting_failure(folder: Path, step: str) -> Iterator[None]:
    """Keep in the folder's note why this block failed, until the step succeeds."""
    try:
        yield
    except BaseException as error:
        known = isinstance(error, LossprintError)
        _note_outcome(
            folder, step, shown(str(error)) if known else f"It ended with {type(error).__name__}. See its log."
        )
        raise
    _note_outcome(folder, step, None)


def _note_outcome(folder: Path, step: str, problem: str | None) -> None:
    with locked_if_possible(folder), suppress(LossprintError):  # A full disk must not hide the first error.
        if note := _read_note(folder):
            problems = {name: text for name, text in (note.problems | {step: problem}).items() if text}
            write_note(folder, replace(note, problems=problems))


def _read_note(folder: Path) -> Note | None:
    with suppress(OSError, ValueError):
        return _NOTE.validate_json((folder / _NOTE_FILE).read_bytes())
    return None


def entries(store: Path) -> list[Entry]:
    """Everything in a store, newest first."""
    found = []
    for top in store.glob("[!.]*/[!.]*/"):
        with suppress(OSError):  # It was deleted meanwhile, or is not ours to read.
            listed = front_page(top) or _read_note(top) or top.parent.name == "measurements"
            folders = [top] if listed else filter(front_page, top.glob("[!.]*/"))
            found += [_entry(store, top.parent.name, folder) for folder in folders]
    return sorted(found, key=lambda entry: entry.time, reverse=True)


def _entry(store: Path, kind: str, folder: Path) -> Entry:
    page, note, summary = front_page(folder), _read_note(folder), folder / SUMMARY_FILE
    gist = _gist(summary, summary.stat().st_mtime_ns) if summary.exists() else _Gist()
    place = folder.relative_to(store).as_posix()
    return Entry(
        kind=kind,
        folder=place,
        page=f"{place}/{page.name}" if page else None,
        title=note.title if note else gist.title or place.partition("/")[2],
        time=note.time if note else gist.start or (page or folder).stat().st_mtime,
        result=note.result if note and note.result else gist.result,
        loss_rate=gist.loss_rate,
        problems=note.problems if note else {},
        exports=[f"{place}/{name}" for names in current_exports(folder).values() for name in names],
    )


class _Gist(NamedTuple):
    title: str = ""
    result: str = ""
    start: float | None = None
    loss_rate: Estimate | None = None


@lru_cache(maxsize=20_000)
def _gist(file: Path, _written_ns: int) -> _Gist:
    """Of a path's summary or a study's, from any release. A damaged one has none."""
    with suppress(LossprintError, LookupError, TypeError, ValueError):
        summary = read_stored(file)
        if "claims" in summary:
            verdicts = Counter(claim["verdict"] for claim in summary["claims"])
            return _Gist(
                summary["title"], "; ".join(f"{verdict}: {count}" for verdict, count in verdicts.most_common())
            )
        start, rate = summary["provenance"]["start"], estimate_at(summary["losses"], "rate")
        return _Gist(summary["path"]["name"], summary["answer"][0], start, rate)
    return _Gist()
