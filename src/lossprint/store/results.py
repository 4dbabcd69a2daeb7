"""A results folder, which may hold the user's files too. Ours are replaced as one, and no other is touched."""

import json
import shutil
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import current_thread, main_thread
from typing import Any

from lossprint.base.errors import LossprintError
from lossprint.base.files import read_text
from lossprint.base.locks import locked_folder

SUMMARY_FILE = "summary.json"
PLOTS_FILE = "plots.json"
LOSSES_FILE = "losses.parquet"
REPORT_FILE = "report.html"
OTHER_PATHS = "paths"

_FILES = (SUMMARY_FILE, "model.json", PLOTS_FILE, LOSSES_FILE, REPORT_FILE)
_STAGING = ".lossprint-results-"
_OUR_PAGE = b"each loss with its cause in <code>losses.parquet</code>"
_MAX_BYTES = 500_000_000


def read_stored(path: Path) -> dict[str, Any]:
    """The content of a summary.json or a plots.json."""
    try:
        return dict(json.loads(read_text(path, what="a file that `lossprint analyze` wrote", max_bytes=_MAX_BYTES)))
    except (ValueError, TypeError, RecursionError):
        raise LossprintError(f"{path} is damaged. Delete it, and run `lossprint analyze` again.") from None


def _written_before(folder: Path, figures: Sequence[str]) -> list[Path]:
    """The files of earlier results, each summary after all that it vouches for. `figures` names those of a report."""
    try:
        summary = read_stored(folder / SUMMARY_FILE)
        ours = "lossprint_version" in summary["provenance"]
        others = [Path(other["folder"]) for other in summary["other_paths"]]
    except (LossprintError, KeyError, TypeError):
        ours, others = _is_our_page(folder / REPORT_FILE), []
    if not ours:
        return []
    inside = [folder / other for other in others if other.parent == Path(OTHER_PATHS) and other.name != ".."]
    below = [file for other in inside if not other.is_symlink() for file in _written_before(other, figures)]
    return below + [folder / name for name in (*figures, *reversed(_FILES)) if (folder / name).is_file()]


def _is_our_page(page: Path) -> bool:
    """A folder is still ours if only its summary is damaged or gone."""
    with suppress(OSError), page.open("rb") as file:
        return _OUR_PAGE in file.read(_MAX_BYTES)
    return False


def check_room(
    folder: Path, figures: Sequence[str], *, inputs: Sequence[Path] = (), names: Sequence[str | Path] = _FILES
) -> None:
    """Refuse a folder in which results would replace an input, or a file that lossprint did not write."""
    if blocker := next((place for place in (folder, *folder.parents) if place.exists() and not place.is_dir()), None):
        raise LossprintError(f"Cannot write to {folder}: {blocker} is a file. Give --out a folder.")
    ours, given = _written_before(folder, figures), {path.resolve() for path in inputs}
    for file in (folder / name for name in names):
        if file.resolve() in given:
            raise LossprintError(f"The results would replace {file}. Give --out another folder.")
        # A campaign keeps its own results under the names that other paths get.
        if file.exists() and file not in ours and file not in _written_before(file.parent, figures):
            raise LossprintError(
                f"{file} is not from lossprint's results, and would be replaced. Give --out another folder."
            )


@contextmanager
def replacing_results(folder: Path, figures: Sequence[str], *, keep_rest: bool = False) -> Iterator[Path]:
    """Yield a folder to write to. If the block ends well, its files take the place of the earlier results.

    The old files go before the new ones come, so even a process that is killed outright leaves no mixture.
    With `keep_rest`, the files that were not written again stay.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            with suppress(OSError):  # NFS cannot lock a folder.
                stack.enter_context(locked_folder(folder))
                for abandoned in folder.glob(f"{_STAGING}*"):
                    shutil.rmtree(abandoned)
            staging = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=_STAGING, dir=folder)))
            yield staging
            files = [file.relative_to(staging) for file in staging.rglob("*") if file.is_file()]
            check_room(folder, figures, names=files)
            with _uninterrupted():
                _swap(folder, staging, files, [] if keep_rest else _written_before(folder, figures))
    except OSError as error:
        raise LossprintError(
            f"Cannot write to {folder}: {error.strerror or error}. Choose a folder that is writable and has room."
        ) from error


def _swap(folder: Path, staging: Path, new: list[Path], old: list[Path]) -> None:
    for file in old:
        file.unlink()
    for parent in sorted({parent for file in old for parent in file.parents if folder in parent.parents}, reverse=True):
        with suppress(OSError):  # Only an empty one goes.
            parent.rmdir()
    for name in sorted(new, key=lambda name: (name.name != SUMMARY_FILE, len(name.parts))):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)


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
