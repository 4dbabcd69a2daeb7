"""What every study is: a plan of trials, and a reading of their outcomes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from lossprint.base.errors import LossprintError
from lossprint.base.units import show_rate, show_seconds
from lossprint.collectors.lab.topology import Topology
from lossprint.models.loss.file import ModelFile
from lossprint.models.simulation.outcome import PERIODS, Outcome, Period
from lossprint.models.simulation.trial import Engine, Flow, Trial
from lossprint.reports.figures.study import Chart, Series, SeriesStyle
from lossprint.schema.process import LossProcess
from lossprint.studies.claims import Claim
from lossprint.studies.measured import Measured

Preset = Literal["tiny", "quick", "full"]

_ENOUGH_REPEATS = 3
_RATES_BPS, _RTTS_S, _MAX_PATH_PACKETS = (1e5, 4e10), (1e-4, 5.0), 100_000


@dataclass(frozen=True)
class Setup:
    """What the user chose."""

    engine: Engine
    preset: Preset
    model: ModelFile | None = None
    seed: int = 0


class Path(NamedTuple):
    """The paper's path, or the user's in its place."""

    rate_bps: float
    rtt_s: float
    mtu: int = 1500
    loss: LossProcess | None = None

    @property
    def packets(self) -> float:
        """The bandwidth-delay product."""
        return self.rate_bps * self.rtt_s / (8 * self.mtu)

    def __str__(self) -> str:
        return f"{show_rate(self.rate_bps)}, {show_seconds(self.rtt_s)} round trip, {self.mtu}-byte packets"


class Effort(NamedTuple):
    """How often and how long each trial runs."""

    repeats: int
    warm_up_s: float
    measured_s: float
    path: Path | None = None
    """A smaller path than the paper's, where that would cost too much."""


class Results:
    """The outcomes of a plan, by the study's own labels."""

    def __init__(self, outcomes: Mapping[Hashable, Sequence[Outcome]]) -> None:
        self._outcomes = outcomes

    def whole(self, cell: Hashable) -> list[Period]:
        """Each repeat as one period."""
        return [Period.joined(outcome.periods) for outcome in self._outcomes[cell]]

    def measure(self, cell: Hashable, figure: Callable[[Period], float]) -> Measured:
        """A figure's mean over repeats. Where those are too few for an interval, it comes from their periods."""
        outcomes = self._outcomes[cell]
        if len(outcomes) >= _ENOUGH_REPEATS:
            measured = Measured.of(map(figure, self.whole(cell)))
        else:
            measured = Measured.mean([_jackknifed(outcome.periods, figure) for outcome in outcomes])
        return replace(measured, fell_behind=any(outcome.fell_behind for outcome in outcomes))


def _jackknifed(periods: list[Period], figure: Callable[[Period], float]) -> Measured:
    """The whole run's figure, with the error that shows as each period is left out.

    A mean over the periods would not do: in a short one, noise alone lowers a figure like Jain's index.
    """
    rests = [periods[:out] + periods[out + 1 :] for out in range(len(periods))]
    spread = Measured.of(figure(Period.joined(rest)) for rest in rests if rest)
    return replace(spread, value=figure(Period.joined(periods)), error=spread.error * (len(periods) - 1))


class Study(ABC):
    """One paper's experiments."""

    title: ClassVar[str]
    paper: ClassVar[str]
    papers_path: ClassVar[Path]
    efforts: ClassVar[Mapping[tuple[Engine, Preset], Effort]]
    max_lab_rate_bps: ClassVar[float] = 100e6
    """A user's faster path is slowed to this in the lab."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.effort = self.efforts[setup.engine, setup.preset]
        self.in_lab = setup.engine == "lab"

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
    def path(self) -> Path:
        """The path that the trials run on. A model replaces as much of the paper's as it knows."""
        own = self.effort.path or self.papers_path
        if self.setup.model is None:
            return own
        facts = self.setup.model.path
        rate_bps = facts.capacity_bps or own.rate_bps
        path = Path(
            rate_bps=min(rate_bps, self.max_lab_rate_bps) if self.in_lab else rate_bps,
            rtt_s=facts.base_rtt_s or own.rtt_s,
            mtu=min(max(facts.mss_bytes + 52, 576), 9000) if facts.mss_bytes else own.mtu,
            loss=self.setup.model.process(),
        )
        in_range = _RATES_BPS[0] <= path.rate_bps <= _RATES_BPS[1] and _RTTS_S[0] <= path.rtt_s <= _RTTS_S[1]
        if not in_range or path.packets > _MAX_PATH_PACKETS:
            raise LossprintError(
                f"The model's path ({path}) is beyond a study, which takes {' to '.join(map(show_rate, _RATES_BPS))}, "
                f"{' to '.join(map(show_seconds, _RTTS_S))}, and up to {_MAX_PATH_PACKETS:,} packets in flight. "
                "Change `path` in a copy of the model."
            )
        return path

    @property
    def cost(self) -> float:
        """The packets that the trials send, over those that the preset was sized for."""
        own = self.effort.path or self.papers_path
        return (self.path.rate_bps / self.path.mtu) / (own.rate_bps / own.mtu)

    @property
    def traffic_bps(self) -> float:
        """What the hosts of one trial send at most. It decides how many lab trials can run side by side."""
        return self.path.rate_bps

    def trial(
        self,
        network: Topology,
        flows: Sequence[Flow],
        *,
        watched: Sequence[str] = (),
        trace_every_s: float | None = None,
        jitter_s: float = 0.0,
    ) -> Trial:
        """A trial of this study's length."""
        return Trial(
            engine=self.setup.engine,
            network=network,
            flows=tuple(flows),
            watched=tuple(watched),
            start_within_s=self._start_within_s,
            warm_up_s=self.effort.warm_up_s,
            measured_s=self.effort.measured_s,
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

    def results(self, outcomes: Mapping[str, Outcome]) -> Results:
        """The outcomes of all trials, which are given by the trials' names, arranged by cell."""
        return Results({cell: [outcomes[trial.name] for trial in trials] for cell, trials in self.trials().items()})

    def settings(self) -> dict[str, str]:
        """How the study was run, in words."""
        repeats, warm_up_s, measured_s, _ = self.effort
        samples = f"{repeats} independent runs" if repeats >= _ENOUGH_REPEATS else f"the {PERIODS} periods of each run"
        return {
            "Path": self._describe_path(),
            "Runs": f"Each is measured for {measured_s:g} s after a warm-up of {warm_up_s:g} s. Flows start at random "
            f"in the first {self._start_within_s:g} s. Intervals come from {samples}.",
            "TCP": "Linux's Reno with SACK, timestamps, delayed ACKs and its own loss recovery, unless stated."
            if self.in_lab
            else "ns-2's Sack1 with an ACK for every packet, unless stated.",
            **self.choices(),
        }

    def _describe_path(self) -> str:
        text, model = f"{self.path}.", self.setup.model
        if model is None:
            scaled = f" That is scaled down from the paper's {self.papers_path}."
            return text + (scaled if self.path != self.papers_path else "")
        if not model.path.capacity_bps or not model.path.base_rtt_s:
            text += " Your model lacks the rate or the round trip, so the study's own stands in."
        if model.path.capacity_is_lower_bound:
            text += " Your path never filled, so its real rate may be higher."
        if (model.path.capacity_bps or 0) > self.path.rate_bps:
            text += f" Your path's {show_rate(model.path.capacity_bps or 0)} is slowed to what the lab can hold."
        return f"{text} The loss is your model's. {model.description}"


def series(
    label: str, xs: Sequence[float], figures: Sequence[Measured], *, style: SeriesStyle = "points", unit: float = 1.0
) -> Series:
    """Figures with their intervals, for a chart whose axis counts in `unit`."""
    estimates = [figure.estimate().scaled(1 / unit) for figure in figures]
    return Series(
        label, xs, [e.value for e in estimates], style, low=[e.low for e in estimates], high=[e.high for e in estimates]
    )
