"""Keeps a campaign within its limits on traffic and disk, however many processes run it."""

import math
import shutil
import time

from lossprint.base.errors import DamagedError, LossprintError, warn
from lossprint.base.files import shown
from lossprint.base.units import show_bytes
from lossprint.campaigns.folder import CampaignFolder, size_on_disk
from lossprint.campaigns.journal import State
from lossprint.campaigns.plan import Plan
from lossprint.schema.campaign import PlannedRun, Pruned, Started, Stopped

DAY_S = 86_400

_CAPTURED_SHARE = 0.25
"""Headers of data and ACKs at both ends, as a share of the traffic, at an MTU of 1500 and without offloads."""

_OTHER_FILES_BYTES = 100_000

_SPARE_BYTES = 5_000_000
"""Left free on the file system, so that the journal and the index can still be written."""


class LimitReachedError(LossprintError):
    """The next run would pass a limit."""


def expected_disk_bytes(traffic_bytes: int) -> int:
    """What a run that sends so much will take."""
    return math.ceil(traffic_bytes * _CAPTURED_SHARE) + _OTHER_FILES_BYTES


class Budget:
    """Admits a run only if its expected use fits beside what finished and running ones take."""

    def __init__(self, plan: Plan, folder: CampaignFolder) -> None:
        self._plan, self._folder = plan, folder
        measured = size_on_disk(folder.root) if plan.file.limits.disk_bytes else 0
        self._disk_offset_bytes = measured - folder.journal.read().disk_bytes

    def admit(self, run: PlannedRun) -> Started:
        """Record the start of a run, or raise `LimitReachedError`."""
        journal = self._folder.journal
        with journal.exclusive() as state:
            # A slow run says little of the next on a lossy path, so a capped run reserves all that its cap allows.
            rate_bps = math.inf if self._plan.file.rate_cap_bps else state.fastest_bps.get(run.path)
            traffic = self._plan.expected_bytes(run.streams, rate_bps)
            started = Started(run=run, traffic_bytes=traffic, disk_bytes=expected_disk_bytes(traffic))
            if message := self._objection(state, started):
                journal.append(Stopped(message=shown(message)))
                raise LimitReachedError(message)
            journal.append(started)
        return started

    def _objection(self, state: State, started: Started) -> str | None:
        limits = self._plan.file.limits
        today = state.traffic_since(started.time - DAY_S) if limits.traffic_per_day_bytes else 0
        on_disk = state.disk_bytes + self._disk_offset_bytes
        for key, limit, used, needed, remedy in (
            ("traffic", limits.traffic_bytes, state.traffic_bytes, started.traffic_bytes, "set a low `rate_cap`"),
            ("traffic_per_day", limits.traffic_per_day_bytes, today, started.traffic_bytes, "run again later"),
            ("disk", limits.disk_bytes, on_disk, started.disk_bytes, "shorten `keep_captures`"),
        ):
            if limit and used + needed > limit:
                return (
                    f"The next run needs about {show_bytes(needed)}, and {show_bytes(used)} of `limits.{key}` "
                    f"({show_bytes(limit)}) is taken. Raise the limit, or {remedy}."
                )
        if (free := shutil.disk_usage(self._folder.root).free) < started.disk_bytes + _SPARE_BYTES:
            return (
                f"The disk of {self._folder.root} is full: it has {show_bytes(free)} free, and the next run needs "
                f"about {show_bytes(started.disk_bytes + _SPARE_BYTES)}. Make room, and run the campaign again."
            )
        return None


def prune(folder: CampaignFolder, keep_s: float | None, only: PlannedRun | None = None) -> None:
    """Replace the captures that are older than `keep_s` by their tables, in all runs or `only` in one."""
    from lossprint.store.runs import prune_captures  # It brings pandas, which planning does without.

    if keep_s is None:
        return
    with folder.journal.exclusive() as state:
        candidates = [only] if only else state.finished
        due = [run for run in candidates if run not in state.pruned and state.finished[run].end + keep_s <= time.time()]
    for run in filter(folder.is_whole, due):
        try:
            with folder.claim(run.path):
                if folder.is_whole(run):  # Another process may have set it aside while we waited.
                    prune_captures(folder.run_folder(run))
                    folder.journal.append(Pruned(run=run, disk_bytes=size_on_disk(folder.run_folder(run))))
        except DamagedError:
            folder.keep_if_sound(folder.run_folder(run))
        except LossprintError as error:
            warn(f"The captures of {folder.run_folder(run)} are kept. {error}")
