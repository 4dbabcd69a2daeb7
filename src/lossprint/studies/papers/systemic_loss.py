"""On a path that loses packets without congestion, are parallel streams effective, fair and efficient?"""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.scaling import scale_for_streams
from lossprint.models.loss.play import loss_rate
from lossprint.models.loss.process import Fixed, LossProcess, State
from lossprint.models.throughput.parallel import Scheme, increases
from lossprint.reports.study_charts import Chart, Series
from lossprint.studies.claims import Claim, judge
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Path, Preset, Results, Study, series
from lossprint.studies.trial import Engine, Flow, Trial

SCHEMES: tuple[Scheme, ...] = ("unmodified", "fractional", "combined")
BOTTLENECK = "B>T"
NODES = ("P", "S1", "S2", "S3", "S4", "S5")
MOST = 12

TABLE_1: dict[Scheme, tuple[float, ...]] = {
    "unmodified": (0.3258, 0.4904, 0.4749, 0.4843, 0.4515),
    "fractional": (0.1350, 0.1632, 0.2613, 0.2611, 0.1864),
    "combined": (0.1121, 0.0778, 0.1029, 0.0598, 0.0716),
}
"""The fall in the throughput of 1 to 5 cross flows, from 1 parallel stream to 12."""
NODE_SHARES: dict[Scheme, float] = {"unmodified": 0.14, "fractional": 0.16, "combined": 0.15}
"""Of the link, for each of six nodes that all go parallel."""

# The paper gives none of its loss model's parameters. These give its loss rate and its single stream's throughput.
_QUIET_S = {1.92: 0.1, 3.2: 0.2, 4.48: 0.4, 5.76: 0.2, 7.04: 0.1}
_BURST_S, _BURST_LOSS_PROBABILITY, _BURST_LOSSES_PER_S = 0.05, 0.0155, 34.0


class Cell(NamedTuple):
    scheme: Scheme
    streams: int
    cross: int = 0
    congestive: bool = False
    loss: Literal["bursty", "constant", "literal"] = "bursty"
    everyone: bool = False
    """All six nodes send as the parallel one does."""


class Design(NamedTuple):
    alone: Sequence[int]
    """Stream counts with no cross traffic."""
    competing: Sequence[int]
    crosses: Sequence[int]
    congestive_crosses: Sequence[int]
    everyone: Sequence[int]


class SystemicLoss(Study):
    title = "Parallel TCP under systemic loss"
    paper = "Hacker, Noble and Athey, The Effects of Systemic Packet Loss on Aggregate TCP Flows"
    papers_path = Path(100e6, 0.07)
    lab_path = Path(20e6, 0.07)
    efforts: ClassVar[Mapping[tuple[Engine, Preset], Effort]] = {
        ("ns2", "tiny"): Effort(1, 1, 2),
        ("ns2", "quick"): Effort(3, 30, 70),
        ("ns2", "full"): Effort(10, 50, 450),
        ("lab", "tiny"): Effort(1, 1, 1),
        ("lab", "quick"): Effort(1, 8, 30),
        ("lab", "full"): Effort(3, 20, 100),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((1, 6), (1, MOST), (1,), (1,), (MOST,))
        if self.setup.preset == "full":
            every = range(1, MOST + 1)
            return Design(every, every, range(1, 6), range(1, 6), every)
        if self.in_lab:
            return Design((1, 6), (1, 2, MOST), (1, 5), (5,), (4,))
        return Design((1, 3, 6, MOST), (1, 2, MOST), (1, 3, 5), (1, 5), (1, 4, MOST))

    @property
    def scale(self) -> float:
        """The paper's windows over ours. A user's path is never scaled."""
        return 1.0 if self.setup.model else self.papers_path.packets / self.path.packets

    @property
    def small_queue(self) -> int:
        own = self.setup.model.path.buffer_packets if self.setup.model else None
        return own or round(50 / self.scale)

    def plan(self) -> Mapping[Hashable, Trial]:
        design, cells = self.design, [Cell("unmodified", n, loss="constant") for n in (1, 6)]
        for scheme in SCHEMES:
            cells += [Cell(scheme, n, congestive=small) for n in design.alone for small in (False, True)]
            cells += [Cell(scheme, n, cross) for n in design.competing for cross in design.crosses]
            cells += [Cell(scheme, n, cross, True) for n in design.competing for cross in design.congestive_crosses]
            cells += [Cell(scheme, n, congestive=True, everyone=True) for n in design.everyone]
        if not self.setup.model:
            for scheme in SCHEMES[:2]:
                cells += [Cell(scheme, n, loss="literal") for n in (1, 6)]
                cells += [Cell(scheme, n, design.crosses[-1], loss="literal") for n in (1, MOST)]
        return {cell: self._trial(cell) for cell in cells}

    def _trial(self, cell: Cell) -> Trial:
        path = self.path
        j = 1 if cell.scheme != "combined" else 2 if cell.congestive else 10
        paces = [round(1 / growth) for growth in increases(cell.streams, cell.scheme, j)]
        senders = (
            dict.fromkeys(NODES, paces) if cell.everyone else {"P": paces, **{s: [1] for s in NODES[1:][: cell.cross]}}
        )
        cap = max(round(1.5 * path.packets), 20)
        flows = [
            Flow(source=node, destination="T", rtts_per_packet=pace, max_window_packets=cap)
            for node, own in senders.items()
            for pace in own
        ]
        queue = self.small_queue if cell.congestive else min(cap * len(flows), 1_000_000)

        def link(source: str, destination: str, **more: object) -> Link:
            return Link.model_validate({"nodes": (source, destination), "two_way": False} | more)

        links = [link(node, "B", rate_bps=path.rate_bps, queue_packets=queue) for node in senders]
        links += [link("B", node) for node in senders]
        loss = self._loss(cell, len(flows))
        links += [
            link("B", "T", rate_bps=path.rate_bps, queue_packets=queue, delay_s=path.rtt_s / 2, loss=loss),
            link("T", "B", delay_s=path.rtt_s / 2),
        ]
        hosts = tuple(Host(name=name) for name in (*senders, "T"))
        network = Topology(hosts=hosts, routers=("B",), links=tuple(links), mtu=path.mtu)
        return self.trial(network, flows, watched=[BOTTLENECK], jitter_s=path.rtt_s / path.packets)

    def _loss(self, cell: Cell, flows: int) -> LossProcess:
        if cell.loss == "literal":
            return scale_for_streams(self._papers_loss(strike_rate_per_s=_BURST_LOSSES_PER_S), flows)
        bursty = self.path.loss or self._papers_loss(loss_probability=min(_BURST_LOSS_PROBABILITY * self.scale, 1))
        if cell.loss == "bursty":
            return bursty
        measured = self.setup.model.path.packet_rate_per_s if self.setup.model else None
        return LossProcess.independent(loss_rate(bursty, measured or self.path.packets / self.path.rtt_s / 4))

    def _papers_loss(self, loss_probability: float = 0.0, strike_rate_per_s: float = 0.0) -> LossProcess:
        """Six states for each flow. A window that is k times smaller takes a k-th of the time to regrow."""
        burst = State(
            sojourn=Fixed(length=_BURST_S),
            next=(0, *_QUIET_S.values()),
            loss_probability=loss_probability,
            strike_rate_per_s=strike_rate_per_s,
        )
        quiet = [State(sojourn=Fixed(length=s / self.scale), next=(1, 0, 0, 0, 0, 0)) for s in _QUIET_S]
        return LossProcess(clock="time", scope="flow", states=(burst, *quiet), strike_expiry_s=self.path.rtt_s)

    def choices(self) -> Mapping[str, str]:
        choices = {
            "Queues": f"The congestive one holds {self.small_queue} packets, on each node's own link too. The large one "
            "never overflows. A window is at most 1.5 times the bandwidth-delay product. The paper gives no delays; "
            "all delay is on the bottleneck." + ("" if self.in_lab else " Senders jitter by up to one packet's time."),
            "Schemes": "As in the paper: n fractional streams grow by 1/n of a packet a round trip. In the combined "
            "scheme all but one grow by 1/(10n), or by 1/(2n) with the congestive queue.",
            "Constant loss": "Each packet is lost independently, at the bursty model's long-run rate.",
        }
        if self.setup.model:
            return choices
        scaled = (
            f" Quiet times and queues are divided by {self.scale:.0f}, and the chance multiplied, to suit the rate."
        )
        return choices | {
            "Bursty loss": "The paper gives no parameters. Here each flow has its own six-state model: quiet for "
            f"{', '.join(f'{s:g}' for s in _QUIET_S)} s with chances {', '.join(f'{p:g}' for p in _QUIET_S.values())}, "
            f"then {_BURST_S:g} s in which each packet is lost with chance {_BURST_LOSS_PROBABILITY}. The values were "
            "fitted to the paper's single stream, so that claim is no evidence. This reading was chosen from four "
            "because loss per packet is what the paper's equations assume, and only it gives fractional streams a gain."
            + (scaled if self.scale != 1 else ""),
            "Literal reading": "Closest to the paper's words: one model for the link, its quiet times divided by the "
            f"number of flows, and {_BURST_LOSSES_PER_S:g} losses a second in a burst, however fast flows send.",
        }

    def _own(self, results: Results, cell: Cell) -> Measured:
        """The parallel node's goodput, or each node's if all are parallel, as a share of the link."""
        flows, nodes = (slice(None), len(NODES)) if cell.everyone else (slice(cell.streams), 1)
        return results.measure(cell, lambda period: period.goodput_bps(flows) / nodes / self.path.rate_bps)

    def _cross(self, results: Results, cell: Cell) -> Measured:
        return results.measure(cell, lambda period: period.goodput_bps(slice(cell.streams, None)) / self.path.rate_bps)

    def _used(self, results: Results, cell: Cell) -> Measured:
        return results.measure(cell, lambda period: period.utilisation(BOTTLENECK, self.path.rate_bps))

    def _gain(self, results: Results, cell: Cell) -> Measured:
        return self._own(results, cell) / self._own(results, cell._replace(streams=1))

    def _taken(self, results: Results, cell: Cell) -> Measured:
        return 1 - self._cross(results, cell) / self._cross(results, cell._replace(streams=1))

    def _spared(self, results: Results, gentle: Scheme, cells: Sequence[Cell]) -> Measured:
        """The cross flows' throughput beside a gentler scheme, over that in these cells."""
        ratios = [self._cross(results, cell._replace(scheme=gentle)) / self._cross(results, cell) for cell in cells]
        return Measured.mean(ratios)

    def claims(self, results: Results) -> list[Claim]:
        claims = [*self._effectiveness_claims(results), *self._fairness_claims(results)]
        claims += [
            judge(
                f"everyone-{scheme}",
                f"When all six nodes send {scheme} streams, each gets about {share:.0%} of the link (Figure {figure})",
                f"A node's goodput with {self.design.everyone[-1]} streams each",
                self._own(results, Cell(scheme, self.design.everyone[-1], congestive=True, everyone=True)),
                low=share - 0.025,
                high=share + 0.025,
                style="percent",
            )
            for figure, (scheme, share) in enumerate(NODE_SHARES.items(), start=18)
        ]
        return claims if self.setup.model else claims + self._literal_claims(results)

    def _effectiveness_claims(self, results: Results) -> list[Claim]:
        most, one = self.design.alone[-1], self._own(results, Cell("unmodified", 1))
        return [
            judge(
                "one-stream",
                "Loss holds one stream to just over 25% of the link (section 1)",
                "Its goodput" + ("" if self.setup.model else ", to which the loss model was fitted"),
                one,
                low=0.18,
                high=0.35,
                style="percent",
            ),
            judge(
                "six-streams",
                "Six streams use over 80% (section 1)",
                "Utilisation",
                self._used(results, Cell("unmodified", 6)),
                low=0.8,
                style="percent",
            ),
            *(
                judge(
                    f"effective-{scheme}",
                    f"Throughput grows with the number of {scheme} streams (Figures 6 and 7)",
                    f"{most} streams over one, averaged over both queues",
                    Measured.mean(
                        [self._gain(results, Cell(scheme, most, congestive=small)) for small in (False, True)]
                    ),
                    low=1,
                )
                for scheme in SCHEMES[1:]
            ),
            judge(
                "fractional-bound",
                "At best, n fractional streams get √n times one stream (Figure 14)",
                "Six streams over one",
                self._gain(results, Cell("fractional", 6)),
                high=6**0.5,
            ),
            judge(
                "bursty-differs",
                "Constant loss gives other results than bursty loss (section 5.2.3)",
                "One stream under bursty loss, over one under constant loss",
                one / self._own(results, Cell("unmodified", 1, loss="constant")),
                low=1,
            ),
        ]

    def _fairness_claims(self, results: Results) -> list[Claim]:
        crosses, few = self.design.crosses, self.design.crosses[0]
        with_room = [
            self._cross(results, cell)
            for cell in (Cell(scheme, n, few) for scheme in SCHEMES for n in self.design.competing[1:])
            if self._used(results, cell).value < 0.9
        ]
        kept = Measured.mean(with_room) if with_room else Measured.of([])
        full = [Cell("unmodified", MOST, cross) for cross in crosses]
        congested = [Cell("unmodified", MOST, cross, True) for cross in self.design.congestive_crosses]
        table = {scheme: sum(TABLE_1[scheme][cross - 1] for cross in crosses) / len(crosses) for scheme in SCHEMES}
        return [
            judge(
                "fair-with-room",
                "Below 90% utilisation, parallel streams take nothing from a cross flow (section 6.2)",
                "Its loss of throughput, over the trials below 90%",
                1 - kept / self._cross(results, Cell("unmodified", 1, few)),
                high=0.15,
                style="percent",
            ),
            *(
                judge(
                    f"table-1-{scheme}",
                    f"Twelve {scheme} streams take {table[scheme]:.0%} from the cross flows (Table 1)",
                    f"Their loss of throughput, averaged over {', '.join(map(str, crosses))} cross flows",
                    Measured.mean([self._taken(results, cell._replace(scheme=scheme)) for cell in full]),
                    low=table[scheme] - 0.1,
                    high=table[scheme] + 0.1,
                    style="percent",
                )
                for scheme in SCHEMES
            ),
            judge(
                "fractional-is-fairer",
                "Fractional streams take less than unmodified ones (Table 1)",
                "The cross flows' throughput beside the first, over that beside the second",
                self._spared(results, "fractional", full),
                low=1,
            ),
            judge(
                "combined-is-fairest",
                "The combined scheme takes less still (Table 1)",
                "The same, for combined over fractional",
                self._spared(results, "combined", [cell._replace(scheme="fractional") for cell in full]),
                low=1,
            ),
            judge(
                "congestive-unfair",
                "With the congestive queue, unmodified streams take much from cross flows (Figure 9)",
                "Their loss of throughput",
                Measured.mean([self._taken(results, cell) for cell in congested]),
                low=0.2,
                style="percent",
            ),
            judge(
                "congestive-fractional",
                "Fractional streams take less there too (Figure 12)",
                "The cross flows' throughput beside them, over that beside unmodified streams",
                self._spared(results, "fractional", congested),
                low=1,
            ),
        ]

    def _literal_claims(self, results: Results) -> list[Claim]:
        return [
            judge(
                "literal-effective",
                "With the loss model read literally: fractional streams gain over one stream",
                "Six streams over one",
                self._gain(results, Cell("fractional", 6, loss="literal")),
                low=1,
            ),
            judge(
                "literal-fairer",
                "With the loss model read literally: they take less than unmodified streams",
                "The cross flows' throughput beside the first, over that beside the second",
                self._spared(
                    results, "fractional", [Cell("unmodified", MOST, self.design.crosses[-1], loss="literal")]
                ),
                low=1,
            ),
        ]

    def charts(self, results: Results) -> list[Chart]:
        return [*self._effectiveness_charts(results), *self._fairness_charts(results), self._efficiency_chart(results)]

    def _by_streams(self, results: Results, label: str, cell: Cell, counts: Sequence[int]) -> Series:
        figures = [self._own(results, cell._replace(streams=n)) for n in counts]
        return series(label, list(counts), figures, unit=1e6 / self.path.rate_bps)

    def _effectiveness_charts(self, results: Results) -> list[Chart]:
        alone, section = list(self.design.alone), "Effectiveness"
        one = self._own(results, Cell("unmodified", 1)).value * self.path.rate_bps / 1e6
        each = [self._own(results, Cell("fractional", n)) / n for n in alone]
        every = list(range(1, alone[-1] + 1))
        losses = [Cell("unmodified", 1), Cell("unmodified", 1, loss="constant")]
        losses += [] if self.setup.model else [Cell("unmodified", 1, loss="literal")]
        return [
            *(
                Chart(
                    section=section,
                    title=title,
                    caption="With no other traffic, each scheme's total should rise until the link is full.",
                    x_label="streams",
                    y_label="goodput, Mb/s",
                    series=[self._by_streams(results, s, Cell(s, 1, congestive=small), alone) for s in SCHEMES],
                )
                for small, title in ((False, "Large queue (Figure 6)"), (True, "Congestive queue (Figure 7)"))
            ),
            Chart(
                section=section,
                title="One fractional stream of n (Figure 14)",
                caption="The dashed line needs a fixed chance of loss per packet, and the dotted one loss by the clock.",
                x_label="streams, n",
                y_label="goodput of one stream, Mb/s",
                series=[
                    series("measured", alone, each, unit=1e6 / self.path.rate_bps),
                    Series("1/√n", every, [one / n**0.5 for n in every], "theory"),
                    Series("1/n", every, [one / n for n in every], "theory"),
                ],
            ),
            Chart(
                section=section,
                title="Bursty against constant loss",
                caption="TCP answers a burst with one cut, so at one loss rate it should do better under bursts.",
                x_label="unmodified streams",
                y_label="goodput, Mb/s",
                series=[self._by_streams(results, cell.loss, cell, (1, 6)) for cell in losses],
            ),
        ]

    def _fairness_charts(self, results: Results) -> list[Chart]:
        design, section = self.design, "Fairness"
        counts, crosses, to_mbps = list(design.competing), list(design.crosses), self.path.rate_bps / 1e6

        def stacked(cell: Cell) -> Chart:
            cells = [cell._replace(streams=n) for n in counts]
            queue = "congestive" if cell.congestive else "large"
            return Chart(
                section=f"Sharing the link, with the {queue} queue",
                title=f"{cell.scheme.capitalize()}, {cell.cross} cross flow{'s' * (cell.cross > 1)}",
                caption="Where the lower band narrows, the parallel streams take from the cross flows.",
                x_label="parallel streams",
                y_label="goodput, Mb/s",
                series=[
                    Series("cross flows", counts, [self._cross(results, c).value * to_mbps for c in cells], "stack"),
                    Series("parallel streams", counts, [self._own(results, c).value * to_mbps for c in cells], "stack"),
                ],
            )

        def taken_against_use(scheme: Scheme) -> Series:
            cells = [Cell(scheme, n, cross) for n in counts[1:] for cross in crosses]
            used = [100 * self._used(results, cell).value for cell in cells]
            return series(scheme, used, [self._taken(results, cell) for cell in cells], style="dots", unit=0.01)

        table = [
            series(scheme, crosses, [self._taken(results, Cell(scheme, MOST, cross)) for cross in crosses], unit=0.01)
            for scheme in SCHEMES
        ]
        papers = [Series(f"paper, {s}", [1, 2, 3, 4, 5], [100 * x for x in TABLE_1[s]], "theory") for s in SCHEMES]
        return [
            Chart(
                section=section,
                title="Taken by twelve streams (Table 1)",
                caption="What the cross flows lose, against what they get beside one stream.",
                x_label="cross flows",
                y_label="taken, %",
                series=table + papers,
                y_from=None,
            ),
            Chart(
                section=section,
                title="The threshold at 90% utilisation",
                caption="One point for each number of streams and of cross flows. The paper finds none taken below 90%.",
                x_label="utilisation, %",
                y_label="taken, %",
                series=[taken_against_use(scheme) for scheme in SCHEMES],
                y_from=None,
            ),
            *(
                stacked(Cell(scheme, 1, cross, small))
                for small, among in ((False, crosses), (True, design.congestive_crosses))
                for scheme in SCHEMES
                for cross in sorted({among[0], among[-1]})
            ),
        ]

    def _efficiency_chart(self, results: Results) -> Chart:
        counts, cells = self.design.everyone, [Cell(s, 1, congestive=True, everyone=True) for s in SCHEMES]
        even = Series("a sixth of the link", [1, counts[-1]], [self.path.rate_bps / 6e6] * 2, "theory")
        return Chart(
            section="Efficiency",
            title="All six nodes go parallel (Figures 18 to 20)",
            caption="With the congestive queue. A collapse would show as a fall to the right.",
            x_label="streams from each node",
            y_label="goodput of a node, Mb/s",
            series=[*(self._by_streams(results, cell.scheme, cell, counts) for cell in cells), even],
        )
