"""One run of an experiment, described once for both engines."""

import hashlib
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from lossprint.collectors.lab.topology import Topology

Engine = Literal["ns2", "lab"]


class Flow(BaseModel):
    """One greedy TCP flow."""

    model_config = ConfigDict(frozen=True)

    source: str
    destination: str
    tcp: Literal["sack", "bsd", "scalable"] = "sack"
    """`sack` is Reno with SACK. `bsd` is Reno without it, on a clock that ticks twice a second; only ns-2 has it."""
    rtts_per_packet: int = 1
    """The round trips that the window takes to grow by one packet. Above 1 the flow is fractional."""
    max_window_packets: int

    @property
    def receiver_window_packets(self) -> int:
        """Scalable TCP caps its own congestion window, and goes on sending while it recovers, as its model does."""
        return self.max_window_packets * (4 if self.tcp == "scalable" else 1)


class Trial(BaseModel):
    """A network, the flows on it, and what to record."""

    model_config = ConfigDict(frozen=True)

    engine: Engine
    network: Topology
    flows: tuple[Flow, ...]
    watched: tuple[str, ...] = ()
    """The links to count on, named as in `a>b`."""
    start_within_s: float
    warm_up_s: float
    measured_s: float
    trace_every_s: float | None = None
    """If set, every window is recorded this often, and every loss at the queue of a watched link."""
    jitter_s: float = 0.0
    """The most by which ns-2 delays a sender's packet, against phase effects. Real hosts bring their own."""
    seed: int = 0

    @property
    def name(self) -> str:
        """Equal trials have equal names, so a stored outcome can never stand for another trial."""
        return hashlib.sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]

    @property
    def read_every_s(self) -> float:
        """How often an engine reads its counters."""
        return self.trace_every_s or min(1.0, self.measured_s / 10)

    def repeat(self, seed: int, number: int) -> Self:
        """The same trial with randomness of its own, shared with no other trial or repeat."""
        own = int(np.random.default_rng([seed, number, int(self.name, 16)]).integers(2**31))
        return self.model_copy(update={"seed": own, "network": self.network.model_copy(update={"seed": own})})

    def starts_s(self) -> list[float]:
        """When each flow starts."""
        return [float(x) for x in np.random.default_rng(self.seed).uniform(0, self.start_within_s, len(self.flows))]
