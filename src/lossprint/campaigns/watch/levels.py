"""Works out how each path is now. A loss rate is the one that the path's report gives, and is computed nowhere else."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from statistics import median
from typing import NamedTuple

from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate, estimate_at
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.history import History, Run, setting_of
from lossprint.campaigns.plan import Plan
from lossprint.campaigns.results import Results
from lossprint.campaigns.watch.probe_history import usable
from lossprint.schema.campaign import Failed, Method
from lossprint.schema.present import Level
from lossprint.schema.probe import ProbeRecord
from lossprint.schema.run import read_run
from lossprint.schema.settings import HostPair, by_setting
from lossprint.store.ownership import SUMMARY_FILE
from lossprint.store.results import read_stored

_MISSED_PROBES, _LEAST_WAIT_S = 3, 300.0


class ProbeFindings(NamedTuple):
    """What a report on some probes would say."""

    loss_rate: Estimate
    route: tuple[str | None, ...] = ()
    lossy_hops: tuple[int, ...] = ()


Judge = Callable[[list[ProbeRecord]], ProbeFindings]


class Levels:
    """Each path that has been tried, by each method. Probes cannot wait for a report, so `judge` is asked."""

    def __init__(self, plan: Plan, folder: CampaignFolder, results: Results, judge: Judge) -> None:
        self._plan, self._folder, self._results, self._judge = plan, folder, results, judge
        self._state, self._latest = folder.journal.read(), plan.file.analysis.latest_runs
        self._cycle_s = plan.duration_s()

    def __iter__(self) -> Iterator[Level]:
        failures: defaultdict[HostPair, list[Failed]] = defaultdict(list)
        for failure in self._state.failures:
            failures[failure.run.path].append(failure)
        for path in self._results.probes:
            yield self._of_probes(path)
        for path in dict.fromkeys([*self._results.histories, *failures]):
            yield self._of_transfers(path, self._results.histories.get(path, History([], ())), failures[path])

    def _of_probes(self, path: HostPair) -> Level:
        history, asked = self._results.probes[path], self._plan.file.probes
        attempts, current, records = history.attempts, history.current(self._latest), history.records(self._latest)
        made, latest = attempts[attempts["sent"] > 0], usable(attempts).tail(1).to_dict("records")
        last_success = float(made["end"].iloc[-1]) if len(made) else None
        failed = attempts.loc[made.index[-1] + 1 :] if len(made) else attempts
        reason = "every probe met one of our transfers" if len(made) else "no probe has succeeded"
        found = self._judge(records) if records else ProbeFindings(Estimate.unknown(reason))
        wait_s = max(_MISSED_PROBES * max(asked.every_s if asked else 0, self._plan.probe_round_s()), _LEAST_WAIT_S)
        since = float(current["start"].iloc[0]) if len(current) else None
        changed_at = history.shifts[-1].time if history.shifts else None
        return Level(
            **path._asdict(),
            **found._asdict(),
            method="probe",
            runs=len(current),
            since=since,
            latest_loss_rate=next((row["lost"] / row["sent"] for row in latest), None),
            rtt_s=next((row["rtt_s"] for row in latest if row["rtt_s"] > 0), None),
            cause=self._cause("probe", path, current["end"].iloc[0] if changed_at else 0),
            changed_at=changed_at,
            shifts=history.shifts,
            last_success=last_success,
            failures=len(failed),
            failure=failed["failure"].iloc[-1] if len(failed) else None,
            stale_after=(last_success or float(attempts["start"].iloc[0])) + wait_s,
        )

    def _of_transfers(self, path: HostPair, history: History, failures: Sequence[Failed]) -> Level:
        current = history.current(self._latest)
        latest = current[-1][1] if current else None
        goodputs = [
            (median(figures.goodput_bps for _, figures in runs), setting.streams)
            for setting, runs in by_setting(current, setting_of).items()
        ]
        goodput_bps, streams = max(goodputs, default=(None, None))
        failed = [failure for failure in failures if not latest or failure.time > latest.end]
        return Level(
            **path._asdict(),
            method="transfer",
            loss_rate=self._reported_loss(path, current),
            runs=len(current),
            since=current[0][1].start if current else None,
            latest_loss_rate=(latest.lost_segments or 0) / latest.segments if latest and latest.segments else None,
            rtt_s=latest.rtt_s if latest else None,
            goodput_bps=goodput_bps,
            goodput_streams=streams,
            cause=self._cause("transfer", path, current[0][1].end if history.shifts else 0),
            route=self._route(current),
            changed_at=history.shifts[-1].time if history.shifts else None,
            shifts=history.shifts,
            last_success=latest.end if latest else None,
            failures=len(failed),
            failure=failed[-1].message if failed else None,
            stale_after=self._two_cycles_after(latest.end if latest else failed[0].time),
        )

    def _reported_loss(self, path: HostPair, runs: Sequence[Run]) -> Estimate:
        """The interval needs each loss of each run, so it is there once the report is on these very runs."""
        if not (segments := sum(figures.segments or 0 for _, figures in runs)):
            return Estimate.unknown("not captured" if runs else "no run has succeeded")
        lost = sum(figures.lost_segments or 0 for _, figures in runs)
        with suppress(LossprintError, KeyError, TypeError, ValueError):
            summary = read_stored(self._folder.path_folder(path) / SUMMARY_FILE)
            if (summary["provenance"]["runs"], summary["losses"]["count"]) == (len(runs), lost):
                return estimate_at(summary["losses"], "rate")
        return Estimate(lost / segments, reason="not analyzed yet")

    def _cause(self, method: Method, path: HostPair, not_before: float) -> str | None:
        """One that was found before the path changed is not the cause now."""
        analyzed = self._state.derived.get(("analyze", method, path))
        return analyzed.findings.get("cause") if analyzed and analyzed.time >= not_before else None

    def _route(self, runs: Sequence[Run]) -> tuple[str | None, ...]:
        """The latest run's, if it was traced in the direction of the data."""
        with suppress(LossprintError):
            if runs and (record := read_run(self._folder.run_folder(runs[-1][0]))).client == "sender":
                return record.hops
        return ()

    def _two_cycles_after(self, moment: float) -> float | None:
        """When the schedule has fired twice since, and the second cycle has had twice the time that it needs."""
        due = self._plan.file.next_time(datetime.fromtimestamp(moment, UTC))
        due = due and self._plan.file.next_time(due)
        return due.timestamp() + 2 * self._cycle_s + _LEAST_WAIT_S if due else None
