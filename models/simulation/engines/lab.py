"""Runs a trial on this machine's TCP, in a lab."""

import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack

from lossprint.base.errors import LossprintError
from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.congestion.loader import loaded, why_no_ebpf
from lossprint.collectors.lab.congestion.schemes import Scheme
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.real_time.report import LabReport
from lossprint.collectors.lab.topology import Host, Traffic
from lossprint.models.simulation.outcome import LinkCounts, Outcome, Reading
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput import scalable


def run(trial: Trial, stop: threading.Event) -> Outcome | None:
    """Run the trial in real time. There is no outcome if `stop` is set first."""
    with ExitStack() as stack:
        names = {control: stack.enter_context(loaded(control)) for control in {*map(_control, trial.flows)}}
        traffic = tuple(
            Traffic(
                source=flow.source,
                destination=flow.destination,
                congestion_control=names[_control(flow)],
                start_s=start_s,
                window_bytes=flow.receiver_window_packets * (trial.network.mtu - HEADER_BYTES),
            )
            for flow, start_s in zip(trial.flows, trial.starts_s(), strict=True)
        )
        lab = stack.enter_context(
            Lab(trial.network.model_copy(update={"traffic": traffic, "hosts": _roomy_hosts(trial)}))
        )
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


def require_controls(trials: Sequence[Trial]) -> None:
    """Refuse at once, rather than minutes into a study, if a congestion control cannot be loaded."""
    needed = any(isinstance(_control(flow), Scheme) for trial in trials for flow in trial.flows)
    if needed and (reason := why_no_ebpf()):
        raise LossprintError(f"This study cannot run in the lab here; --engine ns2 needs none of this. {reason}")


def _roomy_hosts(trial: Trial) -> tuple[Host, ...]:
    """Hosts whose socket buffers hold the largest window from the start.

    Left to tune itself, a receive buffer can stay at a few dozen packets for a minute, and so limit the flow.
    """
    size = min(max(4 * trial.network.mtu * max(flow.receiver_window_packets for flow in trial.flows), 2**22), 2**30)
    sysctls = {"net.ipv4.tcp_rmem": f"4096 {size} {size}", "net.ipv4.tcp_wmem": f"4096 16384 {size}"}
    return tuple(host.model_copy(update={"sysctls": sysctls}) for host in trial.network.hosts)


def _control(flow: Flow) -> str | Scheme:
    if flow.tcp == "scalable":
        return Scheme(
            increase_packets=0,
            growth=scalable.ALPHA - 1,
            kept=scalable.ALPHA**-scalable.K,
            min_window_packets=round(scalable.MIN_WINDOW_PACKETS),
            max_window_packets=flow.max_window_packets,
        )
    return "reno" if flow.rtts_per_packet == 1 else Scheme(increase_packets=1 / flow.rtts_per_packet)


def _reading(trial: Trial, report: LabReport) -> Reading:
    links = {
        link.link: LinkCounts(link.arrived_packets, link.dropped_packets, link.sent_bytes) for link in report.links
    }
    return Reading(
        time_s=report.elapsed_s,
        delivered_bytes=[traffic.received_bytes[0] for traffic in report.traffic],
        windows_packets=[traffic.window_packets[0] for traffic in report.traffic],
        links=[links[name] for name in trial.watched],
    )


def _losses(trial: Trial, lab: Lab, report: LabReport, began: float) -> list[tuple[float, int]]:
    """The watched queues' drops. As in ns-2, those of a loss process are not among them."""
    flows = {(lab.address(each.destination), each.ports[0]): flow for flow, each in enumerate(report.traffic)}
    drops = lab.drops()
    drops = drops[drops["link"].isin(trial.watched) & (drops["cause"] != "systemic")]
    rows = zip(drops["time"], drops["dst"], drops["dst_port"], strict=True)
    return sorted((moment - began, flows[address, port]) for moment, address, port in rows)
