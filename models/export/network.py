"""The link on which a loss model is played: in an export, a replay, a study or a lab."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from lossprint.base.errors import LossprintError
from lossprint.base.tcp import HEADER_BYTES, USUAL_MSS_BYTES, full_packet_bytes
from lossprint.base.units import show_rate, show_seconds
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.topology import MAX_MTU, MIN_MTU
from lossprint.schema.model import CapacityOverTime, Delay, PathFacts

Assumption = Literal["capacity", "capacity never reached", "rtt", "queue"]

_SMALLEST_ASSUMED_QUEUE = 100


@dataclass(frozen=True, kw_only=True)
class Network:
    """One bottleneck with a drop-tail queue."""

    capacity_bps: float
    rtt_s: float
    queue_packets: int = _SMALLEST_ASSUMED_QUEUE
    mss_bytes: int = USUAL_MSS_BYTES
    assumed: tuple[Assumption, ...] = ()
    """The figures that were neither measured nor given."""
    delay: Delay | None = field(default=None, compare=False)
    capacity: CapacityOverTime | None = field(default=None, compare=False)
    """How the round trip and the rate vary, where they do and no figure was given. Only some exports play them."""

    def __post_init__(self) -> None:
        for name, value, low, high in (
            ("rate in bits a second", self.capacity_bps, 1e3, 1e12),
            ("round-trip time in seconds", self.rtt_s, 1e-6, 60),
            ("queue in packets", self.queue_packets, 1, 1e9),
            ("segment size in bytes", self.mss_bytes, 64, 65_000),
        ):
            if not low <= value <= high:
                raise LossprintError(f"The path's {name} is {value:g}. Give one between {low:g} and {high:g}.")

    @property
    def knows_capacity(self) -> bool:
        """Whether the rate was measured or given."""
        return not {"capacity", "capacity never reached"} & set(self.assumed)

    @property
    def varies(self) -> bool:
        """Whether the round trip or the rate does."""
        return bool(self.delay or self.capacity)

    @property
    def usual_rtt_s(self) -> float:
        """The median, where the round trip varies."""
        return (self.delay and self.delay.rtt_s.p50.value) or self.rtt_s

    @property
    def description(self) -> str:
        """The link in a few words."""
        parts = (
            (show_rate(self.capacity_bps), not self.knows_capacity),
            (f"{show_seconds(self.rtt_s)} round trip", "rtt" in self.assumed),
            (f"{self.queue_packets:,}-packet queue", "queue" in self.assumed),
        )
        return ", ".join(text + " (assumed)" * is_assumed for text, is_assumed in parts)

    @property
    def packet_bytes(self) -> int:
        """The size of a full IP packet."""
        return self.mss_bytes + HEADER_BYTES

    @property
    def packets_per_s(self) -> float:
        """How many full packets the link carries."""
        return self.capacity_bps / (8 * self.packet_bytes)

    @property
    def bdp_packets(self) -> float:
        """The bandwidth-delay product."""
        return self.capacity_bps * self.rtt_s / (8 * self.packet_bytes)

    @property
    def pipe_packets(self) -> int:
        """The most that a sender can have in flight without overflowing the queue."""
        return round(self.bdp_packets) + self.queue_packets

    def lab_path(self, **options: Any) -> LabPath:
        """This link in a lab. `options` are those of `LabPath`, and win."""
        own: dict[str, Any] = {
            "rate_bps": self.capacity_bps,
            "rtt_s": self.rtt_s,
            "queue_packets": self.queue_packets,
            "mtu": self.packet_bytes,
        }
        return LabPath(**own | options)


_USUAL = Network(capacity_bps=100e6, rtt_s=0.04)


def nearest_lab_mtu(mss_bytes: int) -> int:
    """Of the packet sizes that a lab carries, the nearest to that of these segments."""
    return min(max(full_packet_bytes(mss_bytes), MIN_MTU), MAX_MTU)


def network_of(
    path: PathFacts,
    *,
    rate_bps: float | None = None,
    rtt_s: float | None = None,
    queue_packets: int | None = None,
    mss_bytes: int | None = None,
    usual: Network = _USUAL,
) -> Network:
    """The link that a model file describes. A figure that is given wins, and one that nobody knows is `usual`'s."""
    assumed: list[Assumption] = []
    delay = path.delay if rtt_s is None and path.delay and path.delay.varies else None
    capacity = path.capacity_over_time if rate_bps is None else None
    if capacity:
        rate_bps = capacity.mean_bps.value or capacity.rate_bps.p50.value
    if delay and path.base_rtt_s is None:
        rtt_s = delay.rtt_s.p1.value
    if rate_bps is None:
        rate_bps = path.capacity_bps or usual.capacity_bps
        if path.capacity_bps is None:
            assumed.append("capacity")
        elif path.capacity_is_lower_bound:
            # A link of just that rate would hold back transfers that the real one never did.
            rate_bps *= 2
            assumed.append("capacity never reached")
    if rtt_s is None:
        rtt_s = path.base_rtt_s or usual.rtt_s
        if path.base_rtt_s is None:
            assumed.append("rtt")
    if not mss_bytes:
        # What plays the link uses IPv4 and timestamps, whatever the path did. Its packets keep their size.
        mss_bytes = full_packet_bytes(path.mss_bytes) - HEADER_BYTES if path.mss_bytes else usual.mss_bytes
    link = Network(capacity_bps=rate_bps, rtt_s=rtt_s, mss_bytes=mss_bytes)
    if queue_packets is None and path.queue_packets is not None and not path.queue_is_lower_bound:
        queue_packets = max(path.queue_packets, 1)
    if queue_packets is None:
        queue_packets = max(2 * (round(link.bdp_packets) + 1), 2 * (path.queue_packets or 0), _SMALLEST_ASSUMED_QUEUE)
        assumed.append("queue")
    return replace(link, queue_packets=queue_packets, assumed=tuple(assumed), delay=delay, capacity=capacity)
