"""Characterise one path now: sweep it, and end with the report."""

import itertools
import math
import random
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lossprint.base.errors import LossprintError, warn
from lossprint.base.progress import note, step
from lossprint.base.units import show_percent, show_rate
from lossprint.collectors.failure import Cause, Patience, RunError
from lossprint.collectors.hosts.host import Host
from lossprint.collectors.hosts.spec import parse_host
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.run import record_lab_run
from lossprint.collectors.run.folder import remove_abandoned
from lossprint.collectors.run.recording import new_run_id, record_run
from lossprint.reports.path import FIGURE_FILES
from lossprint.reports.text.numbers import counted
from lossprint.schema.run import RunRecord
from lossprint.schema.settings import RunSettings
from lossprint.store.ownership import check_room
from lossprint.store.runs import find_runs, sort_out, store_tables
from lossprint.workflows.analyze import Analysis, analyze
from lossprint.workflows.sweep import Budget, precision_of, repeats_to_add, shuffled_repeats, sweep_points

_RUNS = "runs"
_ATTEMPTS = 3
_MAX_REPEATS = 10**9
_LONGEST_WAIT_S = 2e6
"""Timeouts are counted in milliseconds, in 31 bits."""
_PRECISION_TIME_S = 1800.0
"""The time budget of a measurement that has a goal and no budget, since a path may never lose enough to reach it."""


def measure(
    source: str | LabPath,
    destination: str | None = None,
    *,
    out: Path | str,
    streams: int | Sequence[int] = (1, 2, 4),
    rate_cap_bps: float | Sequence[float | None] | None = None,
    duration_s: float = 30,
    repeats: int = 1,
    congestion_control: str | None = None,
    reverse: bool = False,
    ipv6: bool = False,
    window_bytes: int | None = None,
    address: str | None = None,
    port: int | None = None,
    ssh_config: Path | str | None = None,
    precision: float | None = None,
    max_time_s: float | None = None,
    max_traffic_bytes: int | None = None,
    wait_s: float = 600,
    seed: int = 0,
) -> Analysis:
    """Measure the path from `source` to `destination`, and analyze it.

    A host is `local`, `[user@]host[:port]` for SSH, or `iperf3://host[:port]`. The source may instead be a lab path.
    The congestion control is Reno unless it is given, here or by the lab path.

    A repeat is one run for each stream count and per-stream rate cap, in shuffled order. After `repeats` of them,
    more follow until the model's intervals reach no further than `precision` (0.1 is ±10%), if that is given. No run
    starts that would pass `max_time_s` or `max_traffic_bytes`. A busy host is awaited for `wait_s`.

    Runs go to `out/runs` and stay there whatever happens later. Those of an earlier call are analyzed with them.
    """
    control = congestion_control or (source.congestion_control if isinstance(source, LabPath) else "reno")
    points = sweep_points(
        streams if isinstance(streams, Iterable) else [streams],
        rate_cap_bps if isinstance(rate_cap_bps, Iterable) else [rate_cap_bps],
        duration_s=duration_s,
        congestion_control=control.lower(),
        reverse=reverse,
        ipv6=ipv6,
        window_bytes=window_bytes,
        port=port,
    )
    if not 1 <= repeats <= _MAX_REPEATS:
        raise LossprintError(f"There must be at least 1 repeat, and at most {_MAX_REPEATS:,}, not {repeats}.")
    if precision is not None and not 0 < precision <= 1:
        raise LossprintError(f"The precision is a fraction above 0 and up to 1, like 0.1 for ±10%, not {precision}.")
    if seed < 0:
        raise LossprintError(f"The seed is {seed}. Give 0 or more.")
    check_room(Path(out), FIGURE_FILES)
    if precision and max_time_s is None and max_traffic_bytes is None:
        max_time_s = max(_PRECISION_TIME_S, 2 * repeats * len(points) * duration_s)
    path = _path(source, destination, address, Path(ssh_config) if ssh_config else None)
    measurement = _Measurement(path, Path(out), Budget(max_time_s, max_traffic_bytes), wait_s, seed)
    measurement.refuse_another_path(reverse)
    remove_abandoned(Path(out) / _RUNS)
    try:
        return measurement.sweep(points, repeats, precision)
    except RunError as error:
        if not measurement.made:
            raise
        # Every finished run is worth a report, but the caller must still hear that the sweep is short.
        message = f"{error} {measurement.kept()}{measurement.salvage()}"
        raise RunError(message, error.cause, error.host) from error
    except (KeyboardInterrupt, SystemExit):
        if measurement.made:
            note(f"Stopped. {measurement.kept()} Run `lossprint analyze` on that folder for a report.")
        raise


def _path(
    source: str | LabPath, destination: str | None, address: str | None, ssh_config: Path | None
) -> LabPath | tuple[Host, Host]:
    if isinstance(source, LabPath):
        if destination is not None:
            raise LossprintError("A lab path has both of its ends. Leave out the destination.")
        # Each run chooses its own, so the hosts' default need not be one that has to be loaded.
        return source.model_copy(update={"congestion_control": "reno"})
    if destination is None:
        raise LossprintError("The path has no destination. Give an SSH host, local, or iperf3://host.")
    return parse_host(source, ssh_config=ssh_config), parse_host(destination, address=address, ssh_config=ssh_config)


class _Measurement:
    """The runs of one call, and their analysis."""

    def __init__(self, path: LabPath | tuple[Host, Host], out: Path, budget: Budget, wait_s: float, seed: int) -> None:
        self._path, self._out, self._budget, self._wait_s, self._seed = path, out, budget, wait_s, seed
        self._runs = out / _RUNS
        self._earlier = find_runs(self._runs)
        self._analysis: Analysis | None = None
        self.made = 0

    def refuse_another_path(self, reverse: bool) -> None:
        """One model of two paths would describe neither."""
        names = [SENDER, RECEIVER] if isinstance(self._path, LabPath) else [host.name for host in self._path]
        for record in self._sound_runs().values():
            if list(record.path) != (names[::-1] if reverse else names):
                raise LossprintError(
                    f"{self._runs} holds runs of another path, from {record.sender.host} to {record.receiver.host}. "
                    "Choose another folder."
                )
            if isinstance(self._path, LabPath) and record.lab and record.lab.path_id not in (None, self._path.id):
                raise LossprintError(
                    f"{self._runs} holds runs of a lab path with other settings. Choose another folder."
                )

    def sweep(self, points: Sequence[RunSettings], repeats: int, precision: float | None) -> Analysis:
        """Measure until the plan is done, the goal is met or the budget is spent."""
        runs = itertools.chain.from_iterable(shuffled_repeats(points, self._seed))
        planned = repeats * len(points)
        objection = self._measure(runs, planned)
        if objection and not self.made:
            raise LossprintError(f"Nothing was measured: {objection}. Raise the budget, or shorten the runs.")
        if objection:
            warn(f"Only {self.made} of {planned} runs were made: {objection}.")
        while precision and (reached := self._precision()) > precision:
            state = (
                "There is no model yet" if math.isinf(reached) else f"The widest interval is ±{show_percent(reached)}"
            )
            so_far = self._sound_runs()
            if not any(record.status == "captured" for record in so_far.values()):
                objection = "more runs would not help, as neither end can capture"
            if objection:
                warn(f"{state}, short of the goal of ±{show_percent(precision)}: {objection}.")
                break
            note(f"{state}. Measuring on, towards ±{show_percent(precision)}")
            objection = self._measure(runs, len(points) * repeats_to_add(len(so_far) / len(points), reached, precision))
        return self._analyze()

    def kept(self) -> str:
        """Where the finished runs are."""
        return f"{self.made} finished {'run is' if self.made == 1 else 'runs are'} kept in {self._runs}."

    def salvage(self) -> str:
        """Report on the finished runs, if that can be done, and say where."""
        try:
            return f" The report so far is {self._analyze().report}."
        except (LossprintError, OSError):
            return ""

    def _sound_runs(self) -> dict[Path, RunRecord]:
        """The transfers. The analysis names the damaged ones."""
        sound = sort_out(find_runs(self._runs))[0]
        return {folder: record for folder, record in sound.items() if isinstance(record, RunRecord)}

    def _precision(self) -> float:
        for run in self._sound_runs():
            store_tables(run)  # so that each analysis reads only the new captures
        return precision_of(self._analyze().model)

    def _analyze(self) -> Analysis:
        self._analysis = self._analysis or analyze(self._runs, out=self._out, seed=self._seed)
        return self._analysis

    def _measure(self, runs: Iterator[RunSettings], count: int) -> str | None:
        """Make the next runs. Gives the budget's objection, if it cut them short."""
        with step(f"Measuring {counted(count, 'run')}", total=count) as advance:
            for settings in itertools.islice(runs, count):
                if objection := self._run(settings):
                    return objection
                advance(1)
        return None

    def _run(self, settings: RunSettings) -> str | None:
        for attempt in range(1, _ATTEMPTS + 1):
            if objection := self._budget.objection(settings):
                return objection
            try:
                record = self._record(settings)
                break
            except RunError as error:
                # A path that has never worked is more likely mistyped than unlucky. A busy one has had its wait.
                if not (error.retry and self.made) or error.cause is Cause.BUSY or attempt == _ATTEMPTS:
                    raise
                self._budget.spend_on_failure(settings, error.sending_s)
                note(f"{error} Trying again.")
        self._budget.spend(record)
        self._analysis = None
        self.made += 1
        note(f"Run {self.made}, {_describe(record)}")
        return None

    def _record(self, settings: RunSettings) -> RunRecord:
        run_id = new_run_id()
        folder = self._runs / run_id
        if isinstance(self._path, LabPath):
            # With one seed, every run would meet the same losses.
            seed = random.Random(f"{self._path.seed} {self._seed} {len(self._earlier) + self.made}").getrandbits(32)
            return record_lab_run(self._path.model_copy(update={"seed": seed}), settings, folder, run_id=run_id)
        busy_s = max(min(self._wait_s, _LONGEST_WAIT_S, self._budget.left_s() - settings.duration_s), 0)
        return record_run(*self._path, settings, folder, patience=Patience(busy_s=busy_s), run_id=run_id)


def _describe(record: RunRecord) -> str:
    settings = record.settings
    cap = f" capped at {show_rate(settings.rate_cap_bps)}" if settings.rate_cap_bps else ""
    again = "" if record.retransmissions is None else f", {record.retransmissions:,} retransmitted"
    return f"{counted(settings.streams, 'stream')}{cap}: {show_rate(record.goodput_bps)}{again}"
