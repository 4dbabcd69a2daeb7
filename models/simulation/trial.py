"""One run of an experiment, or one replay of a transfer, described once for every engine."""

import hashlib
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.path import RECEIVER, SENDER
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting

_STREAMS_APART_S = 0.001


class Flow(BaseModel):
    """One greedy TCP flow."""

    model_config = ConfigDict(frozen=True)

    source: str
    destination: str
    tcp: Literal["sack", "bsd", "scalable", "linux"] = "sack"
    """`sack` is Reno with SACK. `bsd` is Reno without it, and with a timeout of a second or more. Linux sets that
    for a whole host, so a host's flows are all `bsd` or none.
    `linux` is Linux's, or a simulator's nearest to it, with the congestion control of the trial's `setting`."""
    rtts_per_packet: int = 1
    """The round trips that the window takes to grow by one packet. Above 1 the flow is fractional."""
    max_window_packets: int
    paced: bool = False
    """It spreads its window over the round trip. Only the engine `virtual` does so."""

    @property
    def receiver_window_packets(self) -> int:
        """Scalable TCP caps its own congestion window, and goes on sending while it recovers, as its model does."""
        return self.max_window_packets * (4 if self.tcp == "scalable" else 1)


class Trial(BaseModel):
    """A network, the flows on it, and what to record.

    Stored outcomes are found by `name`, so a new field needs a default, and no field may move.
    """

    model_config = ConfigDict(frozen=True)

    engine: str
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
    """The most by which a sender's packet is delayed, against phase effects. The lab's hosts bring their own."""
    seed: int = 0
    setting: Setting | None = None
    """Set in a replay. Its flows are the streams of one transfer, and its outcome is made by `Outcome.of_transfer`."""
    trace_process: bool = False
    """The traced losses include those of a watched link's loss process. Only the engine `virtual` records them."""

    @classmethod
    def replay(
        cls, engine: str, network: Network, loss: LossProcess, setting: Setting, *, duration_s: float, seed: int
    ) -> Self:
        """A transfer over one link that plays `loss`."""
        # The link and the packet size go unchecked, since a simulator takes figures that are beyond a lab.
        link = Link.model_construct(
            nodes=(SENDER, RECEIVER),
            two_way=False,
            rate_bps=network.capacity_bps,
            delay_s=network.rtt_s / 2,
            queue_packets=network.queue_packets,
        )
        links = link.model_copy(update={"loss": loss}), link.model_copy(update={"nodes": (RECEIVER, SENDER)})
        topology = Topology(hosts=(Host(name=SENDER), Host(name=RECEIVER)), links=links, seed=seed)
        # Left open, the window is ample, yet bounds a simulator's work in slow start.
        window = max(4 * network.pipe_packets, 1000)
        if setting.window_bytes:
            window = max(setting.window_bytes // network.mss_bytes, 2)
        return cls(
            engine=engine,
            network=topology.model_copy(update={"mtu": network.packet_bytes}),
            flows=(Flow(source=SENDER, destination=RECEIVER, tcp="linux", max_window_packets=window),)
            * setting.streams,
            start_within_s=setting.streams * _STREAMS_APART_S,
            warm_up_s=0,
            measured_s=duration_s,
            seed=seed,
            setting=setting,
        )

    @property
    def bottleneck(self) -> Network:
        """The link of a replay."""
        link, mss_bytes = self.network.links[0], self.network.mtu - HEADER_BYTES
        return Network(
            capacity_bps=link.rate_bps or 0,
            rtt_s=2 * link.delay_s,
            queue_packets=link.queue_packets,
            mss_bytes=mss_bytes,
        )

    @property
    def loss(self) -> LossProcess | None:
        """The process that the lossy links play."""
        return next((link.loss for link in self.network.links if link.loss), None)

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
        if self.setting:
            return [stream * _STREAMS_APART_S for stream in range(len(self.flows))]
        return [float(x) for x in np.random.default_rng(self.seed).uniform(0, self.start_within_s, len(self.flows))]
