"""The trials of this study, and what is measured in them."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

from lossprint.collectors.lab.parts import Queue
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.models.simulation.outcome import Period
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput.fairness import jain_index
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Preset, Results, Study

FIFO, PER_SOURCE, PER_PAIR, TWO_LEVEL = "drop-tail", "per-source", "per-pair", "two-level"
NAMES = {FIFO: "FIFO", PER_SOURCE: "per-source", PER_PAIR: "per-pair", TWO_LEVEL: "two-level"}

BUFFER_PACKETS = 100
SMALL, LARGE = 10, 30
BSD_WINDOW_PACKETS = 11
EXIT_SLOWER = 4
CLOCK_SKEW = 0.01
UNEVEN = 4
"""The flows, or the destinations, of the greedier party where two compete. The other has one."""

Pair = tuple[int, int]


class Cell(NamedTuple):
    traffic: str
    queue: str = FIFO
    exit_queue: str | None = None
    """If set, the links from the ring to its hosts are slow, and queue in this way."""
    no_delay: bool = False


class Groups(NamedTuple):
    """Two groups of flows that enter one router by different ports."""

    first: int
    second: int
    bsd: bool = False


class Experiment(Study):
    """The trials, and the figures that are read from them."""

    title = "Fairness on a packet-switched ring"
    paper = "Kung and Wang, Behavior of Competing TCP Connections on a Packet-Switched Ring"
    papers_path = Network(capacity_bps=100e6, rtt_s=0.08)
    efforts: ClassVar[Mapping[Preset, Effort]] = {
        "tiny": Effort(2, 0.3, 0.4),
        "quick": Effort(4, 3, 9),
        "full": Effort(10, 30, 120),
    }

    @property
    def nodes(self) -> int:
        return 6 if self.setup.preset == "tiny" else 16

    @property
    def queues(self) -> list[str]:
        return [queue for queue in NAMES if queue != TWO_LEVEL or self.engine.linux]

    @property
    def has_bsd(self) -> bool:
        """A host's least timeout can be set only from Linux 6.11 on, and the lab's kernel may be older."""
        return not self.engine.real_time

    @property
    def traffic_bps(self) -> float:
        return self.nodes * self.path.capacity_bps

    @cached_property
    def pairs(self) -> dict[str, list[Pair]]:
        """The source and destination of each flow, for each pattern of traffic. The flows in question come first."""
        nodes, others = range(self.nodes), range(1, self.nodes)
        everyone = [(source, destination) for source in nodes for destination in nodes if source != destination]
        background = everyone if self.setup.preset == "full" else [(self.nodes - 1, 2)]
        return {
            "many-to-many": everyone,
            "one-to-many": [(0, destination) for destination in others],
            "many-to-one": [(source, 0) for source in others],
            "two-sources": [*((0, 2 + n) for n in range(UNEVEN)), (1, 2)],
            "one-exit": [*[(1, 0)] * UNEVEN, (self.nodes - 1, 0)],
            "two-destinations": [*[(0, 1)] * UNEVEN, (0, 2), *(p for p in background if p not in ((0, 1), (0, 2)))],
        }

    def plan(self) -> Mapping[Hashable, Trial]:
        cells = [Cell(traffic, q) for traffic in ("many-to-many", "one-to-many", "many-to-one") for q in self.queues]
        cells.append(Cell("many-to-many", no_delay=True))
        cells += [Cell("two-sources", queue) for queue in (PER_PAIR, PER_SOURCE)]
        cells += [Cell("one-exit", PER_SOURCE, queue) for queue in (FIFO, PER_SOURCE)]
        cells += [Cell("two-destinations", queue) for queue in (PER_SOURCE, TWO_LEVEL) if queue in self.queues]
        plan: dict[Hashable, Trial] = {cell: self._ring_trial(cell) for cell in cells}
        return plan | {groups: self._groups_trial(groups) for each in self.splits() for groups in each}

    def splits(self) -> list[list[Groups]]:
        """For each kind of TCP, the ways of splitting 40 flows."""
        firsts = {"tiny": (SMALL, LARGE), "quick": (SMALL, 20, LARGE), "full": range(5, 40, 5)}[self.setup.preset]
        return [[Groups(n, SMALL + LARGE - n, bsd) for n in firsts] for bsd in (False, True)[: 1 + self.has_bsd]]

    def _link(self, source: str, destination: str, queue: str = FIFO, **more: object) -> Link:
        usual = {"two_way": False, "rate_bps": self.path.capacity_bps, "queue_packets": BUFFER_PACKETS}
        return Link.model_validate({"nodes": (source, destination), "queue": Queue.of(queue)} | usual | more)

    def _ring_trial(self, cell: Cell) -> Trial:
        pairs, one_way = self.pairs[cell.traffic], cell.traffic in ("many-to-one", "two-sources")
        used = sorted({node for pair in pairs for node in pair})
        delay_s = 1e-6 if cell.no_delay else self.path.rtt_s / 16
        links = [
            self._link(f"r{n}", f"r{(n + 1) % self.nodes}", cell.queue, delay_s=delay_s, two_way=not one_way)
            for n in range(self.nodes)
        ]
        exit_bps = self.path.capacity_bps / (EXIT_SLOWER if cell.exit_queue else 1)
        for n in used:
            links.append(self._link(f"h{n}", f"r{n}", cell.queue, loss=self.loss))
            links.append(self._link(f"r{n}", f"h{n}", cell.exit_queue or cell.queue, rate_bps=exit_bps))
        network = Topology(
            hosts=tuple(Host(name=f"h{n}") for n in used),
            routers=tuple(f"r{n}" for n in range(self.nodes)),
            links=_with_own_clocks(links),
            mtu=self.path.packet_bytes,
        )
        flows = [Flow(source=f"h{a}", destination=f"h{b}", max_window_packets=self._cap) for a, b in pairs]
        ring = [f"{a}>{b}" for link in links[: self.nodes] for a, b in link.hops()]
        if cell == Cell("many-to-one"):
            entries = [f"h{n}>r{n}" for n in used]
            watched = ring + entries
            return self.trial(network, flows, watched=watched, trace_every_s=0.2, jitter_s=self._packet_s, stretch=5)
        # Many-to-many traffic costs ten times as much as any other, and its figures are means over many flows.
        stretch = {"many-to-many": 1 / 3, "one-to-many": 1 / 2}.get(cell.traffic, 1)
        slower = 1
        if self.setup.preset == "quick" and cell == Cell("many-to-many"):
            slower, stretch = 2, 1  # Drops are rarer than packets, and slow start's are uneven.
        elif self.setup.preset == "quick" and cell.traffic == "two-sources":
            slower, stretch = 10, 3  # A lone flow takes half a minute to grow to its half of the link.
        trial = self.trial(network, flows, watched=ring, jitter_s=self._packet_s, stretch=stretch)
        return trial.model_copy(update={"warm_up_s": slower * trial.warm_up_s})

    def _groups_trial(self, groups: Groups) -> Trial:
        delay_s = self.path.rtt_s / 16
        links = [self._link(host, "router", two_way=True, delay_s=delay_s) for host in ("first", "second")]
        links += [
            self._link("router", "sink", delay_s=delay_s, loss=self.loss),
            self._link("sink", "router", delay_s=delay_s),
        ]
        hosts = tuple(Host(name=name) for name in ("first", "second", "sink"))
        flows = [
            Flow(
                source=source,
                destination="sink",
                tcp="bsd" if groups.bsd else "sack",
                max_window_packets=BSD_WINDOW_PACKETS if groups.bsd else self._cap,
            )
            for source in ["first"] * groups.first + ["second"] * groups.second
        ]
        network = Topology(hosts=hosts, routers=("router",), links=_with_own_clocks(links), mtu=self.path.packet_bytes)
        return self.trial(network, flows, jitter_s=self._packet_s)

    @property
    def _cap(self) -> int:
        return round(self.path.bdp_packets) + 4 * BUFFER_PACKETS

    @property
    def _packet_s(self) -> float:
        return self.path.rtt_s / self.path.bdp_packets

    def choices(self) -> Mapping[str, str]:
        return {
            "Ring": f"{self.nodes} nodes, with a sixteenth of the path's round trip on each link and buffers of "
            f"{BUFFER_PACKETS} packets. Many-to-one traffic and the two sources use a one-way ring, round which ACKs "
            "go on. Each host has a link of its own to its node, at the ring's rate and with the ring's queueing."
            + (" Your model's loss acts on these links, towards the ring." if self.loss else ""),
            "Phase": f"Each link's rate is off by up to {CLOCK_SKEW:.0%}. With exactly equal rates, a full link keeps "
            "one phase to the next for ever, and that phase alone decides which input gets the buffer's last place."
            + ("" if self.engine.real_time else " Senders also jitter by up to one packet's time."),
            "Round robin": "The classes share one buffer, the longest loses a packet when it is full, and turns are "
            "counted in bytes. " + ("" if self.engine.linux else "In ns-2 the buffer is counted in bytes too."),
            "Senders": "The paper ran BSD's TCP and gives none of its settings. Here windows do not limit the flows. "
            + (self._describe_bsd() if self.has_bsd else ""),
            "Uneven demand": f"One party has {UNEVEN} flows or destinations, and the other has one. The exit link has "
            f"1/{EXIT_SLOWER} of the ring's rate. Behind one source's two destinations runs "
            + ("many-to-many traffic." if self.setup.preset == "full" else "one flow from another source."),
        }

    def _describe_bsd(self) -> str:
        stack = (
            "Linux's Reno with SACK, RACK, tail loss probes and F-RTO off. It keeps Linux's fine clock"
            if self.engine.linux
            else "Reno without SACK, on a 0.5 s clock"
        )
        return (
            f"The 1990s stack is {stack}. Its window is {BSD_WINDOW_PACKETS} packets and its least timeout 1 s; those "
            "were found by trying about ten settings in ns-2 against the paper's 9%."
        )

    def _totals(self, period: Period, cell: Cell, key: Callable[[Pair], Hashable]) -> list[float]:
        """Goodput, added up over the flows with the same key."""
        totals: Counter[Hashable] = Counter()
        for flow, pair in enumerate(self.pairs[cell.traffic]):
            totals[key(pair)] += round(period.goodput_bps([flow]))
        return list(totals.values())

    def jain(self, results: Results, cell: Cell, key: Callable[[Pair], Hashable], first: int | None = None) -> Measured:
        def index(period: Period) -> float:
            totals = self._totals(period, cell, key)[:first]
            return jain_index(rates=totals) if any(totals) else math.nan

        return results.measure(cell, index)

    def share(self, results: Results, cell: Hashable, some: Sequence[int], others: Sequence[int]) -> Measured:
        """The goodput of some flows, as a share of theirs and the others'."""
        return results.measure(
            cell, lambda period: period.goodput_bps(some) / (period.goodput_bps([*some, *others]) or math.nan)
        )

    def greedy_share(self, results: Results, cell: Cell) -> Measured:
        """The share of the party with several flows, against the one with a single flow."""
        return self.share(results, cell, range(UNEVEN), [UNEVEN])

    def first_share(self, results: Results, groups: Groups) -> Measured:
        """The first group's share of the goodput."""
        return self.share(results, groups, range(groups.first), range(groups.first, SMALL + LARGE))

    def by_distance(self, results: Results, cell: Cell) -> list[Measured]:
        """The mean goodput of the flows that cross 1, 2, ... links of the two-way ring."""
        hops = [min((a - b) % self.nodes, (b - a) % self.nodes) for a, b in self.pairs[cell.traffic]]
        groups = [[flow for flow, own in enumerate(hops) if own == n] for n in range(1, max(hops) + 1)]
        return [results.measure(cell, partial(Period.goodput_bps, flows=flows)) / len(flows) for flows in groups]

    def ring_use(self, results: Results, cell: Cell) -> Measured:
        """The mean utilisation of the ring's links."""
        rate_bps = self.path.capacity_bps
        return results.measure(cell, lambda p: sum(p.utilisation(link, rate_bps) for link in p.links) / len(p.links))


def _with_own_clocks(links: Sequence[Link]) -> tuple[Link, ...]:
    """Steps of the golden ratio keep any two links that follow each other well apart."""
    skews = [CLOCK_SKEW * (2 * (0.618 * number % 1) - 1) for number in range(len(links))]
    return tuple(
        link.model_copy(update={"rate_bps": round((link.rate_bps or 0) * (1 + skew), 0)})
        for link, skew in zip(links, skews, strict=True)
    )
