"""What a campaign will cost, and how far it has got."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lossprint.base.units import show_bytes, show_seconds
from lossprint.campaigns.budget import expected_disk_bytes
from lossprint.campaigns.damage import DamagedRun
from lossprint.campaigns.file import ProbesEntry
from lossprint.campaigns.folder import CampaignFolder, size_on_disk
from lossprint.campaigns.journal import State
from lossprint.campaigns.plan import Plan
from lossprint.collectors.light.recording import LIGHT_BPS
from lossprint.schema.campaign import Failed, PlannedRun

_PROBE_BYTES = 100
"""On disk, once its day is packed."""
_PROBE_PACKET_BITS = 800


@dataclass(frozen=True, kw_only=True)
class CampaignPlan:
    """The cost of one cycle. Traffic and disk rest on each path's fastest run so far, or else on `expected_rate`."""

    hosts: int
    paths: int
    runs: int
    rounds: int
    duration_s: float
    traffic_bytes: int
    disk_bytes: int
    """Before any captures are pruned."""
    measured_paths: int
    """The paths whose rate is known."""
    cycles_per_day: float | None
    """On average over the next four weeks of the schedule."""
    probed_paths: int
    probe_traffic_per_day_bytes: int
    """At most, in each direction."""
    probe_disk_per_day_bytes: int
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PathFailure:
    """A path on which runs of the latest cycle failed, and are still missing."""

    source: str
    destination: str
    runs: int
    time: float
    cause: str
    message: str
    """Of the latest attempt, as are `time` and `cause`."""


@dataclass(frozen=True, kw_only=True)
class CampaignStatus:
    """The runs of the latest cycle, and what all cycles have used."""

    cycle: int
    """0 before the first."""
    planned: int
    done: int
    failed: int
    pending: int
    remaining_s: float
    """What the pending runs should take."""
    total_runs: int
    traffic_bytes: int
    disk_bytes: int
    last_run_end: float | None
    stopped: str | None
    """The limit that ended the latest attempt to go on."""
    failures: tuple[PathFailure, ...]
    damaged: tuple[DamagedRun, ...]
    """Of every cycle. None of them counts as done."""

    @property
    def complete(self) -> bool:
        """Whether every run of the latest cycle is whole."""
        return self.done == self.planned


def cost_of(plan: Plan, state: State) -> CampaignPlan:
    """Estimate a cycle without contacting any host."""
    file, limits = plan.file, plan.file.limits
    paths_at_rate = Counter(state.fastest_bps.get(path) for path in plan.paths)
    runs_of_size: Counter[int] = Counter()
    for rate_bps, paths in paths_at_rate.items():
        for _, streams in plan.variants:
            runs_of_size[plan.expected_bytes(streams, rate_bps)] += paths * file.repeats
    traffic = sum(size * runs for size, runs in runs_of_size.items())
    disk = sum(expected_disk_bytes(size) * runs for size, runs in runs_of_size.items())
    warnings = [
        f"One cycle needs about {show_bytes(needed)}, more than `limits.{key}` ({show_bytes(limit)}), and will stop "
        "there. Raise the limit, or measure less."
        for key, limit, needed in (
            ("traffic", limits.traffic_bytes, traffic),
            ("traffic_per_day", limits.traffic_per_day_bytes, traffic * 86_400 / max(plan.duration_s(), 86_400)),
            ("disk", limits.disk_bytes, 0 if file.keep_captures_s == 0 else disk),
        )
        if limit and needed > limit
    ]
    per_day = _cycles_per_day(plan)
    if per_day and plan.duration_s(limits.workers) > 86_400 / per_day:
        warnings.append(
            f"A cycle takes longer than the {show_seconds(86_400 / per_day)} between two times of the schedule, so "
            "some of those will be missed. Measure less, or less often."
        )
    probes, probing_s = 0.0, 0.0
    if asked := file.probes:
        probes = len(plan.probed) * 86_400 / asked.every_s
        probing_s = probes * asked.duration_s
        if plan.probe_round_s() > asked.every_s:
            warnings.append(
                f"Probing every path takes about {show_seconds(plan.probe_round_s())}, longer than `probes.every`, so "
                "probes will come less often. Shorten `probes.duration`, or probe fewer paths."
            )
    return CampaignPlan(
        hosts=len({host for path in (*plan.paths, *plan.probed) for host in path}),
        paths=len(plan.paths),
        runs=plan.run_count,
        rounds=plan.round_count,
        duration_s=plan.duration_s(),
        traffic_bytes=traffic,
        disk_bytes=disk,
        measured_paths=len(plan.paths) - paths_at_rate[None],
        cycles_per_day=per_day,
        probed_paths=len(plan.probed),
        probe_traffic_per_day_bytes=round(probing_s * _probe_bps(file.probes) / 8) if file.probes else 0,
        probe_disk_per_day_bytes=round(probes * _PROBE_BYTES),
        warnings=tuple(warnings),
    )


def _probe_bps(asked: ProbesEntry) -> float:
    own_bps = _PROBE_PACKET_BITS / asked.interval_s
    return max(LIGHT_BPS, own_bps + LIGHT_BPS / 2) if asked.hops else own_bps


def _cycles_per_day(plan: Plan) -> float | None:
    if not plan.paths:
        return None
    first = moment = plan.file.next_time(datetime.now(UTC))
    count = 0
    while first and moment and moment - first < timedelta(weeks=4) and count < 2000:
        moment, count = plan.file.next_time(moment), count + 1
    return count / ((moment - first) / timedelta(days=1)) if first and moment else None


def status_of(
    plan: Plan, folder: CampaignFolder, state: State, runs: Collection[PlannedRun], damaged: Collection[DamagedRun]
) -> CampaignStatus:
    """Compare the sound `runs` with the plan."""

    def wanted(run: PlannedRun) -> bool:
        return run.cycle == state.cycle and plan.includes(run)

    done = sum(map(wanted, runs))
    failed = {failure.run: failure for failure in state.failures if wanted(failure.run) and failure.run not in runs}
    pending = plan.run_count - done - len(failed)
    return CampaignStatus(
        cycle=state.cycle,
        planned=plan.run_count,
        done=done,
        failed=len(failed),
        pending=pending,
        remaining_s=plan.duration_s() * pending / max(plan.run_count, 1),
        total_runs=len(runs),
        traffic_bytes=state.traffic_bytes,
        disk_bytes=size_on_disk(folder.root),
        last_run_end=max((figures.end for figures in state.finished.values()), default=None),
        stopped=state.stopped.message if state.stopped and done < plan.run_count else None,
        failures=_by_path(failed.values()),
        damaged=tuple(damaged),
    )


def _by_path(failures: Collection[Failed]) -> tuple[PathFailure, ...]:
    counts = Counter(failure.run.path for failure in failures)
    latest = {failure.run.path: failure for failure in sorted(failures, key=lambda failure: failure.time)}
    return tuple(
        PathFailure(**path._asdict(), runs=counts[path], time=last.time, cause=last.cause, message=last.message)
        for path, last in sorted(latest.items())
    )
