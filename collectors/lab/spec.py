"""What the link and the hosts are told, and the log that the link gives back, in real and in virtual time."""

from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from lossprint.collectors.lab.topology import NETWORK, NETWORK6, ROUTERS, ROUTERS6, Host, Replies, Topology

if TYPE_CHECKING:
    import pandas as pd

DROPS_FILE = "drops.csv"

BUFFER_BYTES = 64 << 20
"""Room for 1 Gb/s at 250 ms, so that the path limits a flow and the host does not."""

_BURST_S = 0.0002

_DROP_COLUMNS = {
    "time": "float64",
    "link": "str",
    "src": "str",
    "src_port": "int64",
    "dst": "str",
    "dst_port": "int64",
    "seq": "int64",
    "length": "int64",
    "cause": "str",
    "protocol": "str",
}


def spec_of(topology: Topology, *, buffer_bytes: int = BUFFER_BYTES) -> dict[str, Any]:
    """The topology with nothing left to work out. TCP may tune a socket's buffers up to `buffer_bytes`."""
    spec = topology.model_dump(mode="json", exclude={"links", "hosts", "replies"})
    spec["hosts"] = [_host(topology, host, number, buffer_bytes) for number, host in enumerate(topology.hosts, start=1)]
    spec["responders"] = [{key: host[key] for key in ("address", "address6")} for host in spec["hosts"]] + [
        {"address": str(ROUTERS[n]), "address6": str(ROUTERS6[n]), **dict(topology.replies.get(name, Replies()))}
        for n, name in enumerate(topology.routers, start=1)
    ]
    spec["links"] = [
        {"source": source, "destination": destination, **link.model_dump(mode="json", exclude={"nodes", "two_way"})}
        for link in topology.links
        for source, destination in link.hops()
    ]
    spec["burst_packets"] = _burst_packets(topology)
    return spec


def _host(topology: Topology, host: Host, number: int, buffer_bytes: int) -> dict[str, Any]:
    """`addressing` and `routing` are commands for `ip`."""
    address = topology.address(host.name)
    address6 = topology.address(host.name, ipv6=True) if topology.ipv6 else None
    families: list[tuple[str | None, Any, str]] = [(address, NETWORK, ""), (address6, NETWORK6, "nodad")]
    families = families[: 1 + topology.ipv6]
    # A host that filters by the way back takes a router's replies only if it has a route there.
    reached = [net for _, net, _ in families] + [ROUTERS] * bool(topology.routers)
    sysctls: dict[str, str | int] = {
        # Otherwise each run would begin from what the last one learnt.
        "net.ipv4.tcp_no_metrics_save": 1,
        "net.ipv4.tcp_rmem": f"4096 131072 {buffer_bytes}",
        "net.ipv4.tcp_wmem": f"4096 16384 {buffer_bytes}",
        "net.ipv4.tcp_sack": int(host.sack),
        "net.ipv4.tcp_timestamps": int(host.timestamps),
    }
    return host.model_dump(mode="json") | {
        "mac": [2, 0, 0, 0, 0, number],
        "address": address,
        "address6": address6,
        "sysctls": sysctls | host.sysctls,
        "addressing": [
            f"address add {own}/{net.prefixlen} dev eth0 noprefixroute {more}" for own, net, more in families
        ],
        "routing": [f"route add {net} dev eth0 {'' if host.delayed_acks else 'quickack 1'}" for net in reached],
    }


def _burst_packets(topology: Topology) -> int:
    """How many segments TCP may build as one, on a host without offloads.

    They are cut up before any capture, but leave as a burst. So a slow path allows none. A fast one, which could not
    otherwise be filled, allows what its slowest link sends in a moment.
    """
    slowest_bps = min((link.rate_bps for link in topology.links if link.rate_bps), default=0)
    return max(int(slowest_bps * _BURST_S / (8 * topology.mtu)), 1)


def read_drops(log: Path | IO[bytes]) -> "pd.DataFrame":
    """The link's log, with a row for each packet that it dropped."""
    import pandas as pd

    return pd.read_csv(log, dtype=_DROP_COLUMNS, keep_default_na=False)
