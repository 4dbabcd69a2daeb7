"""A results folder, which may hold the user's files too. Ours are replaced as one, and no other is touched."""

import json
import re
import shutil
import signal
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text
from lossprint.base.locks import locked_folder, locked_if_possible
from lossprint.store.ownership import MAX_BYTES, REPORT_FILE, SUMMARY_FILE, check_room, written_before

_STAGING = ".lossprint-results-"
_UNPUBLISHED = "next"


def read_stored(path: Path) -> dict[str, Any]:
    """The content of a summary.json or a plots.json."""
    try:
        return dict(json.loads(read_text(path, what="a file that `lossprint analyze` wrote", max_bytes=MAX_BYTES)))
    except (ValueError, TypeError, RecursionError):
        raise LossprintError(f"{path} is damaged. Delete it, and run `lossprint analyze` again.") from None


@contextmanager
def replacing_results(folder: Path, figures: Sequence[str], *, keep_rest: bool = False) -> Iterator[Path]:
    """Yield a folder to write to. If the block ends well, its files take the place of the earlier results.

    The old files go before the new ones come, so even a process that is killed outright leaves no mixture.
    With `keep_rest`, each file is replaced where it lies, and those that were not written again stay.
    """
    with _writing(folder) as staging:
        yield staging
        # Not locked until now, since the folder may be a run that is still to be read.
        with locked_if_possible(folder):
            new = files_below(staging)
            check_room(folder, figures, names=new)
            old = [file.relative_to(folder) for file in written_before(folder, figures)]
            with _uninterrupted():
                if keep_rest:
                    _overwrite(folder, staging, new)
                else:
                    _swap(folder, staging, new, old)


@contextmanager
def publishing(folder: Path, before: Callable[[list[Path]], None]) -> Iterator[Path]:
    """Yield a folder to write to. If the block ends well, its files come into `folder` together.

    This is for results that are read meanwhile: no name is missing at any moment. A process that is killed outright
    among the moves leaves some old files, so the caller must note the work as done only afterwards.
    `before` gets the files' names, while the folder is locked.
    """
    with _writing(folder) as staging:
        (ready := staging / _UNPUBLISHED).mkdir()
        yield ready
        with locked_if_possible(folder), _uninterrupted():
            before(new := files_below(ready))
            _overwrite(folder, ready, new)


def as_published(file: Path | str) -> str:
    """Where a file that waits in `publishing` will be."""
    return re.sub(rf"{re.escape(_STAGING)}[^/]+/{_UNPUBLISHED}/", "", str(file))


def files_below(folder: Path) -> list[Path]:
    """Their names within the folder."""
    return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())


@contextmanager
def _writing(folder: Path) -> Iterator[Path]:
    made = [place for place in (folder, *folder.parents) if not place.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with _staging(folder) as staging:
            yield staging
    except OSError as error:
        raise LossprintError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose a folder that is writable and has room."
        ) from error
    finally:
        _remove_if_empty(made)


@contextmanager
def _staging(folder: Path) -> Iterator[Path]:
    """A hidden folder that is locked while in use, which tells it from those that killed processes left."""
    with ExitStack() as stack:
        with locked_if_possible(folder):
            for other in folder.glob(f"{_STAGING}*"):
                with suppress(OSError), locked_folder(other, wait=False):
                    shutil.rmtree(other)
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder)))
            stack.enter_context(locked_if_possible(staging))
        yield staging


def _overwrite(folder: Path, staging: Path, new: list[Path]) -> None:
    """The summary comes first, since it vouches for the others, and the page last."""
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    for name in sorted(new, key=lambda name: (name.name != SUMMARY_FILE, name.name == REPORT_FILE)):
        (staging / name).replace(folder / name)


def _swap(folder: Path, staging: Path, new: list[Path], old: list[Path]) -> None:
    """Nothing is deleted until all is in place, so a move that fails can be undone."""
    new = sorted(new, key=lambda name: (name.name != SUMMARY_FILE, len(name.parts)))
    moves = [(folder / name, staging / f".old-{number}") for number, name in enumerate(old)]
    moves += [(staging / name, folder / name) for name in new]
    try:
        for name in new:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for source, target in moves:
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
    finally:
        _remove_if_empty(folder / parent for name in (*old, *new) for parent in name.parents[:-1])


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in sorted(set(folders), reverse=True):
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C and its like until the block has ended. Python runs their handlers in the main thread alone."""
    caught: list[int] = []
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if current_thread() is main_thread() else ()
    handlers = {stop: signal.signal(stop, lambda number, _: caught.append(number)) for stop in stops}
    try:
        yield
    finally:
        for stop, handler in handlers.items():
            signal.signal(stop, signal.SIG_DFL if handler is None else handler)
        for number in caught:
            signal.raise_signal(number)
