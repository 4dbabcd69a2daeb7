"""What every engine offers, and the running of trials on one."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from typing import ClassVar, TypeVar

from lossprint.base.errors import LossprintError
from lossprint.base.progress import step
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.trial import Trial

T = TypeVar("T")

_MAX_REPEATS = 1000
_MAX_JOBS = 1000

Runner = Callable[[Trial], Outcome | None]
"""Several threads may call it at once."""


def check_effort(repeats: int | None, jobs: int | None, seed: int) -> None:
    """Refuse what a user asked for, if it is out of range."""
    if repeats is not None and not 1 <= repeats <= _MAX_REPEATS:
        raise LossprintError(f"Cannot run each setting {repeats} times. Give from 1 to {_MAX_REPEATS:,} repeats.")
    if jobs is not None and not 1 <= jobs <= _MAX_JOBS:
        raise LossprintError(f"Cannot run {jobs} trials at once. Give from 1 to {_MAX_JOBS:,} jobs.")
    if seed < 0:
        raise LossprintError(f"The seed is {seed}. Give 0 or more.")


class Engine(ABC):
    """What turns a trial into an outcome."""

    title: ClassVar[str]
    linux: ClassVar[bool] = False
    """Whether its TCP is Linux's own, on the lab's links."""
    real_time: ClassVar[bool] = False
    cheap: ClassVar[bool] = False
    """Whether trials cost so little that more can be run unasked."""

    @abstractmethod
    def check(self, trials: Sequence[Trial]) -> None:
        """Raise a `LossprintError` that names a remedy, unless all of these can run here."""

    @abstractmethod
    def prepare(self, trials: Sequence[Trial], stop: threading.Event) -> AbstractContextManager[Runner]:
        """Get ready for these checked trials. Once `stop` is set, the runner may give up and return None."""

    def side_by_side(self, traffic_bps: float) -> int:
        """How many trials to run at once, if each sends at most this. A simulation fills a core at any rate."""
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    def run(self, trials: Sequence[Trial], keep: Callable[[Trial, Outcome], None], *, jobs: int) -> None:
        """Hand over each outcome as its trial ends. After a failure or an interrupt, no further trial starts."""
        stop = threading.Event()
        with self.prepare(trials, stop) as runner:

            def one(trial: Trial) -> None:
                if outcome := runner(trial):
                    keep(trial, outcome)

            self.each(one, trials, stop, jobs=jobs)

    def each(self, work: Callable[[T], None], trials: Sequence[T], stop: threading.Event, *, jobs: int) -> None:
        """Do the work side by side, with progress, and set `stop` at its end or its first failure."""
        doing = f"Running {len(trials)} trial{'s' * (len(trials) > 1)} in {self.title}, up to {jobs} at a time"
        with step(doing, len(trials)) as advance:
            # Threads are enough, since the work is done by the processes that they wait for.
            pool = ThreadPoolExecutor(jobs)
            try:
                for finished in as_completed([pool.submit(work, trial) for trial in trials]):
                    finished.result()
                    advance(1)
            finally:
                stop.set()
                pool.shutdown(cancel_futures=True)
