"""How do TCP flows share a packet-switched ring under four ways of queueing?"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from operator import itemgetter
from typing import ClassVar, NamedTuple

from lossprint.collectors.lab.parts import Queue
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.throughput.fairness import jain_index
from lossprint.reports.study_charts import Chart, Series
from lossprint.studies.claims import Claim, elsewhere, judge
from lossprint.studies.measured import Measured
from lossprint.studies.outcome import Period
from lossprint.studies.study import Effort, Path, Preset, Results, Study, series
from lossprint.studies.trial import Engine, Flow, Trial

FIFO, PER_SOURCE, PER_PAIR, TWO_LEVEL = "drop-tail", "per-source", "per-pair", "two-level"
NAMES = {FIFO: "FIFO", PER_SOURCE: "per-source", PER_PAIR: "per-pair", TWO_LEVEL: "two-level"}

BUFFER_PACKETS = 100
SMALL, LARGE = 10, 30
BSD_WINDOW_PACKETS = 11
EXIT_SLOWER = 4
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


class RingFairness(Study):
    title = "Fairness on a packet-switched ring"
    paper = "Kung and Wang, Behavior of Competing TCP Connections on a Packet-Switched Ring"
    papers_path = Path(100e6, 0.08)
    lab_path = Path(10e6, 0.08)
    max_lab_rate_bps = 20e6
    efforts: ClassVar[Mapping[tuple[Engine, Preset], Effort]] = {
        ("ns2", "tiny"): Effort(1, 0.4, 0.6),
        ("ns2", "quick"): Effort(1, 10, 25),
        ("ns2", "full"): Effort(10, 30, 120),
        ("lab", "tiny"): Effort(1, 1, 1),
        ("lab", "quick"): Effort(1, 15, 40),
        ("lab", "full"): Effort(3, 30, 150),
    }

    @property
    def nodes(self) -> int:
        return 6 if self.setup.preset == "tiny" else 16

    @property
    def queues(self) -> list[str]:
        return [queue for queue in NAMES if queue != TWO_LEVEL or self.in_lab]

    @property
    def traffic_bps(self) -> float:
        return 2 * self.path.rate_bps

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
        return plan | {groups: self._groups_trial(groups) for each in self._groups() for groups in each}

    def _groups(self) -> list[list[Groups]]:
        """For each kind of TCP, the ways of splitting 40 flows."""
        firsts = {"tiny": (SMALL,), "quick": (SMALL, 20, LARGE), "full": range(5, 40, 5)}[self.setup.preset]
        return [[Groups(n, SMALL + LARGE - n, bsd) for n in firsts] for bsd in (False, True)[: 2 - self.in_lab]]

    def _link(self, source: str, destination: str, queue: str = FIFO, **more: object) -> Link:
        usual = {"two_way": False, "rate_bps": self.path.rate_bps, "queue_packets": BUFFER_PACKETS}
        return Link.model_validate({"nodes": (source, destination), "queue": Queue.of(queue)} | usual | more)

    def _ring_trial(self, cell: Cell) -> Trial:
        pairs, one_way = self.pairs[cell.traffic], cell.traffic in ("many-to-one", "two-sources")
        used = sorted({node for pair in pairs for node in pair})
        delay_s = 1e-6 if cell.no_delay else self.path.rtt_s / 16
        links = [
            self._link(f"r{n}", f"r{(n + 1) % self.nodes}", cell.queue, delay_s=delay_s, two_way=not one_way)
            for n in range(self.nodes)
        ]
        exit_bps = self.path.rate_bps / (EXIT_SLOWER if cell.exit_queue else 1)
        for n in used:
            links.append(self._link(f"h{n}", f"r{n}", cell.queue, loss=self.path.loss))
            links.append(self._link(f"r{n}", f"h{n}", cell.exit_queue or cell.queue, rate_bps=exit_bps))
        network = Topology(
            hosts=tuple(Host(name=f"h{n}") for n in used),
            routers=tuple(f"r{n}" for n in range(self.nodes)),
            links=tuple(links),
            mtu=self.path.mtu,
        )
        flows = [Flow(source=f"h{a}", destination=f"h{b}", max_window_packets=self._cap) for a, b in pairs]
        ring = [f"{a}>{b}" for link in links[: self.nodes] for a, b in link.hops()]
        if cell == Cell("many-to-one"):
            entries = [f"h{n}>r{n}" for n in used]
            return self.trial(network, flows, watched=ring + entries, trace_every_s=0.2, jitter_s=self._packet_s)
        return self.trial(network, flows, watched=ring, jitter_s=self._packet_s)

    def _groups_trial(self, groups: Groups) -> Trial:
        delay_s = self.path.rtt_s / 16
        links = [self._link(host, "router", two_way=True, delay_s=delay_s) for host in ("first", "second")]
        links += [
            self._link("router", "sink", delay_s=delay_s, loss=self.path.loss),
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
        network = Topology(hosts=hosts, routers=("router",), links=tuple(links), mtu=self.path.mtu)
        return self.trial(network, flows, jitter_s=self._packet_s)

    @property
    def _cap(self) -> int:
        return round(self.path.packets) + 4 * BUFFER_PACKETS

    @property
    def _packet_s(self) -> float:
        return self.path.rtt_s / self.path.packets

    def choices(self) -> Mapping[str, str]:
        return {
            "Ring": f"{self.nodes} nodes, with a sixteenth of the path's round trip on each link and buffers of "
            f"{BUFFER_PACKETS} packets. Many-to-one traffic and the two sources use a one-way ring, round which ACKs "
            "go on. Each host has a link of its own to its node, at the ring's rate and with the ring's queueing."
            + (" Your model's loss acts on these links, towards the ring." if self.path.loss else ""),
            "Round robin": "The classes share one buffer, the longest loses a packet when it is full, and turns are "
            "counted in bytes. " + ("" if self.in_lab else "In ns-2 the buffer is counted in bytes too."),
            "Senders": "The paper ran BSD's TCP and gives none of its settings. Here windows do not limit the flows. "
            + (
                ""
                if self.in_lab
                else f"The 1990s stack is Reno without SACK, with a window of {BSD_WINDOW_PACKETS} packets, a 0.5 s "
                "clock and a 1 s timeout; it was found by trying about ten settings against the paper's 9%. Senders "
                "jitter by up to one packet's time, since the result depends on the phase of arrivals."
            ),
            "Uneven demand": f"One party has {UNEVEN} flows or destinations, and the other has one. The exit link has "
            f"1/{EXIT_SLOWER} of the ring's rate. Behind one source's two destinations runs "
            + ("many-to-many traffic." if self.setup.preset == "full" else "one flow from another source."),
        }

    def _totals(self, period: Period, cell: Cell, key: Callable[[Pair], Hashable]) -> list[float]:
        """Goodput, added up over the flows with the same key."""
        totals: Counter[Hashable] = Counter()
        for flow, pair in enumerate(self.pairs[cell.traffic]):
            totals[key(pair)] += round(period.goodput_bps([flow]))
        return list(totals.values())

    def _jain(
        self, results: Results, cell: Cell, key: Callable[[Pair], Hashable], first: int | None = None
    ) -> Measured:
        def index(period: Period) -> float:
            totals = self._totals(period, cell, key)[:first]
            return jain_index(rates=totals) if any(totals) else math.nan

        return results.measure(cell, index)

    def _ratio(self, results: Results, cell: Hashable, some: Sequence[int], others: Sequence[int]) -> Measured:
        """The goodput of some flows, as a share of theirs and the others'."""
        return results.measure(
            cell, lambda period: period.goodput_bps(some) / (period.goodput_bps([*some, *others]) or math.nan)
        )

    def _greedy_share(self, results: Results, cell: Cell) -> Measured:
        return self._ratio(results, cell, range(UNEVEN), [UNEVEN])

    def _first_share(self, results: Results, groups: Groups) -> Measured:
        return self._ratio(results, groups, range(groups.first), range(groups.first, SMALL + LARGE))

    def _by_distance(self, results: Results, cell: Cell) -> list[Measured]:
        """The mean goodput of the flows that cross 1, 2, ... links of the two-way ring."""
        hops = [min((a - b) % self.nodes, (b - a) % self.nodes) for a, b in self.pairs[cell.traffic]]
        groups = [[flow for flow, own in enumerate(hops) if own == n] for n in range(1, max(hops) + 1)]
        return [results.measure(cell, partial(Period.goodput_bps, flows=flows)) / len(flows) for flows in groups]

    def _ring_use(self, results: Results, cell: Cell) -> Measured:
        rate_bps = self.path.rate_bps
        return results.measure(cell, lambda p: sum(p.utilisation(link, rate_bps) for link in p.links) / len(p.links))

    def claims(self, results: Results) -> list[Claim]:
        return [*self._fifo_claims(results), *self._round_robin_claims(results)]

    def _fifo_claims(self, results: Results) -> list[Claim]:
        def small_large(name: str, senders: str, bsd: bool) -> Claim:
            paper = f"{SMALL} flows against {LARGE} get 9% of the link, not their 25% (Figure 8), with {senders}"
            if bsd and self.in_lab:
                return elsewhere(name, paper, "the lab runs this machine's TCP")
            share = self._first_share(results, Groups(SMALL, LARGE, bsd))
            return judge(name, paper, "Their share", share, high=0.17, style="percent")

        def short_over_long(cell: Cell) -> Measured:
            means = self._by_distance(results, cell)
            return means[-1] / means[0]

        third, sources = self.nodes // 3, range(self.nodes - 1)
        return [
            small_large("small-large", "today's TCP", bsd=False),
            small_large("small-large-bsd", "a 1990s stack", bsd=True),
            judge(
                "fifo-distance",
                "Under FIFO, a flow that crosses more nodes gets less, by up to ten times (Figure 6)",
                "The longest flows' goodput, over the shortest ones'",
                short_over_long(Cell("many-to-many")),
                high=0.2,
            ),
            judge(
                "fifo-no-delay",
                "That remains when the links have no delay (section 4.2)",
                "The same, with negligible delay",
                short_over_long(Cell("many-to-many", no_delay=True)),
                high=0.5,
            ),
            judge(
                "fifo-even-drops",
                "With many-to-many traffic, all nodes drop at about the same rate (section 4.2)",
                "Jain's index of the links' drop rates",
                results.measure(Cell("many-to-many"), _evenness_of_drops),
                low=0.9,
            ),
            judge(
                "fifo-last-to-join",
                "With many-to-one traffic, the flows that join last get least (Figures 7 and 9)",
                f"The share of the {third} sources nearest the destination, of theirs and the furthest {third}'s",
                self._ratio(results, Cell("many-to-one"), sources[-third:], sources[:third]),
                high=0.5,
                style="percent",
            ),
            judge(
                "high-utilisation",
                "Utilisation is high under every way of queueing (sections 4.2 to 4.5)",
                "The ring's mean utilisation with many-to-many traffic, under the worst way",
                min((self._ring_use(results, Cell("many-to-many", q)) for q in self.queues), key=lambda m: m.value),
                low=0.85,
                style="percent",
            ),
        ]

    def _round_robin_claims(self, results: Results) -> list[Claim]:
        def share(name: str, paper: str, cell: Cell, low: float, high: float) -> Claim:
            figure = self._greedy_share(results, cell)
            return judge(name, paper, "The greedier party's share", figure, low=low, high=high, style="percent")

        def fair(name: str, paper: str, cell: Cell, over: str) -> Claim:
            if cell.queue not in self.queues:
                return elsewhere(name, paper, "stock ns-2 has no two-level queue")
            key, first = (itemgetter(0), None) if over == "sources" else (tuple, 2)
            return judge(name, paper, f"Jain's index over {over}", self._jain(results, cell, key, first), low=0.98)

        return [
            fair("per-pair-fair", "Per-pair queueing is fair to pairs (4.3)", Cell("many-to-one", PER_PAIR), "sources"),
            share(
                "per-pair-four-to-one",
                "Under it, a source with four destinations gets four times as much as a source with one (Figure 10)",
                Cell("two-sources", PER_PAIR),
                0.75,
                0.85,
            ),
            fair(
                "per-source-fair",
                "Per-source queueing is fair to sources (section 4.4)",
                Cell("many-to-one", PER_SOURCE),
                "sources",
            ),
            fair(
                "per-source-uneven",
                "It is so even when one source has four destinations (section 4.4)",
                Cell("two-sources", PER_SOURCE),
                "sources",
            ),
            share(
                "exit-fifo",
                "A slow FIFO exit link undoes that, in favour of the source with more flows (Figure 11)",
                Cell("one-exit", PER_SOURCE, FIFO),
                0.6,
                1,
            ),
            fair(
                "exit-per-source",
                "Per-source queueing on the exit link restores it (Figure 11)",
                Cell("one-exit", PER_SOURCE, PER_SOURCE),
                "sources",
            ),
            share(
                "per-source-destinations",
                "Under per-source queueing, a source's destination with more flows gets more (Figure 12)",
                Cell("two-destinations", PER_SOURCE),
                0.6,
                1,
            ),
            fair(
                "two-level-sources",
                "Two-level queueing is fair to sources (section 4.5)",
                Cell("many-to-one", TWO_LEVEL),
                "sources",
            ),
            fair(
                "two-level-destinations",
                "It is also fair to one source's destinations, whatever their numbers of flows (Figure 13)",
                Cell("two-destinations", TWO_LEVEL),
                "its two destinations",
            ),
        ]

    def charts(self, results: Results) -> list[Chart]:
        return [*self._pattern_charts(results), *self._drop_charts(results), *self._uneven_charts(results)]

    def _pattern_charts(self, results: Results) -> list[Chart]:
        distances, joined = list(range(1, self.nodes // 2 + 1)), list(range(1, self.nodes))

        def by_distance(traffic: str, title: str, caption: str, *more: tuple[str, Cell]) -> Chart:
            cells = [*((NAMES[queue], Cell(traffic, queue)) for queue in self.queues), *more]
            return Chart(
                section="Traffic patterns",
                title=title,
                caption=caption,
                x_label="links crossed",
                y_label="goodput of a flow, Mb/s",
                series=[series(name, distances, self._by_distance(results, cell), unit=1e6) for name, cell in cells],
            )

        def by_source(queue: str) -> Series:
            cell = Cell("many-to-one", queue)
            figures = [results.measure(cell, partial(Period.goodput_bps, flows=[n - 1])) for n in joined]
            return series(NAMES[queue], joined, figures, style="bars", unit=1e6)

        return [
            by_distance(
                "many-to-many",
                "Many-to-many (Figure 6)",
                "Every link is a bottleneck. A flat line is fair to flows.",
                ("FIFO, no delay", Cell("many-to-many", no_delay=True)),
            ),
            by_distance(
                "one-to-many",
                "One-to-many (Figure 4)",
                "All flows have one source, so per-source queueing cannot tell them apart.",
            ),
            Chart(
                section="Traffic patterns",
                title="Many-to-one on a one-way ring (Figure 7)",
                caption="The last source is next to the destination, and must join all the others' traffic.",
                x_label="source, in the order in which the flows join",
                y_label="goodput, Mb/s",
                series=[by_source(queue) for queue in self.queues],
                wide=True,
            ),
        ]

    def _drop_charts(self, results: Results) -> list[Chart]:
        joined, packet_bytes = list(range(1, self.nodes)), self.path.mtu

        def by_link(label: str, cell: Cell) -> Series:
            links = [f"r{n}>r{(n + 1) % self.nodes}" for n in joined]
            rates = [results.measure(cell, partial(Period.drop_rate, link=link)) for link in links]
            return series(label, joined, rates, unit=0.01)

        def of_flow(period: Period, flow: int) -> float:
            lost = sum(hit == flow for _, hit in period.losses)
            return lost / (lost + period.delivered_bytes[flow] / packet_bytes or math.nan)

        by_flow = [results.measure(Cell("many-to-one"), partial(of_flow, flow=n - 1)) for n in joined]
        return [
            Chart(
                section="Drop rates under FIFO",
                title="Many-to-one (Figure 9)",
                caption="A flow that loses more than the link at which it joins is losing to the larger group there.",
                x_label="node",
                y_label="packets dropped, %",
                series=[by_link("link from it", Cell("many-to-one")), series("its flow", joined, by_flow, unit=0.01)],
            ),
            Chart(
                section="Drop rates under FIFO",
                title="Many-to-many",
                caption="The paper finds nearly the same rate at every node.",
                x_label="node",
                y_label="packets dropped, %",
                series=[by_link("clockwise link from it", Cell("many-to-many"))],
            ),
        ]

    def _uneven_charts(self, results: Results) -> list[Chart]:
        cells = {
            "two sources,\nper-pair": Cell("two-sources", PER_PAIR),
            "two sources,\nper-source": Cell("two-sources", PER_SOURCE),
            "exit link,\nFIFO": Cell("one-exit", PER_SOURCE, FIFO),
            "exit link,\nper-source": Cell("one-exit", PER_SOURCE, PER_SOURCE),
            "two destinations,\nper-source": Cell("two-destinations", PER_SOURCE),
            "two destinations,\ntwo-level": Cell("two-destinations", TWO_LEVEL),
        }
        shares = {name: self._greedy_share(results, cell) for name, cell in cells.items() if cell.queue in self.queues}
        groups = [
            series(
                "1990s stack" if splits[0].bsd else "today's TCP",
                [split.first for split in splits],
                [self._first_share(results, split) for split in splits],
                unit=0.01,
            )
            for splits in self._groups()
        ]
        return [
            Chart(
                section="Uneven demand",
                title="Four against one (Figures 10 to 13)",
                caption=f"One party has {UNEVEN} flows or destinations, and the other has one. 50% is fair to the two.",
                x_label="",
                y_label="the greedier party's share, %",
                x_names=list(shares),
                series=[
                    series("", list(range(len(shares))), list(shares.values()), style="bars", unit=0.01),
                    Series("even", [-0.5, len(shares) - 0.5], [50, 50], "theory"),
                ],
                wide=True,
            ),
            Chart(
                section="Uneven demand",
                title="Small-large unfairness (Figure 8)",
                caption="Forty flows enter a FIFO router by two ports. The paper finds an S: the larger group wins.",
                x_label="flows in the first group, of 40",
                y_label="its share, %",
                series=[*groups, Series("fair to flows", [0, 40], [0, 100], "theory")],
            ),
        ]


def _evenness_of_drops(period: Period) -> float:
    rates = [period.drop_rate(link) for link in period.links]
    return jain_index(rates=rates) if any(rates) else math.nan
