"""Makes a campaign's probes. Each path goes at its own pace, so a dead host delays no other's."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Self

from filelock import lock_descriptor

from lossprint.base.errors import LossprintError, warn
from lossprint.base.progress import note, step
from lossprint.campaigns.file import ProbesEntry
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.plan import PROBES_FROM_A_HOST, Plan
from lossprint.campaigns.runner import explain
from lossprint.campaigns.watch.probe_log import ProbeLog, probed
from lossprint.campaigns.watch.repeating import going_on
from lossprint.collectors.light.recording import record_probe
from lossprint.reports.text.numbers import counted
from lossprint.schema.campaign import Probed
from lossprint.schema.settings import HostPair

_EARLY_S = 30.0
"""A probe is due this much early, or cron's jitter would cost it every other turn."""


class Prober:
    """Leaving its `with` block ends the probes that are under way, which keep what they have."""

    def __init__(self, plan: Plan, folder: CampaignFolder) -> None:
        self._plan, self._folder, self._asked = plan, folder, plan.file.probes or ProbesEntry()
        self._pools = {path.source: ThreadPoolExecutor(PROBES_FROM_A_HOST, "probe") for path in plan.probed}
        self._room = threading.Semaphore(self._asked.parallel)
        self._cancel = threading.Event()
        self._latest: dict[HostPair, Future[Probed | None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._cancel.set()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)

    def once(self, *, only_due: bool) -> str | None:
        """Probe each path, and wait for it. If every attempt failed, says why."""
        started, tried = self._start(only_due=only_due), {}
        with step(f"Probing {counted(len(started), 'path')}", total=len(started)) as advance:
            for path, future in started.items():
                if line := future.result():
                    tried[path] = line
                    note(f"{path}: {line.failure or f'{line.lost:,} of {line.sent:,} probes lost'}")
                advance(1)
        failures = [f"{path}: {line.failure}" for path, line in tried.items() if line.failure]
        return f"No probe could be made. {failures[0]}" if tried and len(failures) == len(tried) else None

    def keep_up(self) -> None:
        """Begin the probes that are due, without waiting. Only what goes wrong is told."""

        def tell(path: HostPair, future: Future[Probed | None]) -> None:
            with going_on():
                if not future.cancelled() and (line := future.result()) and line.failure:
                    warn(f"{path}: {line.failure}")

        for path, future in self._start(only_due=True).items():
            future.add_done_callback(partial(tell, path))

    def _start(self, *, only_due: bool) -> dict[HostPair, Future[Probed | None]]:
        """Begin a probe of each path that has none under way. Its result is None if it was left out."""
        idle = [path for path in self._plan.probed if path not in self._latest or self._latest[path].done()]
        started = {path: self._pools[path.source].submit(self._probe, path, only_due) for path in idle}
        self._latest |= started
        return started

    def _probe(self, path: HostPair, only_due: bool) -> Probed | None:
        folder, every_s = self._folder.probe_folder(path), self._asked.every_s
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with self._room, (folder / ".lock").open("a+") as lock:
                if self._cancel.is_set() or not lock_descriptor(lock.fileno(), blocking=False):
                    return None
                lock.seek(0)
                with suppress(ValueError):  # The file holds the time of the last attempt, if there was one.
                    if only_due and 0 <= time.time() - float(lock.read()) < every_s - min(every_s / 2, _EARLY_S):
                        return None
                lock.truncate(0)
                print(time.time(), file=lock, flush=True)
                if line := self._attempt(path):
                    ProbeLog(folder).append(line)
                return line
        except OSError as error:
            raise LossprintError(
                f"Cannot write to {folder}: {error.strerror}. Make room, or mend its permissions."
            ) from error

    def _attempt(self, path: HostPair) -> Probed | None:
        start = time.time()
        try:
            return probed(record_probe(*self._plan.file.probe(path), cancel=self._cancel))
        except Exception as error:  # However oddly one host behaves, the others are still worth probing.
            return None if self._cancel.is_set() else Probed(start=start, end=time.time(), failure=explain(error))
