"""How much of a link do N identical TCP flows use, and does it matter which of them a full queue hits?"""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.synchronization import EVENT_RTTS, clumped, flows_hit
from lossprint.collectors.lab.parts import Queue
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.throughput.fluid import Policy, fluid_moments
from lossprint.models.throughput.sockets import utilisation
from lossprint.reports.study_charts import Chart, Series
from lossprint.studies.claims import Claim, judge, worst
from lossprint.studies.measured import Measured
from lossprint.studies.outcome import Period
from lossprint.studies.study import Effort, Path, Preset, Results, Study, series
from lossprint.studies.trial import Engine, Flow, Trial

BOTTLENECK = "router>sink"
THRESHOLD_PACKETS = 3
HOLD_RTTS = 2
SMALL_BUFFER = 20

PLOTTED = ("rate-independent", "largest-rate")
"""The policies of the paper's Figure 11."""
THEOREM_2: dict[str, Policy] = {
    "largest-rate": "largest_rate",
    "rate-proportional": "rate_proportional",
    "rate-independent": "rate_independent",
    "beatdown": "beatdown",
}


class Cell(NamedTuple):
    queue: str
    """`drop-tail`, `red`, or a policy of the threshold dropper."""
    streams: int
    buffer_packets: int | None = None
    bias: float | None = None
    """Example 1's σ: the chance that the flow to be cut is one of the first two."""


class Design(NamedTuple):
    streams: Sequence[int]
    small_buffers: Sequence[int]
    policies: Sequence[str]
    """Those that run for every number of streams."""
    biases: Sequence[float]


_EVERY_POLICY = (*THEOREM_2, "arriving")


class ParallelSockets(Study):
    title = "Parallel TCP sockets on a full link"
    paper = "Altman, Barman, Tuffin and Vojnović, Parallel TCP Sockets: Simple Model, Throughput and Validation"
    papers_path = lab_path = Path(10e6, 0.12, mtu=1040)
    efforts: ClassVar[Mapping[tuple[Engine, Preset], Effort]] = {
        ("ns2", "tiny"): Effort(1, 10, 30),
        ("ns2", "quick"): Effort(3, 50, 200),
        ("ns2", "full"): Effort(5, 1000, 1000),
        ("lab", "tiny"): Effort(1, 1, 2),
        ("lab", "quick"): Effort(1, 15, 60),
        ("lab", "full"): Effort(3, 60, 240),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((2,), (SMALL_BUFFER,), PLOTTED, (1 / 8,))
        if self.setup.preset == "full":
            return Design(range(1, 11), (5, 10, 15, SMALL_BUFFER, 50), _EVERY_POLICY, [n / 8 for n in range(1, 8)])
        if self.in_lab:
            return Design((1, 2, 3, 5, 10), (SMALL_BUFFER,), PLOTTED, (1 / 8, 1 / 2))
        return Design((1, 2, 3, 5, 10), (5, SMALL_BUFFER, 50), _EVERY_POLICY, (1 / 8, 1 / 2, 7 / 8))

    @property
    def large_buffer(self) -> int:
        return max(round(self.path.packets), 100)

    @property
    def buffers(self) -> list[int]:
        return [*self.design.small_buffers, self.large_buffer]

    @property
    def most(self) -> int:
        return max(self.design.streams)

    def plan(self) -> Mapping[Hashable, Trial]:
        streams = self.design.streams
        cells = [Cell(queue, n, size) for queue in ("drop-tail", "red") for size in self.buffers for n in streams]
        cells += [Cell(policy, n) for policy in self.design.policies for n in streams]
        cells += [Cell(policy, 2) for policy in THEOREM_2]
        cells += [Cell("rate-independent", 4, bias=bias) for bias in self.design.biases]
        return {cell: self._trial(cell) for cell in cells}

    def _trial(self, cell: Cell) -> Trial:
        path, senders = self.path, [f"s{number}" for number in range(cell.streams)]
        half_s = path.rtt_s / 2
        links = [Link(nodes=(sender, "router"), queue_packets=100_000) for sender in senders]
        links += [
            Link(
                nodes=("router", "sink"),
                two_way=False,
                rate_bps=path.rate_bps,
                delay_s=half_s,
                queue=self._queue(cell),
                queue_packets=cell.buffer_packets or 100_000,
                loss=path.loss,
            ),
            Link(nodes=("sink", "router"), two_way=False, delay_s=half_s),
        ]
        hosts = tuple(Host(name=name) for name in (*senders, "sink"))
        cap = max(20_000, 4 * self.large_buffer)
        return self.trial(
            Topology(hosts=hosts, routers=("router",), links=tuple(links), mtu=path.mtu),
            [Flow(source=sender, destination="sink", max_window_packets=cap) for sender in senders],
            watched=[BOTTLENECK],
            trace_every_s=max(path.rtt_s, 0.05) if cell.streams in (2, self.most) else None,
        )

    def _queue(self, cell: Cell) -> Queue:
        if cell.queue == "drop-tail":
            return Queue()
        if cell.queue == "red":
            return Queue.of(
                "red", min_fraction=0.6, max_fraction=0.8, max_probability=0.1, weight=0.001, wait=True, gentle=True
            )
        bias = {"weights": [cell.bias, cell.bias, 1 - cell.bias, 1 - cell.bias]} if cell.bias else {}
        hold_s = HOLD_RTTS * self.path.rtt_s
        return Queue.of("threshold", threshold_packets=THRESHOLD_PACKETS, hold_s=hold_s, policy=cell.queue, **bias)

    def choices(self) -> Mapping[str, str]:
        return {
            "Links": "The paper does not give its link's rate. Each flow has a host of its own, joined to the "
            "bottleneck with no delay and no limit, so all have the same round trip.",
            "Buffers": f"{', '.join(map(str, self.buffers))} packets. The paper names 5 to 20, and larger ones. "
            "RED is as in the paper, and gentle, as ns-2 has it by default.",
            "Threshold dropper": f"A threshold of {THRESHOLD_PACKETS} packets, as in the paper's Figure 12, and a hold "
            f"of {HOLD_RTTS} round trips. The packet that crosses the threshold starts the event, and the flow that "
            "the policy picks loses its next packet. With `arriving`, that packet itself is lost. Beatdown moves on "
            "at a window of 4 packets.",
            "Congestion events": f"Losses within {EVENT_RTTS:g} round trips of a first one.",
            "Utilisation": "The share of the time in which the bottleneck is sending, headers included.",
        }

    def _used(self, results: Results, cell: Cell) -> Measured:
        return results.measure(cell, lambda period: period.utilisation(BOTTLENECK, self.path.rate_bps))

    def _gaps(self, results: Results, queue: str, buffer_packets: int | None = None) -> list[Measured]:
        """Utilisation less Theorem 1's, for each number of streams."""
        return [
            self._used(results, Cell(queue, n, buffer_packets)) - utilisation(streams=n) for n in self.design.streams
        ]

    def flows_hit(self, period: Period) -> NDArray[np.int64]:
        times_s, flows = np.array(period.losses).reshape(-1, 2).T
        return flows_hit(clumped(times_s, EVENT_RTTS * self.path.rtt_s), flows.astype(np.int64))

    def _mean_hit(self, results: Results, cell: Cell) -> Measured:
        return results.measure(cell, lambda period: self.flows_hit(period).mean() if period.losses else math.nan)

    def claims(self, results: Results) -> list[Claim]:
        return [*self._utilisation_claims(results), *self._moment_claims(results), *self._loss_claims(results)]

    def _utilisation_claims(self, results: Results) -> list[Claim]:
        most, small = self.most, min(self.design.small_buffers)
        biased = [Cell("rate-independent", 4, bias=bias) for bias in self.design.biases]
        pairs = [[self._used(results, Cell(policy, n)) for policy in PLOTTED] for n in self.design.streams]
        return [
            *(
                judge(
                    f"threshold-{policy}",
                    f"With the {policy} threshold dropper, N flows use 1 − 1/(1+3N) of the link (Figure 11)",
                    "Utilisation less the formula, at the N where they differ most",
                    worst(self._gaps(results, policy)),
                    low=-0.04,
                    high=0.04,
                )
                for policy in PLOTTED
            ),
            judge(
                "policy-does-not-matter",
                "The two policies give the same utilisation (Theorem 1)",
                "Their difference, at the N where it is largest",
                worst(first - second for first, second in pairs),
                low=-0.03,
                high=0.03,
            ),
            judge(
                "bias-does-not-matter",
                "A policy that is biased against two of four flows leaves their total alone (Example 1)",
                "Utilisation less the formula, at the bias where they differ most",
                worst(self._used(results, cell) - utilisation(streams=4) for cell in biased),
                low=-0.04,
                high=0.04,
            ),
            judge(
                "small-drop-tail",
                "A small drop-tail buffer gives less than the formula (Figure 7)",
                f"Utilisation less the formula, for {most} flows and {small} packets",
                self._gaps(results, "drop-tail", small)[-1],
                high=0,
            ),
            judge(
                "large-drop-tail",
                "A large drop-tail buffer gives more (Figure 7)",
                f"The same, for {self.large_buffer} packets",
                self._gaps(results, "drop-tail", self.large_buffer)[-1],
                low=0,
            ),
            judge(
                "red",
                "RED conforms reasonably to the formula (Figure 10)",
                f"Utilisation less the formula, for {most} flows and {SMALL_BUFFER} packets",
                self._gaps(results, "red", SMALL_BUFFER)[-1],
                low=-0.04,
                high=0.04,
            ),
        ]

    def _moment_claims(self, results: Results) -> list[Claim]:
        spread = {policy: results.measure(Cell(policy, 2), _second_moment) for policy in THEOREM_2}
        return [
            judge(
                "second-moments",
                "A flow's second moment is 4/21, 679/3396 and 5/24 under the largest-rate, rate-proportional and "
                "rate-independent policies (Theorem 2)",
                "Relative error of the window's second moment over its squared mean, at the worst policy",
                worst(spread[policy] / _fluid_second_moment(policy) - 1 for policy in list(THEOREM_2)[:3]),
                low=-0.05,
                high=0.05,
                style="percent",
            ),
            judge(
                "beatdown-moment",
                "Under beatdown it is 1/3 (Theorem 2)",
                "The fluid model's exact value",
                Measured(fluid_moments(policy="beatdown").flow_second_moments[0]),
                low=0.33,
                high=0.34,
            ),
        ]

    def _loss_claims(self, results: Results) -> list[Claim]:
        most, small = self.most, min(self.design.small_buffers)
        return [
            judge(
                "drop-tail-synchronizes",
                "Drop-tail synchronizes the flows (Figures 8 and 9)",
                f"Flows hit in a congestion event, of {most}, with {small} packets",
                self._mean_hit(results, Cell("drop-tail", most, small)),
                low=(most + 1) / 2,
            ),
            judge(
                "threshold-does-not",
                "The threshold dropper does not (Figure 12)",
                f"Flows hit in a congestion event, of {most}",
                self._mean_hit(results, Cell("rate-independent", most)),
                high=1.5,
            ),
            *(
                judge(
                    f"window-and-loss-{queue}",
                    f"Under {name}, a flow with a larger window is likelier to be hit (Figure {figure})",
                    "Chance of a loss in a round trip with a window above the median, less that with one below",
                    results.measure(Cell(queue, most, SMALL_BUFFER), _extra_chance),
                    low=0,
                    style="percent",
                )
                for queue, name, figure in (("drop-tail", "drop-tail", 13), ("red", "RED", 14))
            ),
        ]

    def charts(self, results: Results) -> list[Chart]:
        return [*self._utilisation_charts(results), *self._policy_charts(results), *self._loss_charts(results)]

    def _utilisation_charts(self, results: Results) -> list[Chart]:
        streams, every = list(self.design.streams), range(1, self.most + 1)

        def chart(title: str, caption: str, lines: Mapping[str, tuple[str, int | None]]) -> Chart:
            measured = [
                series(label, streams, [self._used(results, Cell(queue, n, size)) for n in streams])
                for label, (queue, size) in lines.items()
            ]
            theory = Series("1 − 1/(1+3N)", list(every), [utilisation(streams=n) for n in every], "theory")
            return Chart(
                section="Utilisation",
                title=title,
                caption=caption,
                x_label="flows, N",
                y_label="utilisation",
                series=[*measured, theory],
                y_from=None,
            )

        return [
            chart(
                "Drop-tail (Figure 7)",
                "A line that stays flat as N grows means that the flows are cut together, and act as one.",
                {f"{size} packets": ("drop-tail", size) for size in self.buffers},
            ),
            chart(
                "RED (Figure 10)",
                "RED is meant to spread losses over time. Compare each buffer with the same one under drop-tail.",
                {f"{size} packets": ("red", size) for size in self.buffers},
            ),
            chart(
                "Threshold dropper (Figure 11)",
                "Each congestion event cuts one flow, as the formula assumes. The policy picks which.",
                {policy: (policy, None) for policy in self.design.policies},
            ),
        ]

    def _policy_charts(self, results: Results) -> list[Chart]:
        biases, places = list(self.design.biases), list(range(len(THEOREM_2)))

        def share(label: str, flows: slice) -> Series:
            def part(period: Period) -> float:
                total = period.goodput_bps() or math.nan
                return period.utilisation(BOTTLENECK, self.path.rate_bps) * period.goodput_bps(flows) / total

            return series(label, biases, [results.measure(Cell("rate-independent", 4, bias=b), part) for b in biases])

        moments = [results.measure(Cell(policy, 2), _second_moment) for policy in THEOREM_2]
        return [
            Chart(
                section="Loss policies",
                title="A biased policy (Figure 3)",
                caption="The bias moves the link from one pair of flows to the other. Theorem 1 fixes their total.",
                x_label="chance that flow 1 or 2 is cut, σ",
                y_label="share of the link",
                series=[
                    share("flows 1 and 2", slice(2)),
                    share("flows 3 and 4", slice(2, 4)),
                    share("all four", slice(4)),
                    Series("12/13", [0.0, 1.0], [utilisation(streams=4)] * 2, "theory"),
                ],
            ),
            Chart(
                section="Loss policies",
                title="Second moments of two flows (Theorem 2)",
                caption="The policy changes how much a window varies. The fluid model's beatdown is the corrected "
                "28/111; the printed 1/3 would stand at 1.81. Real flows cannot be cut without pause, as it assumes.",
                x_label="",
                y_label="second moment over squared mean",
                x_names=[policy.replace("-", "\n") for policy in THEOREM_2],
                series=[
                    series("measured", places, moments, style="bars"),
                    Series("fluid model", places, [_fluid_second_moment(policy) for policy in THEOREM_2], "bars"),
                ],
            ),
        ]

    def _loss_charts(self, results: Results) -> list[Chart]:
        most, small = self.most, min(self.design.small_buffers)
        cells = {
            "drop-tail": Cell("drop-tail", most, small),
            "RED": Cell("red", most, small),
            "threshold dropper": Cell("rate-independent", most),
        }

        def at_least(label: str, cell: Cell) -> Series:
            hit, counts = np.concatenate([self.flows_hit(run) for run in results.whole(cell)]), range(1, most + 1)
            return Series(label, list(counts), [float(np.mean(hit >= n)) if len(hit) else None for n in counts])

        return [
            _windows_chart(f"Drop-tail, {small} packets (Figures 8 and 9)", results.whole(cells["drop-tail"])[0]),
            _windows_chart("Threshold dropper (Figure 12)", results.whole(cells["threshold dropper"])[0]),
            Chart(
                section="Synchronization",
                title=f"Flows hit in a congestion event, of {most} (Figure 15)",
                caption=f"The formula assumes a fall to zero after one flow. The buffers hold {small} packets.",
                x_label="flows",
                y_label="share of events that hit at least so many",
                series=[at_least(label, cell) for label, cell in cells.items()],
            ),
            *(
                Chart(
                    section="The chance of loss, given the window",
                    title=title,
                    caption="A rate-proportional policy would give a straight line from the origin. Synchronized flows "
                    "give a steeper one, because their windows all peak together.",
                    x_label="window, packets",
                    y_label="chance of a loss in the next round trip",
                    series=[
                        _chance_by_window(f"{size} packets", results.whole(Cell(queue, most, size)))
                        for size in self.design.small_buffers
                    ],
                )
                for queue, title in (("drop-tail", "Drop-tail (Figure 13)"), ("red", "RED (Figure 14)"))
            ),
        ]


def _second_moment(period: Period) -> float:
    """Over the squared mean, so that it does not depend on the utilisation."""
    windows = np.array(period.windows_packets)
    return float(np.mean(windows**2) / np.mean(windows) ** 2) if windows.any() else math.nan


def _fluid_second_moment(policy: str) -> float:
    moments = fluid_moments(policy=THEOREM_2[policy])
    return moments.flow_second_moments[0] / moments.mean_rates[0] ** 2


def _windows_and_hits(period: Period) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Every flow's window at every reading, and whether the flow lost a packet before the next one."""
    windows = np.array(period.windows_packets)
    hit = np.zeros(windows.shape, dtype=bool)
    for time_s, flow in period.losses:
        hit[np.searchsorted(period.times_s, time_s, side="right") - 1, flow] = True
    return windows.ravel(), hit.ravel()


def _extra_chance(period: Period) -> float:
    windows, hit = _windows_and_hits(period)
    large = windows > np.median(windows)
    return float(hit[large].mean() - hit[~large].mean()) if large.any() else math.nan


def _chance_by_window(label: str, runs: Sequence[Period]) -> Series:
    windows, hit = (np.concatenate(column) for column in zip(*map(_windows_and_hits, runs), strict=True))
    # Shuffled first, or equal windows would be grouped by time and flow.
    order = np.random.default_rng(0).permutation(len(windows))
    groups = np.array_split(order[np.argsort(windows[order], kind="stable")], min(10, len(order)))
    return Series(label, [windows[group].mean() for group in groups], [hit[group].mean() for group in groups])


def _windows_chart(title: str, run: Period) -> Chart:
    times_s, windows = run.times_s[:250], np.array(run.windows_packets[:250])
    return Chart(
        section="Synchronization",
        title=title,
        caption="The flows' windows, stacked. Where their sum halves at once, they were all cut together.",
        x_label="time, s",
        y_label="windows, packets",
        series=[Series("", times_s, window.tolist(), "stack") for window in windows.T],
    )
