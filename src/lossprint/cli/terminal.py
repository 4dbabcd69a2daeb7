"""Standard error: progress, warnings and failures."""

import io
import logging
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

from lossprint.base import progress
from lossprint.base.errors import LossprintWarning

if TYPE_CHECKING:
    from rich.progress import Progress


class _Bars:
    """Progress bars for steps that may nest or run in several threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._live: Progress | None = None

    @contextmanager
    def __call__(self, description: str, total: float | None) -> Iterator[progress.Advance]:
        with self._lock:
            live = self._live = self._live or self._start()
            task = live.add_task(description, total=total)
        try:
            yield lambda amount: live.advance(task, amount)
        finally:
            with self._lock:
                live.remove_task(task)
                if not live.tasks:
                    live.stop()
                    self._live = None

    @staticmethod
    def _start() -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        live = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
        live.start()
        return live


class _Notes(logging.Handler):
    """Looks up standard error for each line, because the progress bars replace it while they are shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(record.getMessage(), file=sys.stderr)


def listen() -> None:
    """Show the library's progress and warnings."""
    progress.log.addHandler(_Notes())
    progress.log.setLevel(logging.INFO)
    progress.log.propagate = False
    if sys.stderr.isatty():
        progress.show_with(_Bars())
    for stream in (sys.stdout, sys.stderr):  # A file's name need not be UTF-8, nor the terminal's encoding.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")

    show_others, said = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *where: Any) -> None:
        if not issubclass(category, LossprintWarning):
            show_others(message, category, *where)
        elif str(message) not in said:  # A reader's warnings come again with the results.
            said.add(str(message))
            print(f"warning: {message}", file=sys.stderr)

    warnings.showwarning = show  # type: ignore[assignment]


def fail(message: str) -> NoReturn:
    """End the program with an error."""
    print(f"error: {message}", file=sys.stderr)
    sys.exit(1)
