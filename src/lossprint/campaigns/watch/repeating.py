"""Work that goes on beside the main thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from lossprint.base.errors import warn
from lossprint.campaigns.runner import explain


@contextmanager
def going_on() -> Iterator[None]:
    """For work that will be tried again. An error is told, and ends only this try."""
    try:
        yield
    except Exception as error:
        warn(explain(error))


@contextmanager
def repeating(work: Callable[[], object], every_s: float) -> Iterator[None]:
    """Do it now, and then on a steady beat for as long as the block lasts. Beats that it overruns are left out."""
    stop, first = threading.Event(), time.monotonic()

    def repeat() -> None:
        while not stop.is_set():
            with going_on():
                work()
            stop.wait(every_s - (time.monotonic() - first) % every_s)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
