"""A path that is being drawn, for a fault to change."""

import math
import random
from dataclasses import dataclass, field
from typing import Any

from lossprint.collectors.lab.virtual_time.plan import Stream

CROSS = ("cross-sender", "cross-receiver")
ETHERNET_BYTES = 14


@dataclass
class Draft:
    """A path while it is being drawn. `facts` keeps what the truth needs, with rates that count IP headers."""

    rng: random.Random
    rate_bps: float
    """Of the bottleneck."""
    rtt_s: float
    mtu: int
    duration_s: float
    control: str
    streams: int
    link: dict[str, Any] = field(default_factory=dict)
    stream: dict[str, Any] = field(default_factory=dict)
    stages: list[tuple[str, str]] = field(default_factory=list)
    """The cause of each one's drops, and its `tc` commands, in which DEV is the device."""
    others: list[Stream] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)

    def between(self, low: float, high: float) -> float:
        """Evenly on a logarithmic scale."""
        return math.exp(self.rng.uniform(math.log(low), math.log(max(high, low))))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    @property
    def packets_per_s(self) -> float:
        return self.rate_bps / (8 * self.mtu)

    @property
    def product(self) -> float:
        """Bandwidth times delay, in packets."""
        return self.packets_per_s * self.rtt_s

    def faster_link(self, low: float = 2, high: float = 100) -> None:
        """For a bottleneck that is not the link itself."""
        rate_bps = min(self.rate_bps * self.between(low, high), 1e10)
        self.link |= {"rate_bps": rate_bps, "queue_packets": 100_000}
        if self.chance(0.5):
            self.stages.insert(0, ("congestion", f"qdisc add dev DEV root netem rate {rate_bps:.0f}bit limit 100000"))

    def wire_bps(self) -> str:
        return f"{self.rate_bps * (1 + ETHERNET_BYTES / self.mtu):.0f}bit"

    def slowed(self, packets_per_s: float) -> None:
        """Run for longer, since the sender will get only this."""
        self.duration_s = min(self.duration_s * max(self.packets_per_s / packets_per_s, 1), max(self.duration_s, 60))
