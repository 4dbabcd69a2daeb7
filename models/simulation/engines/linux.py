"""What the lab and the virtual engine share: both run a trial's flows on Linux, over the lab's links."""

from collections.abc import Iterable

from lossprint.collectors.lab.congestion.schemes import Scheme
from lossprint.collectors.lab.real_time.report import LinkCounters
from lossprint.collectors.lab.topology import Host
from lossprint.models.simulation.outcome import LinkCounts
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput import scalable

_BSD: dict[str, str | int] = {
    "net.ipv4.tcp_recovery": 0,  # RACK
    "net.ipv4.tcp_early_retrans": 0,  # tail loss probes
    "net.ipv4.tcp_frto": 0,
    "net.ipv4.tcp_rto_min_us": 1_000_000,
}


def hosts_of(trial: Trial) -> tuple[Host, ...]:
    """The trial's hosts, set up for the flows that they send, with socket buffers that hold the largest window.

    Left to tune itself, a receive buffer can stay at a few dozen packets for a minute, and so limit the flow.
    """
    size = min(max(4 * trial.network.mtu * max(flow.receiver_window_packets for flow in trial.flows), 2**22), 2**30)
    buffers = {"net.ipv4.tcp_rmem": f"4096 {size} {size}", "net.ipv4.tcp_wmem": f"4096 16384 {size}"}
    old = {flow.source for flow in trial.flows if flow.tcp == "bsd"}
    return tuple(
        host.model_copy(
            update={"sack": False, "sysctls": buffers | _BSD | host.sysctls}
            if host.name in old
            else {"sysctls": buffers | host.sysctls}
        )
        for host in trial.network.hosts
    )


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
    if flow.rtts_per_packet == 1:
        return "reno"
    # Held by the receiver alone, slow start ends at twice the cap, which a slow flow takes a minute to forget.
    return Scheme(increase_packets=1 / flow.rtts_per_packet, max_window_packets=flow.max_window_packets)


def watched_counts(trial: Trial, links: Iterable[LinkCounters]) -> list[LinkCounts]:
    """Of all the links' counters, those that a reading keeps."""
    by_name = {link.link: LinkCounts(link.arrived_packets, link.dropped_packets, link.sent_bytes) for link in links}
    return [by_name[name] for name in trial.watched]
