"""A lab as a graph of hosts, routers and links."""

import ipaddress
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from lossprint.base import units
from lossprint.base.errors import LossprintError
from lossprint.base.yaml_file import KeyedError, load_yaml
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
    Size,
)
from lossprint.schema.process import LossProcess
from lossprint.schema.run import LabLink

MAX_HOSTS = 250
MAX_ROUTERS = 250
MAX_FLOWS = 2000
MIN_MTU, MAX_MTU = 576, 9000

# These ranges are set aside for benchmarks (RFC 2544, RFC 5180), so a command run outside the lab reaches nobody.
NETWORK = ipaddress.IPv4Network("198.18.0.0/24")
NETWORK6 = ipaddress.IPv6Network("2001:2::/64")
ROUTERS = ipaddress.IPv4Network("198.19.0.0/24")
ROUTERS6 = ipaddress.IPv6Network("2001:2::1:0/112")


def _matching(pattern: str, rule: str) -> BeforeValidator:
    def check(value: Any) -> Any:
        text = str(value) if type(value) is int else value  # YAML reads a host called 7 as a number
        if isinstance(text, str) and not re.fullmatch(pattern, text):
            raise ValueError(rule)
        return text

    return BeforeValidator(check)


Name = Annotated[
    str,
    _matching(
        r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}",
        "a name starts with a letter or digit, may also hold `_`, `.` and `-`, and has at most 63 characters",
    ),
]
CongestionControl = Annotated[
    str, _matching(r"[A-Za-z0-9_]{1,15}(:[0-9.]{1,20})?", "a congestion control is named like cubic or multtcp:4")
]
Sysctl = Annotated[str, _matching(r"net(\.[a-z0-9_]+)+", "a host's settings are named like net.ipv4.tcp_ecn")]
Mtu = Annotated[int, Field(ge=MIN_MTU, le=MAX_MTU)]
QueuePackets = Annotated[int, Field(ge=1, le=1_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**64)]


def _read_loss(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str) and value.lower().endswith(".json") and info.context:
        try:
            return info.context["read_model"](value)
        except LossprintError as error:
            raise ValueError(str(error)) from error
    if isinstance(value, str | int | float):
        return LossProcess.independent(units.fraction(value))
    return value


Loss = Annotated[LossProcess | None, BeforeValidator(_read_loss)]


class Host(Description):
    """A network namespace with one interface, `eth0`. Wherever a host is expected, its name alone will do."""

    name: Name
    congestion_control: CongestionControl = "reno"
    """For programs that name none. It does not follow the machine's default, so a lab is the same everywhere."""
    offloads: bool = False
    """With TSO and GRO on, a capture here shows super-segments. The link still sees and drops wire segments."""
    sack: bool = True
    timestamps: bool = True
    delayed_acks: bool = True
    sysctls: dict[Sysctl, str | int] = Field(default_factory=dict)
    disk_bytes: Size | None = None
    """If set, the host has its own name, `/tmp` of this size and `/run`. Otherwise it sees the machine's files."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class Link(Description):
    """Equal links from each of `nodes` to the next, and back again if `two_way`.

    A packet meets outages, ACK loss, the policer, the loss process and the queue in that order. It is then sent at
    the link's rate, and delayed.
    """

    nodes: Annotated[tuple[Name, ...], Field(min_length=2)]
    two_way: bool = True
    rate_bps: Rate | None = None
    """Counts whole IP packets. Without a rate, nothing queues."""
    delay_s: Annotated[Seconds, Field(le=60)] = 0.0
    queue_packets: QueuePackets = 100
    """How many packets can wait, besides the one being sent."""
    queue: Queue = Queue()
    loss: Loss = None
    """Acts on TCP segments with a payload, UDP and ICMP."""
    ack_loss: Fraction = 0.0
    duplication: Fraction = 0.0
    reordering: Reordering | None = None
    stalls: Periodic | None = None
    """While it stalls, the link holds on to packets that are due, and loses none."""
    outages: Periodic | None = None
    policer: Policer | None = None
    bursts: Bursts | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.rate_bps is None and (self.bursts or self.queue != Queue()):
            raise ValueError("nothing queues on a link without a `rate`. Give it one")
        return self

    def hops(self) -> Iterator[tuple[str, str]]:
        """The two ends of each one-way link."""
        for source, destination in pairwise(self.nodes):
            yield source, destination
            if self.two_way:
                yield destination, source


class Replies(Description):
    """How a router answers traceroute and mtr. It forwards all the same."""

    per_s: float | None = Field(default=None, gt=0, le=1e6, validation_alias="per_s")
    """At most this many a second, after a burst of six."""
    loss: Fraction = 0.0
    """The share that it leaves out. With 1 it never answers."""


class Traffic(Description):
    """Greedy TCP flows that the lab itself keeps running. `Lab.report` says how much each delivered."""

    source: Name
    destination: Name
    flows: Annotated[int, Field(ge=1, le=MAX_FLOWS)] = 1
    congestion_control: CongestionControl = "reno"
    start_s: Seconds = 0.0
    window_bytes: Annotated[Size, Field(le=2**30)] | None = None
    """The most that each flow's receiver advertises."""


class Topology(Description):
    """Hosts run programs, and routers only forward. Packets take the fewest links, and may pass through hosts."""

    format_version: Literal[1] = 1
    hosts: Annotated[tuple[Host, ...], Field(min_length=2, max_length=MAX_HOSTS)]
    routers: Annotated[tuple[Name, ...], Field(max_length=MAX_ROUTERS)] = ()
    replies: dict[Name, Replies] = Field(default_factory=dict)
    """By router. Any other answers every probe."""
    links: Annotated[tuple[Link, ...], Field(min_length=1)]
    traffic: tuple[Traffic, ...] = ()
    mtu: Mtu = 1500
    ipv6: bool = False
    """Gives each host an IPv6 address beside its IPv4 one."""
    seed: Seed = 0

    @classmethod
    def load(cls, path: Path, *, read_model: Callable[[Path], LossProcess]) -> Self:
        """Read a topology file. `read_model` opens the model files that its links name."""
        context = {"read_model": lambda name: read_model(path.parent / name)}
        return load_yaml(path, cls, what="a topology file", context=context)

    def address(self, host: str, *, ipv6: bool = False) -> str:
        """Hosts are numbered from 1, in order."""
        names = [host.name for host in self.hosts]
        if host not in names:
            raise LossprintError(f"The lab has no host {host!r}. Its hosts are {', '.join(names)}.")
        if ipv6 and not self.ipv6:
            raise LossprintError("This lab has no IPv6 addresses. Make it with `ipv6` on.")
        return str((NETWORK6 if ipv6 else NETWORK)[names.index(host) + 1])

    def route(self, source: str, destination: str) -> list[Link]:
        """The link of each hop on a shortest route."""
        routes: dict[str, list[Link]] = {source: []}
        for node in (found := [source]):
            for link in self.links:
                for far in (far for near, far in link.hops() if near == node and far not in routes):
                    routes[far] = [*routes[node], link]
                    found.append(far)
        return routes[destination]

    def settings_between(self, source: str, destination: str) -> tuple[LabLink, ...]:
        """What a run's record keeps of each link on a route."""
        others = [entry for entry in self.traffic if (entry.source, entry.destination) != (source, destination)]
        crossed = [(entry.flows, self.route(entry.source, entry.destination)) for entry in others]
        kept = []
        for link in self.route(source, destination):
            settings = link.model_dump(mode="json", exclude_defaults=True, exclude={"nodes", "two_way", "loss"})
            if link.rate_bps:
                settings["queue_packets"] = link.queue_packets
            if link.loss:  # A replayed trace may be megabytes long.
                settings["loss"] = "replay" if link.loss.script else link.loss.model_dump(mode="json")
            if link.rate_bps and (flows := sum(flows for flows, route in crossed if link in route)):
                settings["other_flows"] = flows
            kept.append(settings)
        return tuple(kept)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ipv6 and self.mtu < 1280:
            raise KeyedError(("mtu",), "IPv6 needs an MTU of at least 1280")
        if unknown := self.replies.keys() - set(self.routers):
            raise KeyedError(("replies", min(unknown)), f"{min(unknown)!r} is not among the `routers`")
        onward = self._graph()
        hosts = {host.name for host in self.hosts}
        reach = {host: _reachable(host, onward) & hosts for host in hosts}
        self._check_routes(reach)
        self._check_traffic(reach)
        return self

    def _graph(self) -> dict[str, set[str]]:
        onward: dict[str, set[str]] = {}
        for key, names in (("hosts", [host.name for host in self.hosts]), ("routers", self.routers)):
            for number, name in enumerate(names):
                if name in onward:
                    raise KeyedError((key, number), f"the name {name!r} is used twice")
                onward[name] = set()
        for number, link in enumerate(self.links):
            where = ("links", number, "nodes")
            for source, destination in link.hops():
                if unknown := {source, destination} - onward.keys():
                    raise KeyedError(where, f"{min(unknown)!r} is not among the `hosts` or `routers`")
                if source == destination:
                    raise KeyedError(where, f"a link cannot lead from {source!r} to itself")
                if destination in onward[source]:
                    raise KeyedError(
                        where,
                        f"there is already a link from {source!r} to {destination!r}. "
                        "To describe each direction apart, set `two_way: false` on both",
                    )
                onward[source].add(destination)
        return onward

    def _check_routes(self, reach: dict[str, set[str]]) -> None:
        for number, name in enumerate(host.name for host in self.hosts):
            senders = {other for other, reached in reach.items() if name in reached}
            if unanswered := senders - reach[name]:
                raise KeyedError(
                    ("hosts", number),
                    f"no links lead from {name!r} back to {min(unanswered)!r}, so it cannot send ACKs",
                )
            if len(reach[name]) == 1:
                raise KeyedError(("hosts", number), f"no links join {name!r} to another host")

    def _check_traffic(self, reach: dict[str, set[str]]) -> None:
        for number, traffic in enumerate(self.traffic):
            for key, name in (("source", traffic.source), ("destination", traffic.destination)):
                if name not in reach:
                    raise KeyedError(("traffic", number, key), f"{name!r} is not among the `hosts`")
            if traffic.destination not in reach[traffic.source] - {traffic.source}:
                raise KeyedError(
                    ("traffic", number), f"no links lead from {traffic.source!r} to {traffic.destination!r}"
                )
        if sum(traffic.flows for traffic in self.traffic) > MAX_FLOWS:
            raise KeyedError(("traffic",), f"a lab runs at most {MAX_FLOWS} flows of its own")


def _reachable(start: str, onward: dict[str, set[str]]) -> set[str]:
    found = frontier = {start}
    while frontier := set[str]().union(*(onward[node] for node in frontier)) - found:
        found = found | frontier
    return found
