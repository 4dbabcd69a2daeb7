"""What the lab and the virtual engine share: both run a trial's flows on Linux, over the lab's links."""

from collections.abc import Iterable

from lossprint.collectors.lab.congestion.schemes import Scheme
from lossprint.collectors.lab.real_time.report import LinkCounters
from lossprint.collectors.lab.topology import Host
from lossprint.models.simulation.outcome import LinkCounts
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput import scalable


def roomy_hosts(trial: Trial) -> tuple[Host, ...]:
    """Hosts whose socket buffers hold the largest window from the start.

    Left to tune itself, a receive buffer can stay at a few dozen packets for a minute, and so limit the flow.
    """
    size = min(max(4 * trial.network.mtu * max(flow.receiver_window_packets for flow in trial.flows), 2**22), 2**30)
    sysctls = {"net.ipv4.tcp_rmem": f"4096 {size} {size}", "net.ipv4.tcp_wmem": f"4096 16384 {size}"}
    return tuple(host.model_copy(update={"sysctls": sysctls}) for host in trial.network.hosts)


def control_of(flow: Flow) -> str | Scheme:
    """The congestion control that plays a study's flow."""
    if flow.tcp == "scalable":
        return Scheme(
            increase_packets=0,
            growth=scalable.ALPHA - 1,
            kept=scalable.ALPHA**-scalable.K,
            min_window_packets=round(scalable.MIN_WINDOW_PACKETS),
            max_window_packets=flow.max_window_packets,
        )
    return "reno" if flow.rtts_per_packet == 1 else Scheme(increase_packets=1 / flow.rtts_per_packet)


def watched_counts(trial: Trial, links: Iterable[LinkCounters]) -> list[LinkCounts]:
    """Of all the links' counters, those that a reading keeps."""
    by_name = {link.link: LinkCounts(link.arrived_packets, link.dropped_packets, link.sent_bytes) for link in links}
    return [by_name[name] for name in trial.watched]
