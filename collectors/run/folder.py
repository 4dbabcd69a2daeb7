"""A run folder while it is being written. It ends up whole, or with nothing of the run in it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import lock_descriptor

from lossprint.base.errors import LossprintError
from lossprint.collectors.failure import Cause, RunError
from lossprint.schema.run import RUN_FILE, Checksum, RunRecord, write_run

UNFINISHED = ".unfinished"
"""Marks a folder that a run is writing to, or was when it was killed."""

_EVIDENCE = re.compile(
    r"(sender|receiver)\.(pcap(\.zst|\.gz)?|iperf\.(json|txt))|(ping-\w+|hops)\.txt|drops\.csv"
    r"|(ping\.txt|irtt\.json|mtr(-slow)?\.txt)\.gz"
)


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold `folder` for one run. Unless the block seals it, the run's files are removed."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_if_used(folder)
        with (folder / UNFINISHED).open("a") as mark:
            if not lock_descriptor(mark.fileno(), blocking=False):
                raise RunError(f"Another run is writing to {folder}. Choose another folder.", Cause.BUSY)
            try:
                _refuse_if_used(folder)
                _clear(folder)
                yield
            finally:
                if not (folder / RUN_FILE).exists():
                    _clear(folder)
                (folder / UNFINISHED).unlink(missing_ok=True)
    except (OSError, LossprintError) as error:
        failure = error if isinstance(error, OSError) else error.__cause__
        if isinstance(failure, OSError) and failure.errno in (errno.ENOSPC, errno.EDQUOT):
            message = f"The disk that holds {folder} is full. Free some space, or choose another folder."
            raise RunError(message, Cause.DISK_FULL) from error
        if isinstance(error, LossprintError):
            raise
        raise RunError(
            f"Cannot record a run in {folder}: {error.strerror}. Check the folder and its permissions."
        ) from error
    finally:
        with suppress(OSError):  # only an empty one goes
            folder.rmdir()


def remove_abandoned(root: Path) -> None:
    """Remove the runs directly under `root` whose callers were killed. Those still being written stay."""
    for mark in root.glob(f"*/{UNFINISHED}"):
        with suppress(RunError), claimed(mark.parent):
            pass


def _clear(folder: Path) -> None:
    """Remove what an attempt that did not finish has written."""
    for path in [*_evidence(folder), *folder.glob(".*.part")]:
        path.unlink()


def seal(folder: Path, record: RunRecord) -> RunRecord:
    """Add the checksums of the run's files to its record, and declare it whole."""
    record = record.model_copy(update={"files": checksums(folder)})
    write_run(folder, record)
    return record


def checksums(folder: Path) -> dict[str, Checksum]:
    """Of each of the run's files."""
    return {path.name: Checksum.of(path) for path in _evidence(folder)}


def _evidence(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if _EVIDENCE.fullmatch(path.name))


def _refuse_if_used(folder: Path) -> None:
    if (folder / RUN_FILE).exists():
        raise RunError(f"{folder} already holds a run, and runs are never overwritten. Choose another folder.")
    if not (folder / UNFINISHED).exists() and (theirs := _evidence(folder)):
        raise RunError(f"A run would overwrite {theirs[0]}. Choose an empty folder.")
