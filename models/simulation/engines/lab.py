"""Runs a trial on this machine's TCP, in a lab."""

import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pandas as pd

from lossprint.base.errors import LossprintError, warn
from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.lab.congestion.loader import loaded, why_no_ebpf
from lossprint.collectors.lab.congestion.schemes import Scheme
from lossprint.collectors.lab.parts import explained
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.real_time.report import LabReport
from lossprint.collectors.lab.real_time.support import why_no_lab
from lossprint.collectors.lab.run import record_lab_run
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.collectors.lab.topology import Traffic
from lossprint.models.simulation.engine import Engine, Runner
from lossprint.models.simulation.engines.linux import control_of, hosts_of, watched_counts
from lossprint.models.simulation.outcome import Outcome, Reading
from lossprint.models.simulation.trial import Trial
from lossprint.schema.settings import RunSettings, Setting

_ATTEMPTS = 4
_BPS_FOR_EACH_CORE = 80e6
_MOST_FOR_EACH_CORE = 8


class LabEngine(Engine):
    """The lab. A replay is sent by iperf, as the measured runs were, and other flows by the lab itself."""

    title = "the lab"
    linux = real_time = True

    def check(self, trials: Sequence[Trial]) -> None:
        if reason := why_no_lab():
            raise LossprintError(f"{reason.rstrip('.')}. Or use --engine virtual or ns2.")
        flows = {flow for trial in trials for flow in trial.flows}
        if any(flow.tcp == "bsd" for flow in flows):
            raise LossprintError("Linux has no TCP with BSD's coarse clock. Use --engine ns2.")
        if any(isinstance(control_of(flow), Scheme) for flow in flows) and (reason := why_no_ebpf()):
            raise LossprintError(
                f"This study cannot run in the lab here; --engine virtual needs none of this. {reason}"
            )
        for trial in trials:
            if trial.setting:
                _transfer(trial, trial.setting)

    def side_by_side(self, traffic_bps: float) -> int:
        """A lab mostly waits, so a core holds as many as their traffic allows."""
        for_each_core = min(_BPS_FOR_EACH_CORE / max(traffic_bps, 1), _MOST_FOR_EACH_CORE)
        return max(int(for_each_core * super().side_by_side(traffic_bps)), 1)

    @contextmanager
    def prepare(self, _trials: Sequence[Trial], stop: threading.Event) -> Iterator[Runner]:
        stalled: list[RunError] = []
        yield lambda trial: _replay(trial, trial.setting, stalled) if trial.setting else _run_flows(trial, stop)
        if stalled:
            warn(f"TCP stalled in {len(stalled)} replays. They were made again, which flatters the model's throughput.")


def _transfer(trial: Trial, setting: Setting, attempt: int = 0) -> tuple[LabPath, RunSettings]:
    """A replay as an ordinary run. The link logs every drop, so nothing needs capturing."""
    try:
        with explained():
            settings = RunSettings(**vars(setting), duration_s=max(round(trial.measured_s), 1), capture=False)
        return trial.bottleneck.lab_path(loss=trial.loss, seed=trial.seed + attempt), settings
    except LossprintError as error:
        raise LossprintError(f"{error} Replay with --engine ns2.") from None


def _replay(trial: Trial, setting: Setting, stalled: list[RunError]) -> Outcome:
    for attempt in range(_ATTEMPTS):
        path, settings = _transfer(trial, setting, attempt)
        with tempfile.TemporaryDirectory(prefix="lossprint-replay-") as scratch:
            try:
                record = record_lab_run(path, settings, Path(scratch, "run"))
            except RunError as error:
                # Losing one retransmission after another, TCP backs off for longer than iperf is waited for.
                if error.cause is not Cause.TRANSFER:
                    raise
                stalled.append(error)
                continue
            drops_s = pd.read_csv(Path(scratch, "run", DROPS_FILE))["time"] - record.start
        delivered_bytes = record.goodput_bps * settings.duration_s / 8
        segments = round(delivered_bytes / trial.bottleneck.mss_bytes) + len(drops_s)
        outcome = Outcome.of_transfer(settings.duration_s, delivered_bytes, segments, drops_s)
        outcome.fell_behind = record.warnings[-1] if record.lab and record.lab.fell_behind else None
        return outcome
    raise LossprintError(
        f"{_ATTEMPTS} replays in a row did not finish, so this model probably loses too much for TCP to get "
        "through. Replay it with --engine ns2."
    ) from stalled[-1]


def _run_flows(trial: Trial, stop: threading.Event) -> Outcome | None:
    with ExitStack() as stack:
        names = {control: stack.enter_context(loaded(control)) for control in {*map(control_of, trial.flows)}}
        traffic = tuple(
            Traffic(
                source=flow.source,
                destination=flow.destination,
                congestion_control=names[control_of(flow)],
                start_s=start_s,
                window_bytes=flow.receiver_window_packets * (trial.network.mtu - HEADER_BYTES),
            )
            for flow, start_s in zip(trial.flows, trial.starts_s(), strict=True)
        )
        lab = stack.enter_context(Lab(trial.network.model_copy(update={"traffic": traffic, "hosts": hosts_of(trial)})))
        report = lab.report()
        began = time.time() - report.elapsed_s
        readings: list[Reading] = []
        due_s = trial.warm_up_s
        while len(readings) < 2 or report.elapsed_s < trial.warm_up_s + trial.measured_s:
            if stop.wait(began + due_s - time.time()):
                return None
            report = lab.report()
            readings.append(_reading(trial, report))
            due_s = max(due_s + trial.read_every_s, report.elapsed_s)
        losses = _losses(trial, lab, report, began) if trial.trace_every_s else []
    return Outcome.of(trial, readings, losses, report.warning)


def _reading(trial: Trial, report: LabReport) -> Reading:
    return Reading(
        time_s=report.elapsed_s,
        delivered_bytes=[traffic.received_bytes[0] for traffic in report.traffic],
        windows_packets=[traffic.window_packets[0] for traffic in report.traffic],
        links=watched_counts(trial, report.links),
    )


def _losses(trial: Trial, lab: Lab, report: LabReport, began: float) -> list[tuple[float, int]]:
    """The watched queues' drops. As in ns-2, those of a loss process are not among them."""
    flows = {(lab.address(each.destination), each.ports[0]): flow for flow, each in enumerate(report.traffic)}
    drops = lab.drops()
    drops = drops[drops["link"].isin(trial.watched) & (drops["cause"] != "systemic")]
    rows = zip(drops["time"], drops["dst"], drops["dst_port"], strict=True)
    return sorted((moment - began, flows[address, port]) for moment, address, port in rows)
