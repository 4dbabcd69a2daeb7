"""What a guest is to run, and the plan that tells it so."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from lossprint.base.errors import LossprintError
from lossprint.base.names import one_of
from lossprint.base.programs import require_program
from lossprint.collectors.lab.congestion.schemes import Scheme, parse
from lossprint.collectors.lab.spec import BUFFER_BYTES, spec_of
from lossprint.collectors.lab.topology import Topology

FIRST_PORT = 5201
FIRST_CLIENT_PORTS = range(10_000, 30_000)
"""They lie above every server's port, and below those that the kernel hands out."""
STAGGER_S = 0.005
"""Between the flows of one entry of a topology's traffic."""

CONGESTION_CONTROLS = (
    *("reno", "cubic", "bbr", "bic", "cdg", "dctcp", "highspeed", "htcp", "hybla"),
    *("illinois", "lp", "nv", "vegas", "veno", "westwood", "yeah"),
)
"""The kernel's own. `scalable` is the paper's, as it is in the lab."""

_FIRST_STAGE = 256
_MOST_BUFFER_BYTES = 2**31 - 2**20
"""Linux counts a buffer in an `int`. TCP's largest window is half of this."""
_MOST_MEMORY_BYTES = 16 << 30
_SYSCTLS = {"net.ipv4.tcp_notsent_lowat": 1 << 20}
"""Enough unsent data to stay greedy, without filling megabytes of buffer for each of many flows."""


@dataclass(frozen=True)
class Pace:
    """A program that moves so much at a time, and no more often than this."""

    size_bytes: int
    every_s: float


@dataclass(frozen=True)
class Downloads:
    """The destination asks for so much, waits for all of it, pauses, and asks again."""

    size_bytes: int
    pause_s: float
    keep_alive: bool = True


@dataclass(frozen=True, kw_only=True)
class Stream:
    """A sender and a receiver. By default both are as quick as TCP lets them be."""

    source: str
    destination: str
    congestion_control: str | Scheme = "reno"
    start_s: float = 0.0
    rate_cap_bps: float | None = None
    send_buffer_bytes: int | None = None
    receive_buffer_bytes: int | None = None
    """Linux doubles both, and stops tuning them."""
    window_bytes: int | None = None
    """The most that the receiver advertises."""
    writing: Pace | None = None
    reading: Pace | None = None
    downloads: Downloads | None = None


@dataclass(frozen=True)
class Stage:
    """A device, for the kernel's own queue disciplines, that these hosts' packets pass on their way to the links."""

    name: str
    hosts: tuple[str, ...]
    cause: str
    """What the log calls its drops."""


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """A topology, with streams beside its own traffic."""

    topology: Topology
    streams: tuple[Stream, ...] = ()
    duration_s: float
    readings_s: tuple[float, ...] = ()
    """When to read the counters, besides at the end."""
    captured: tuple[str, ...] = ()
    """The hosts to capture on."""
    stages: tuple[Stage, ...] = ()
    script: str = ""
    """Shell commands that set the stages up."""
    jitter_s: float = 5e-5
    """The most by which a host's packet leaves late."""

    @property
    def all_streams(self) -> list[Stream]:
        """The topology's own come last."""
        return [*self.streams] + [
            Stream(
                source=entry.source,
                destination=entry.destination,
                congestion_control=control_named(entry.congestion_control, streams=entry.flows),
                start_s=entry.start_s + number * STAGGER_S,
                window_bytes=entry.window_bytes,
            )
            for entry in self.topology.traffic
            for number in range(entry.flows)
        ]

    @property
    def times_s(self) -> list[float]:
        """Of every reading."""
        return [*sorted(time_s for time_s in self.readings_s if time_s < self.duration_s), self.duration_s]

    @property
    def product_bytes(self) -> int:
        """At least the bandwidth-delay product of any one route."""
        links = self.topology.links
        delay_s = sum(link.delay_s for link in links for _ in link.hops())
        return round(max(link.rate_bps or 0 for link in links) * delay_s / 8)

    @property
    def pipe_bytes(self) -> int:
        """At least what can be in flight on any one route."""
        return self.product_bytes + max(link.queue_packets for link in self.topology.links) * self.topology.mtu

    @property
    def memory_bytes(self) -> int:
        """For the kernel, each stream's threads and unsent data, and both ends' copies of what is in flight."""
        return min((128 << 20) + len(self.all_streams) * (2 << 20) + 12 * self.pipe_bytes, _MOST_MEMORY_BYTES)


def control_named(name: str, *, streams: int = 1) -> str | Scheme:
    """A congestion control that the guest has."""
    if scheme := parse(name.lower(), streams=streams):
        return scheme
    try:
        return one_of("congestion control", name, CONGESTION_CONTROLS)
    except LossprintError as error:
        raise LossprintError(f"{error} The papers' are fractional, combined, multtcp and scalable.") from None


def script_plan(script: str) -> dict[str, Any]:
    """For a guest that only runs shell commands, in its folder."""
    empty: dict[str, Any] = {key: [] for key in ("controls", "hosts", "flows", "readings_s", "stages")}
    return empty | {"scripts": [script], "ip": ""}


def plan_of(scenario: Scenario, *, epoch_s: int, first_client_port: int = FIRST_CLIENT_PORTS[0]) -> dict[str, Any]:
    """What the guest's program and its link both read."""
    # So that the path limits a flow and the host does not, on paths beyond a lab in real time too.
    buffer_bytes = min(max(4 * scenario.product_bytes, BUFFER_BYTES), _MOST_BUFFER_BYTES)
    spec, streams = spec_of(scenario.topology, buffer_bytes=buffer_bytes), scenario.all_streams
    ip = require_program("ip", purpose="build a lab")
    controls = dict.fromkeys(stream.congestion_control for stream in streams)
    ours = {each: f"ours{number}" for number, each in enumerate(controls) if isinstance(each, Scheme)}
    devices = [
        f"{ip} link add name {stage.name} address {_mac(port)} mtu {spec['mtu']} txqueuelen 1000 up type lossprint"
        for port, stage in enumerate(scenario.stages, start=_FIRST_STAGE)
    ]
    return {
        "network": spec,
        "epoch_s": epoch_s,
        "jitter_s": scenario.jitter_s,
        "readings_s": scenario.times_s,
        "captures": {host: f"{host}.pcap" for host in scenario.captured},
        "stages": [dataclasses.asdict(stage) for stage in scenario.stages],
        "controls": [" ".join(map(str, [name, *scheme.fields])) for scheme, name in ours.items()],
        "scripts": ["\n".join([*devices, scenario.script])] if devices or scenario.script else [],
        "ip": ip,
        "hosts": [_host(host, spec) for host in spec["hosts"]],
        "flows": [
            _flow(scenario.topology, stream, number, first_client_port, ours) for number, stream in enumerate(streams)
        ],
    }


def _mac(port: int) -> str:
    return bytes([2, 0, 0, 0, *port.to_bytes(2)]).hex(":")


def _host(host: dict[str, Any], spec: dict[str, Any]) -> dict[str, Any]:
    segments = "" if host["offloads"] else f"gso_max_segs {spec['burst_packets']}"
    device = f"link add name eth0 address {_mac(host['mac'][-1])} mtu {spec['mtu']} {segments} up type lossprint"
    return {
        "name": host["name"],
        "sysctls": {name: str(value) for name, value in (_SYSCTLS | host["sysctls"]).items()},
        "commands": [device, *host["addressing"], *host["routing"]],
    }


def _flow(
    topology: Topology, stream: Stream, number: int, first_client_port: int, ours: dict[Scheme, str]
) -> dict[str, Any]:
    names, control = [host.name for host in topology.hosts], stream.congestion_control
    return dataclasses.asdict(stream) | {
        "source": names.index(stream.source),
        "destination": names.index(stream.destination),
        "address": topology.address(stream.source if stream.downloads else stream.destination, ipv6=topology.ipv6),
        "port": FIRST_PORT + number,
        "client_port": 0 if stream.downloads else first_client_port + number,
        "congestion_control": ours[control] if isinstance(control, Scheme) else control,
    }
