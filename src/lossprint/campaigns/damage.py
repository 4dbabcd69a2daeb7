"""The runs of a campaign that are damaged, and the folder in which they are kept out of the way."""

import itertools
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lossprint.base.errors import DamagedError, LossprintError
from lossprint.base.files import shown, write_text
from lossprint.collectors.run.folder import UNFINISHED
from lossprint.schema.run import RUN_FILE, RunRecord
from lossprint.store.integrity import sound_run

DAMAGED = "damaged"
_REASON_FILE = "damage.txt"


@dataclass(frozen=True, kw_only=True)
class DamagedRun:
    """A run that no longer counts."""

    run: str
    """Its place below `runs/`, which names its path, cycle and settings."""
    folder: str
    """Where its files are now, within the results folder."""
    problem: str


def is_untouched(folder: Path, since: float, size_bytes: int) -> bool:
    """Whether a run's files still have this size in all, and none is newer. It opens none, which saves most time."""
    try:
        with os.scandir(folder) as entries:
            files = [entry.stat() for entry in entries]
    except OSError:
        return False
    return (
        bool(files)
        and sum(file.st_size for file in files) == size_bytes
        and all(file.st_mtime <= since for file in files)
    )


def examine(folder: Path, *, quick: bool) -> RunRecord | None:
    """The record of a sound run, or None if the run is being made or is gone. Raises `DamagedError`."""
    try:
        names = [file.name for file in folder.iterdir()]
        if RUN_FILE in names:
            return sound_run(folder, quick=quick)
        if UNFINISHED not in names and any(not name.startswith(".") for name in names):
            raise DamagedError(f"{RUN_FILE} is missing.", "Restore it from a copy.")
    except (OSError, LossprintError):
        if folder.is_dir():  # Otherwise another process has just set it aside.
            raise
    return None


def describe(folder: Path, error: DamagedError) -> DamagedRun:
    """A damaged run that is still in its place."""
    run = shown(f"{folder.parent.name}/{folder.name}")
    return DamagedRun(run=run, folder=f"runs/{run}", problem=shown(error.problem.replace(f"{folder}/", "")))


def move_aside(root: Path, folder: Path, damage: DamagedRun) -> Path:
    """Move a run's folder, whole, to where no reader looks for runs. The caller holds its path's claim."""
    home = root / DAMAGED / folder.parent.name
    home.mkdir(parents=True, exist_ok=True)
    places = (home / f"{folder.name}.{number}" for number in itertools.count(1))
    place = folder.rename(next(place for place in places if not place.exists()))
    with suppress(LossprintError):  # The disk may be full, and the run is out of the way even so.
        write_text(place / _REASON_FILE, damage.problem + "\n")
    return place


def set_aside_in(root: Path) -> list[DamagedRun]:
    """The runs that were set aside, and that nobody has deleted or put back since."""
    found = []
    for folder in sorted(root.glob(f"{DAMAGED}/*/*/")):
        problem = "Its files could not be read."
        with suppress(OSError):
            problem = (folder / _REASON_FILE).read_text(encoding="utf-8", errors="replace").strip()
        run = shown(f"{folder.parent.name}/{folder.stem}")
        found.append(DamagedRun(run=run, folder=shown(folder.relative_to(root)), problem=problem))
    return found
