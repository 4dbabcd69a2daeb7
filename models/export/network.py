"""The link on which a loss model is played."""

from dataclasses import dataclass

from lossprint.base.errors import LossprintError
from lossprint.base.tcp import HEADER_BYTES, USUAL_MSS_BYTES
from lossprint.base.units import show_rate, show_seconds
from lossprint.schema.model import PathFacts

_USUAL_CAPACITY_BPS = 100e6
_USUAL_RTT_S = 0.04
_SMALLEST_ASSUMED_QUEUE = 100


@dataclass(frozen=True, kw_only=True)
class Network:
    """One bottleneck with a drop-tail queue."""

    capacity_bps: float
    rtt_s: float
    queue_packets: int
    mss_bytes: int = USUAL_MSS_BYTES
    assumptions: tuple[str, ...] = ()
    """A sentence for each figure that was neither measured nor given."""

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
    def description(self) -> str:
        """The link in a few words."""
        rate, rtt = show_rate(self.capacity_bps), show_seconds(self.rtt_s)
        return f"{rate}, {rtt} round trip, {self.queue_packets:,}-packet queue"

    @property
    def packet_bytes(self) -> int:
        """The size of a full IP packet."""
        return self.mss_bytes + HEADER_BYTES

    @property
    def packets_per_s(self) -> float:
        """How many full packets the link carries."""
        return self.capacity_bps / (8 * self.packet_bytes)

    @property
    def pipe_packets(self) -> int:
        """The most that a sender can have in flight without overflowing the queue."""
        return round(self.packets_per_s * self.rtt_s) + self.queue_packets


def network_of(
    path: PathFacts, *, rate_bps: float | None = None, rtt_s: float | None = None, queue_packets: int | None = None
) -> Network:
    """The link that a model file describes. A figure that is given wins, and one that nobody knows is assumed."""
    assumptions = []
    if rate_bps is None:
        rate_bps = path.capacity_bps or _USUAL_CAPACITY_BPS
        if path.capacity_bps is None:
            assumptions.append(f"The path's capacity is unknown, so {show_rate(rate_bps)} is assumed; set --rate.")
        elif path.capacity_is_lower_bound:
            # A link of just that rate would hold back transfers that the real one never did.
            rate_bps *= 2
            assumptions.append(
                f"The measurement never filled the path, so {show_rate(rate_bps)}, "
                "twice the most that it showed, is assumed; set --rate."
            )
    if rtt_s is None:
        rtt_s = path.base_rtt_s or _USUAL_RTT_S
        if path.base_rtt_s is None:
            assumptions.append(f"The round-trip time is unknown, so {show_seconds(rtt_s)} is assumed; set --rtt.")
    mss_bytes = path.mss_bytes or USUAL_MSS_BYTES
    if queue_packets is None and path.queue_packets is not None and not path.queue_is_lower_bound:
        queue_packets = max(path.queue_packets, 1)
    if queue_packets is None:
        link = Network(capacity_bps=rate_bps, rtt_s=rtt_s, queue_packets=1, mss_bytes=mss_bytes)
        queue_packets = max(2 * link.pipe_packets, 2 * (path.queue_packets or 0), _SMALLEST_ASSUMED_QUEUE)
        assumptions.append(f"The buffer is unknown, so {queue_packets:,} packets are assumed; set --queue-packets.")
    return Network(
        capacity_bps=rate_bps,
        rtt_s=rtt_s,
        queue_packets=queue_packets,
        mss_bytes=mss_bytes,
        assumptions=tuple(assumptions),
    )
