"""What every study is: a plan of trials, and a reading of their outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from lossprint.base.errors import LossprintError
from lossprint.base.tcp import HEADER_BYTES
from lossprint.base.units import show_rate, show_seconds
from lossprint.collectors.lab.topology import Topology
from lossprint.models.export.network import Network, nearest_lab_mtu, network_of
from lossprint.models.loss.file import ModelFile
from lossprint.models.simulation.engines import engine_named
from lossprint.models.simulation.outcome import Outcome, Period
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.reports.figures.study import Chart, Series, SeriesStyle
from lossprint.schema.study import Claim
from lossprint.studies.measured import Measured

Preset = Literal["tiny", "quick", "full"]

_RATES_BPS, _RTTS_S, _MAX_PATH_PACKETS = (1e5, 4e10), (1e-4, 5.0), 100_000


@dataclass(frozen=True)
class Setup:
    """What the user chose."""

    engine: str
    preset: Preset
    model: ModelFile | None = None
    seed: int = 0


class Effort(NamedTuple):
    """How often and how long each trial runs."""

    repeats: int
    warm_up_s: float
    measured_s: float


class Results:
    """The outcomes of a plan, by the study's own labels."""

    def __init__(self, outcomes: Mapping[Hashable, Sequence[Outcome]]) -> None:
        self._outcomes = outcomes

    def whole(self, cell: Hashable) -> list[Period]:
        """Each repeat as one period."""
        return [outcome.whole for outcome in self._outcomes[cell]]

    def measure(self, cell: Hashable, figure: Callable[[Period], float]) -> Measured:
        """A figure's mean over the repeats, which are independent."""
        late = any(outcome.fell_behind for outcome in self._outcomes[cell])
        return replace(Measured.of(map(figure, self.whole(cell))), fell_behind=late)


class Study(ABC):
    """One paper's experiments."""

    title: ClassVar[str]
    paper: ClassVar[str]
    papers_path: ClassVar[Network]
    efforts: ClassVar[Mapping[Preset, Effort]]

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.engine = engine_named(setup.engine)
        self.effort = self.efforts[setup.preset]
        self.loss = setup.model.process() if setup.model else None

    @abstractmethod
    def plan(self) -> Mapping[Hashable, Trial]:
        """One trial for each cell of the design. Cells may share a trial, which then runs once."""

    @abstractmethod
    def claims(self, results: Results) -> list[Claim]:
        """The paper's claims, judged."""

    @abstractmethod
    def charts(self, results: Results) -> list[Chart]:
        """The paper's figures, redrawn."""

    @abstractmethod
    def choices(self) -> Mapping[str, str]:
        """Each setting that the paper leaves open, or that differs from the paper's, by subject."""

    @cached_property
    def path(self) -> Network:
        """The path that the trials run on. A model replaces as much of the paper's as it knows."""
        if self.setup.model is None:
            return self.papers_path
        facts = self.setup.model.path
        # A rate that is only a lower bound is taken as it is, since every trial costs in proportion to it.
        path = network_of(
            facts,
            rate_bps=facts.capacity_bps or self.papers_path.capacity_bps,
            mss_bytes=facts.mss_bytes and nearest_lab_mtu(facts.mss_bytes) - HEADER_BYTES,
            usual=self.papers_path,
        )
        in_range = _RATES_BPS[0] <= path.capacity_bps <= _RATES_BPS[1] and _RTTS_S[0] <= path.rtt_s <= _RTTS_S[1]
        if not in_range or path.bdp_packets > _MAX_PATH_PACKETS:
            raise LossprintError(
                f"The model's path ({_in_words(path)}) is beyond a study, which takes "
                f"{' to '.join(map(show_rate, _RATES_BPS))}, "
                f"{' to '.join(map(show_seconds, _RTTS_S))}, and up to {_MAX_PATH_PACKETS:,} packets in flight. "
                "Change `path` in a copy of the model."
            )
        return path

    @property
    def cost(self) -> float:
        """The packets that the trials send, over those that the preset was sized for."""
        return self.path.packets_per_s / self.papers_path.packets_per_s

    @property
    def is_virtual(self) -> bool:
        """Whether the engine plays `Flow.paced` and `Trial.trace_process`."""
        return self.setup.engine == "virtual"

    @property
    def traffic_bps(self) -> float:
        """What the hosts of one trial send at most. It decides how many lab trials can run side by side."""
        return self.path.capacity_bps

    def trial(
        self,
        network: Topology,
        flows: Sequence[Flow],
        *,
        watched: Sequence[str] = (),
        trace_every_s: float | None = None,
        jitter_s: float = 0.0,
        stretch: float = 1.0,
    ) -> Trial:
        """A trial of this study's length.

        The quick preset measures it for `stretch` times as long, and so spends its time on the noisy figures.
        """
        return Trial(
            engine=self.setup.engine,
            network=network,
            flows=tuple(flows),
            watched=tuple(watched),
            start_within_s=self._start_within_s,
            warm_up_s=self.effort.warm_up_s,
            measured_s=self.effort.measured_s * (stretch if self.setup.preset == "quick" else 1),
            trace_every_s=trace_every_s,
            jitter_s=jitter_s,
        )

    @property
    def _start_within_s(self) -> float:
        return min(4.0, self.effort.warm_up_s / 5)

    def trials(self) -> dict[Hashable, list[Trial]]:
        """Every repeat of every cell."""
        repeats = range(self.effort.repeats)
        return {cell: [trial.repeat(self.setup.seed, n) for n in repeats] for cell, trial in self.plan().items()}

    def distinct_trials(self) -> list[Trial]:
        """Every trial once, in the order of their names: the same on any machine, and with the costly spread out."""
        by_name = {trial.name: trial for repeats in self.trials().values() for trial in repeats}
        return [by_name[name] for name in sorted(by_name)]

    def results(self, outcomes: Mapping[str, Outcome]) -> Results:
        """The outcomes of all trials, which are given by the trials' names, arranged by cell."""
        return Results({cell: [outcomes[trial.name] for trial in trials] for cell, trials in self.trials().items()})

    def settings(self) -> dict[str, str]:
        """How the study was run, in words."""
        trials, repeats = self.plan().values(), self.effort.repeats
        return {
            "Path": self._describe_path(),
            "Runs": f"Each is measured for {_span(trial.measured_s for trial in trials)} after a warm-up of "
            f"{_span(trial.warm_up_s for trial in trials)}. Flows start at random in the first "
            f"{self._start_within_s:g} s. "
            + (f"Intervals come from {repeats} independent runs." if repeats > 1 else "One run gives no interval."),
            "TCP": "Linux's Reno with SACK, timestamps, delayed ACKs and its own loss recovery, unless stated."
            if self.engine.linux
            else "ns-2's Sack1 with an ACK for every packet, unless stated.",
            **self.choices(),
        }

    def _describe_path(self) -> str:
        text, model = f"{_in_words(self.path)}.", self.setup.model
        if model is None:
            return text
        if not model.path.capacity_bps or not model.path.base_rtt_s:
            text += " Your model lacks the rate or the round trip, so the study's own stands in."
        if model.path.capacity_is_lower_bound:
            text += " Your path never filled, so its real rate may be higher."
        return f"{text} The loss is your model's. {model.description}"


def _span(times_s: Iterable[float]) -> str:
    ordered = sorted(times_s)
    return " to ".join(dict.fromkeys(f"{round(time_s, 1):g}" for time_s in (ordered[0], ordered[-1]))) + " s"


def _in_words(path: Network) -> str:
    return f"{show_rate(path.capacity_bps)}, {show_seconds(path.rtt_s)} round trip, {path.packet_bytes}-byte packets"


def series(
    label: str, xs: Sequence[float], figures: Sequence[Measured], *, style: SeriesStyle = "points", unit: float = 1.0
) -> Series:
    """Figures with their intervals, for a chart whose axis counts in `unit`."""
    estimates = [figure.estimate().scaled(1 / unit) for figure in figures]
    return Series(
        label, xs, [e.value for e in estimates], style, low=[e.low for e in estimates], high=[e.high for e in estimates]
    )
