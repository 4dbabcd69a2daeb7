"""The commonest lab: one path from a sender to a receiver."""

import hashlib
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from lossprint.collectors.lab.parts import (
    Bursts,
    Description,
    Fraction,
    Periodic,
    Policer,
    Queue,
    Rate,
    Reordering,
    Seconds,
    explained,
)
from lossprint.collectors.lab.topology import (
    CongestionControl,
    Host,
    Link,
    Loss,
    Mtu,
    QueuePackets,
    Seed,
    Topology,
    Traffic,
)

SENDER = "sender"
RECEIVER = "receiver"

_MIN_QUEUE_PACKETS = 20
_RETURN_QUEUE_PACKETS = 1000
_OFFLOADS_ABOVE_BPS = 400e6


class CrossTraffic(Description):
    """Traffic that shares the forward queue, and that neither the sender nor the receiver can capture."""

    tcp_flows: Annotated[int, Field(ge=0, le=1000)] = 0
    """Greedy flows between two other hosts, with the path's own RTT."""
    congestion_control: CongestionControl = "reno"
    bursts: Bursts | None = None


class LabPath(Description):
    """A bottleneck between the hosts `sender` and `receiver`.

    Both directions have the rate, half of the RTT and the outages. ACK loss and ACK outages act on the way back, and
    everything else on the way forward. `Link` and `Host` describe each option.
    """

    rate_bps: Rate = 20e6
    rtt_s: Annotated[Seconds, Field(le=120)] = 0.04
    queue_packets: QueuePackets | None = None
    """By default one bandwidth-delay product, and at least 20 packets."""
    queue: Queue = Queue()
    loss: Loss = None
    mtu: Mtu = 1500
    ipv6: bool = False
    offloads: bool | None = None
    """By default only above 400 Mb/s, where one core can no longer run the hosts' TCP for every segment."""
    sack: bool = True
    timestamps: bool = True
    delayed_acks: bool = True
    congestion_control: CongestionControl = "reno"
    reordering: Reordering | None = None
    duplication: Fraction = 0.0
    ack_loss: Fraction = 0.0
    ack_outages: Periodic | None = None
    """Takes the place of `outages` on the way back."""
    stalls: Periodic | None = None
    outages: Periodic | None = None
    policer: Policer | None = None
    cross_traffic: CrossTraffic | None = None
    seed: Seed = 0

    if not TYPE_CHECKING:  # Type checkers keep the signature that the fields give.

        def __init__(self, **fields: Any) -> None:
            with explained():
                super().__init__(**fields)

    @property
    def id(self) -> str:
        """The same for paths that differ only in their seed, or in what a run may choose."""
        described = self.model_dump_json(exclude={"seed", "ipv6", "congestion_control"}, exclude_defaults=True)
        return hashlib.sha256(described.encode()).hexdigest()[:16]

    @property
    def buffer_packets(self) -> int:
        """The size of the forward queue, whether it was given or not."""
        product = round(self.rate_bps * self.rtt_s / (8 * self.mtu))
        return self.queue_packets or min(max(product, _MIN_QUEUE_PACKETS), 1_000_000)

    def topology(self) -> Topology:
        """The path as a graph. Its first link is the forward bottleneck."""
        cross = self.cross_traffic or CrossTraffic()
        names, routers, access, traffic = [SENDER, RECEIVER], [], [], []
        if cross.tcp_flows:
            near, far = "cross-sender", "cross-receiver"
            names += [near, far]
            routers = ["left", "right"]
            access = [Link(nodes=(SENDER, "left", near)), Link(nodes=(RECEIVER, "right", far))]
            flows, control = cross.tcp_flows, cross.congestion_control
            traffic = [Traffic(source=near, destination=far, flows=flows, congestion_control=control)]
        left, right = routers or names
        forward = Link(
            nodes=(left, right),
            two_way=False,
            rate_bps=self.rate_bps,
            delay_s=self.rtt_s / 2,
            queue_packets=self.buffer_packets,
            queue=self.queue,
            loss=self.loss,
            duplication=self.duplication,
            reordering=self.reordering,
            stalls=self.stalls,
            outages=self.outages,
            policer=self.policer,
            bursts=cross.bursts,
        )
        back = Link(
            nodes=(right, left),
            two_way=False,
            rate_bps=self.rate_bps,
            delay_s=self.rtt_s / 2,
            queue_packets=max(self.buffer_packets, _RETURN_QUEUE_PACKETS),
            ack_loss=self.ack_loss,
            outages=self.ack_outages or self.outages,
        )
        options = self.model_dump(include={"sack", "timestamps", "delayed_acks", "congestion_control"})
        options["offloads"] = self.rate_bps > _OFFLOADS_ABOVE_BPS if self.offloads is None else self.offloads
        return Topology(
            hosts=tuple(Host(name=name, **options) for name in names),
            routers=tuple(routers),
            links=(forward, back, *access),
            traffic=tuple(traffic),
            mtu=self.mtu,
            ipv6=self.ipv6,
            seed=self.seed,
        )
