"""How does Scalable TCP's window answer independent loss, and loss that comes in bursts?"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput import scalable
from lossprint.reports.figures.study import Chart, Series
from lossprint.schema.process import Fixed, LossProcess, State
from lossprint.schema.study import Claim
from lossprint.studies.claims import all_within, judge
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Preset, Results, Study, Timing, series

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

# A mean window takes thousands of round trips to measure. Smaller windows give more of them for the same packets.
_QUARTER = Network(capacity_bps=37.5e6, rtt_s=0.12, mss_bytes=1040 - HEADER_BYTES)
_LAB = Network(capacity_bps=60e6, rtt_s=0.03, mss_bytes=1040 - HEADER_BYTES)


class Design(NamedTuple):
    loss_probabilities: Sequence[float]
    """For the paper's windows. Smaller windows get more loss in proportion."""
    burstiness: Sequence[float]


class ScalableTcp(Study):
    title = "Scalable TCP under random and bursty loss"
    paper = "Altman, Avrachenkov, Kherani and Prabhu, Analysis of Scalable TCP in the presence of Markovian Losses"
    papers_path = Network(capacity_bps=150e6, rtt_s=0.12, mss_bytes=1040 - HEADER_BYTES)
    efforts: ClassVar[Mapping[tuple[Timing, Preset], Effort]] = {
        ("simulated", "tiny"): Effort(1, 3, 10, _QUARTER),
        ("simulated", "quick"): Effort(8, 60, 1200, _QUARTER),
        ("simulated", "full"): Effort(10, 200, 3000),
        ("real time", "tiny"): Effort(1, 1, 2, _LAB),
        ("real time", "quick"): Effort(1, 15, 240, _LAB),
        ("real time", "full"): Effort(3, 30, 300, _LAB),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((5e-4, 1e-3), (0, 0.9))
        if self.setup.preset == "full":
            return Design((1e-6, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, 1e-3, 2e-3), [n / 10 for n in range(10)])
        if self.engine.real_time:
            return Design((1e-4, 2e-4, 5e-4), (0, 0.5, 0.9))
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
        plan: dict[Hashable, Trial] = {
            Independent(cap, q): self._trial(cap, LossProcess.independent(q))
            for cap in self.caps
            for q in self.probabilities
        }
        for cell in (Bursty(rate, stay) for rate in BURSTY_RATES for stay in self.design.burstiness):
            plan[cell] = self._trial(small, self._bursty_loss(cell))
        if self.loss:
            plan[YOUR_LOSS] = self._trial(large, self.loss)
        return plan

    def _bursty_loss(self, cell: Bursty) -> LossProcess:
        good, bad = scalable.two_state_transitions(**cell._asdict())
        round_trip = Fixed(length=self.path.rtt_s)
        states = State(sojourn=round_trip, next=good), State(sojourn=round_trip, next=bad, strike_on_entry=True)
        return LossProcess(clock="time", states=states, strike_expiry_s=self.path.rtt_s)

    def _trial(self, cap_packets: int, loss: LossProcess) -> Trial:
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
        )

    def choices(self) -> Mapping[str, str]:
        small, large = self.caps
        engine = (
            "an eBPF congestion control, with SACK and Linux's loss recovery."
            if self.engine.linux
            else "stock NewReno with the binomial rules, where the paper changed ns-2's source. The floor is restored "
            "every third round trip. Slow start remains, at the start and after a timeout."
        )
        return {
            "Scalable TCP": f"α is {scalable.ALPHA} and k is {scalable.K}, so β is "
            f"{scalable.ALPHA**-scalable.K:.3f}, with a floor of {scalable.MIN_WINDOW_PACKETS:g} packets. "
            f"It is {engine}",
            "Windows": f"The congestion window is capped at {small} or {large} packets, where the paper has 500 and "
            f"{PAPERS_CAP}, and loss per packet is scaled to match. As in the paper, the figure is the window's mean.",
            "Bursty loss": "The chain steps once a base round trip, and each step into the bad state drops one packet.",
            "Queue": "It never overflows.",
        }

    def _window(self, results: Results, cell: Hashable) -> Measured:
        return results.measure(cell, lambda period: float(np.mean(period.windows_packets)))

    def _delivered(self, results: Results, cell: Hashable) -> Measured:
        """Packets a round trip. It falls below the window where the flow waits for a recovery or a timeout."""
        mss_bytes = self.path.packet_bytes - (52 if self.engine.linux else 40)
        return results.measure(cell, lambda period: period.goodput_bps() * self.path.rtt_s / (8 * mss_bytes))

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
            "and so may answer two with one cut.",
            x_label="burstiness: the chance of staying in the bad state",
            y_label="packets a round trip",
            series=[
                *self._measured(results, stays, [Bursty(rate, stay) for stay in stays]),
                Series("Markov chain", fine, [self._markov_chain(Bursty(rate, stay)) for stay in fine], "theory"),
            ],
        )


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
