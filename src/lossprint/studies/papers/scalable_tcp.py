"""How does Scalable TCP's window answer independent loss, and loss that comes in bursts?"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.models.simulation.outcome import Period
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput import scalable
from lossprint.reports.figures.study import Chart, Series
from lossprint.schema.process import Fixed, LossProcess, State
from lossprint.schema.study import Claim
from lossprint.studies.claims import all_within, judge
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Preset, Results, Study, series

PAPERS_CAP = 2000
BURSTY_RATES = (0.02, 0.04)
"""The shares of round trips with a loss in the paper's Figures 3 and 4."""


class Independent(NamedTuple):
    cap_packets: int
    packet_loss_probability: float


class Bursty(NamedTuple):
    loss_probability_per_rtt: float
    stay_bad_probability: float


YOUR_LOSS = "the model's own loss"

Transitions = tuple[tuple[float, float], tuple[float, float]]

STEP_RTTS = 1.05
"""The length of a step of the bursty loss. TCP cuts once for a window of data, and sends a few packets more before it
learns of a loss. So a loss exactly one round trip after another would share its cut, which the chain does not allow."""


class Design(NamedTuple):
    loss_probabilities: Sequence[float]
    """For the paper's windows. On a user's path, smaller windows get more loss in proportion."""
    burstiness: Sequence[float]


class ScalableTcp(Study):
    title = "Scalable TCP under random and bursty loss"
    paper = "Altman, Avrachenkov, Kherani and Prabhu, Analysis of Scalable TCP in the presence of Markovian Losses"
    papers_path = Network(capacity_bps=150e6, rtt_s=0.12, mss_bytes=1040 - HEADER_BYTES)
    efforts: ClassVar[Mapping[Preset, Effort]] = {
        "tiny": Effort(2, 3, 6),
        "quick": Effort(9, 30, 100),
        "full": Effort(10, 200, 3000),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((5e-4, 1e-3), (0, 0.9))
        if self.setup.preset == "full":
            return Design((1e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3), [n / 10 for n in range(10)])
        return Design((1e-5, 1e-4, 2e-4, 5e-4), (0, 0.5, 0.9))

    @cached_property
    def caps(self) -> tuple[int, int]:
        """The paper's two largest windows, which its link just holds, in proportion to this path."""
        large = max(round(PAPERS_CAP * self.path.bdp_packets / self.papers_path.bdp_packets), 64)
        return large // 4, large

    @property
    def probabilities(self) -> list[float]:
        return [q * PAPERS_CAP / self.caps[1] for q in self.design.loss_probabilities]

    @property
    def traffic_bps(self) -> float:
        """Loss keeps most of the windows far below the large cap."""
        return self.path.capacity_bps / 5

    def plan(self) -> Mapping[Hashable, Trial]:
        small, large = self.caps
        plan: dict[Hashable, Trial] = {}
        for cell in (Independent(cap, q) for cap in self.caps for q in self.probabilities):
            # A window that rests at its cap costs most, and varies least.
            stretch = 0.2 if _closed_form(cell) > 0.9 * cell.cap_packets else 2
            plan[cell] = self._trial(cell.cap_packets, LossProcess.independent(cell.packet_loss_probability), stretch)
        for bursty in (Bursty(rate, stay) for rate in BURSTY_RATES for stay in self.design.burstiness):
            plan[bursty] = self._bursty_trial(small, bursty)
        if self.loss:
            plan[YOUR_LOSS] = self._trial(large, self.loss)
        return plan

    def _bursty_trial(self, cap_packets: int, cell: Bursty) -> Trial:
        good, bad = _step_transitions(cell)
        step = Fixed(length=STEP_RTTS * self.path.rtt_s)
        states = State(sojourn=step, next=good), State(sojourn=step, next=bad, strike_on_entry=True)
        loss = LossProcess(clock="time", states=states, strike_expiry_s=self.path.rtt_s)
        trial = self._trial(cap_packets, loss, stretch=2 if cell.stay_bad_probability > 0.5 else 1)
        if not self.is_virtual:
            return trial
        flows = tuple(flow.model_copy(update={"paced": True}) for flow in trial.flows)
        return trial.model_copy(update={"flows": flows, "watched": ("sender>receiver",), "trace_process": True})

    def _trial(self, cap_packets: int, loss: LossProcess, stretch: float = 1.0) -> Trial:
        path = self.path
        forward = Link(
            nodes=("sender", "receiver"),
            two_way=False,
            rate_bps=path.capacity_bps,
            delay_s=path.rtt_s / 2,
            queue_packets=4 * cap_packets,
            loss=loss,
        )
        back = Link(nodes=("receiver", "sender"), two_way=False, delay_s=path.rtt_s / 2)
        return self.trial(
            Topology(hosts=(Host(name="sender"), Host(name="receiver")), links=(forward, back), mtu=path.packet_bytes),
            [Flow(source="sender", destination="receiver", tcp="scalable", max_window_packets=cap_packets)],
            trace_every_s=max(3 * path.rtt_s, 0.2),
            stretch=stretch,
        )

    def choices(self) -> Mapping[str, str]:
        small, large = self.caps
        engine = (
            "a congestion control of ours, with SACK and Linux's loss recovery."
            if self.engine.linux
            else "stock NewReno with the binomial rules, where the paper changed ns-2's source. The floor is restored "
            "every third round trip. Slow start remains, at the start and after a timeout."
        )
        luck = (
            "Long bursts are rare, so runs differ in how many they meet. The paper's recursion is replayed on each "
            "run's own losses, and what it gains or loses against its exact mean is taken off the run's figures. That "
            "control variate narrows the intervals, and leaves in whatever TCP does differently from the recursion."
        )
        return {
            "Scalable TCP": f"α is {scalable.ALPHA} and k is {scalable.K}, so β is "
            f"{scalable.ALPHA**-scalable.K:.3f}, with a floor of {scalable.MIN_WINDOW_PACKETS:g} packets. "
            f"It is {engine}",
            "Windows": f"The congestion window is capped at {small} or {large} packets. "
            + (f"The paper has 500 and {PAPERS_CAP}, so loss per packet is scaled to match. " * (large != PAPERS_CAP))
            + "As in the paper, the figure is the window's mean.",
            "Bursty loss": f"Each step into the bad state drops one packet. A step lasts {STEP_RTTS} round trips, with "
            "the losses in a round trip kept at the paper's. At exactly one, TCP answers two losses with one cut."
            + (
                " The sender paces. Otherwise its window travels as a clump, and the next loss hits the retransmission."
                * self.is_virtual
            ),
            "Queue": "It never overflows.",
        } | ({"Luck": luck} if self.is_virtual else {})

    def _window(self, results: Results, cell: Hashable) -> Measured:
        return results.measure(cell, lambda period: float(np.mean(period.windows_packets)) - self._luck(cell, period))

    def _delivered(self, results: Results, cell: Hashable) -> Measured:
        """Packets a round trip. It falls below the window where the flow waits for a recovery or a timeout."""
        bps_per_packet = 8 * (self.path.packet_bytes - (52 if self.engine.linux else 40)) / self.path.rtt_s
        return results.measure(cell, lambda period: period.goodput_bps() / bps_per_packet - self._luck(cell, period))

    def _luck(self, cell: Hashable, period: Period) -> float:
        if not (isinstance(cell, Bursty) and self.is_virtual):
            return 0.0
        return luck_packets(period, _step_transitions(cell), STEP_RTTS * self.path.rtt_s, self.caps[0])

    def _markov_chain(self, cell: Bursty) -> float:
        return scalable.scalable_markov_window_packets(
            transitions=scalable.two_state_transitions(**cell._asdict()),
            loss_probabilities_per_rtt=(0, 1),
            max_window_packets=self.caps[0],
        )

    def claims(self, results: Results) -> list[Claim]:
        independent = [Independent(cap, q) for cap in self.caps for q in self.probabilities]
        bursty = [Bursty(rate, stay) for rate in BURSTY_RATES for stay in self.design.burstiness]
        rarer, denser = independent[-2:]
        calm, wild = self.design.burstiness[0], self.design.burstiness[-1]
        kept = {
            rate: self._window(results, Bursty(rate, wild)) / self._window(results, Bursty(rate, calm))
            for rate in BURSTY_RATES
        }
        claims = [
            _agreement(
                "closed-form",
                "The closed form (8) matches over a wide range of loss probabilities (Figures 1 and 2)",
                (self._window(results, cell) / _closed_form(cell) - 1 for cell in independent),
            ),
            _agreement(
                "exact-chain",
                "The window follows the chain of (1) and (2), of which (8) is an approximation",
                (self._window(results, cell) / _exact_chain(cell) - 1 for cell in independent),
            ),
            judge(
                "inverse-to-loss",
                "Away from the cap, throughput is inversely proportional to the loss probability (10)",
                "Window times loss probability at the highest loss, over the same at the next highest",
                self._window(results, denser)
                / self._window(results, rarer)
                / (rarer.packet_loss_probability / denser.packet_loss_probability),
                low=0.8,
                high=1.2,
            ),
            _agreement(
                "markov-chain",
                "Under bursty loss the window follows the Markov chain (Figures 3 and 4)",
                (self._window(results, cell) / self._markov_chain(cell) - 1 for cell in bursty),
            ),
            *(
                judge(
                    f"burstiness-{rate:g}",
                    f"With a loss in {rate:.0%} of round trips, burstier loss lowers throughput (Figure {figure})",
                    f"The window at a burstiness of {wild:g}, over that at {calm:g}",
                    kept[rate],
                    high=1,
                )
                for rate, figure in zip(BURSTY_RATES, (3, 4), strict=True)
            ),
            judge(
                "more-so-with-more-loss",
                "The effect grows with the loss probability (section 5.1)",
                "The second of those ratios, less the lower of the first and 1",
                kept[BURSTY_RATES[1]] - (kept[BURSTY_RATES[0]] if kept[BURSTY_RATES[0]].value < 1 else 1),
                high=0,
            ),
        ]
        if self.loss:
            chain = scalable.scalable_process_window_packets(
                process=self.loss, rtt_s=self.path.rtt_s, max_window_packets=self.caps[1]
            )
            text = f"Under your path's loss the window follows the chain, which gives {chain:.0f} packets"
            claims.append(_agreement("your-loss", text, [self._window(results, YOUR_LOSS) / chain - 1]))
        return claims

    def charts(self, results: Results) -> list[Chart]:
        return [
            *(self._independent_chart(results, cap, figure) for figure, cap in enumerate(self.caps, start=1)),
            *(self._bursty_chart(results, rate, figure) for figure, rate in enumerate(BURSTY_RATES, start=3)),
        ]

    def _measured(self, results: Results, xs: Sequence[float], cells: Sequence[Hashable]) -> list[Series]:
        return [
            series("window", xs, [self._window(results, cell) for cell in cells]),
            series("delivered", xs, [self._delivered(results, cell) for cell in cells]),
        ]

    def _independent_chart(self, results: Results, cap: int, figure: int) -> Chart:
        qs = self.probabilities
        fine = [Independent(cap, float(q)) for q in np.geomspace(qs[0], qs[-1], 25)]
        xs = [cell.packet_loss_probability for cell in fine]
        return Chart(
            section="Independent loss of each packet",
            title=f"A cap of {cap} packets (Figure {figure})",
            caption="The window rests at its cap until losses outpace its growth. Then it falls as 1 over the loss.",
            x_label="loss probability",
            y_label="packets a round trip",
            log=True,
            series=[
                *self._measured(results, qs, [Independent(cap, q) for q in qs]),
                Series("exact chain", xs, [_exact_chain(cell) for cell in fine], "theory"),
                Series("closed form", xs, [_closed_form(cell) for cell in fine], "theory"),
            ],
        )

    def _bursty_chart(self, results: Results, rate: float, figure: int) -> Chart:
        stays, fine = [float(stay) for stay in self.design.burstiness], [n / 20 for n in range(19)]
        return Chart(
            section="Bursty loss",
            title=f"A loss in {rate:.0%} of round trips (Figure {figure})",
            caption="The chain cuts the window once for every bad round trip. Real TCP cuts once for a window of data, "
            "and so may still answer two with one cut.",
            x_label="burstiness: the chance of staying in the bad state",
            y_label="packets a round trip",
            series=[
                *self._measured(results, stays, [Bursty(rate, stay) for stay in stays]),
                Series("Markov chain", fine, [self._markov_chain(Bursty(rate, stay)) for stay in fine], "theory"),
            ],
        )


def _step_transitions(cell: Bursty) -> Transitions:
    return scalable.two_state_transitions(
        loss_probability_per_rtt=STEP_RTTS * cell.loss_probability_per_rtt,
        stay_bad_probability=cell.stay_bad_probability,
    )


def luck_packets(period: Period, transitions: Transitions, step_s: float, cap_packets: int) -> float:
    """The mean window of the paper's recursion (11) under this run's losses, less its mean over all runs."""
    k = round(scalable.K / STEP_RTTS)
    alpha = scalable.ALPHA ** (scalable.K / k)
    # Rounding each gap, and not each time, keeps two losses in a row from falling in one step.
    gaps_s = np.diff([period.times_s[0], *(time_s for time_s, _ in period.losses)])
    lossy = set(np.cumsum(np.round(gaps_s / step_s)).tolist())
    windows = [period.windows_packets[0][0]]
    for step in range(round(period.duration_s / step_s)):
        window = windows[-1] * (alpha**-k if step in lossy else alpha)
        windows.append(min(max(window, scalable.MIN_WINDOW_PACKETS), cap_packets))
    expected = scalable.scalable_markov_window_packets(
        transitions=transitions, loss_probabilities_per_rtt=(0, 1), max_window_packets=cap_packets, alpha=alpha, k=k
    )
    return float(np.mean(windows)) - expected


def _closed_form(cell: Independent) -> float:
    return scalable.scalable_approximate_window_packets(
        packet_loss_probability=cell.packet_loss_probability, max_window_packets=cell.cap_packets
    )


def _exact_chain(cell: Independent) -> float:
    return scalable.scalable_window_packets(
        packet_loss_probability=cell.packet_loss_probability, max_window_packets=cell.cap_packets
    )


def _agreement(name: str, paper: str, errors: Iterable[Measured]) -> Claim:
    return all_within(name, paper, "Relative error of the mean window, at its worst", errors, 0.2, style="percent")
