"""`summary.json`: every figure that lossprint found on one path. Each module beside this holds related sections."""

from typing import Any, Literal, Self

from lossprint.base.estimate import Estimate
from lossprint.schema.model import ClockFinding, Imitated, ModelSummary, Ranked, Traits
from lossprint.schema.process import Clock, Scope
from lossprint.schema.summary.clients import Clients
from lossprint.schema.summary.findings import Finding
from lossprint.schema.summary.hops import BothWays, Hops
from lossprint.schema.summary.limit import Limit
from lossprint.schema.summary.losses import BurstSummary, GapTests, Losses
from lossprint.schema.summary.path import Cause, MeasuredPath, Synchronization
from lossprint.schema.summary.replay import Replay
from lossprint.schema.summary.section import Section, with_estimates
from lossprint.schema.summary.tallies import RunTallies
from lossprint.schema.summary.throughput import Recommendation, Throughput


class Parameter(Section):
    """One of the chosen model's numbers."""

    name: str
    value: Estimate
    meaning: str


class Mmpp(Section):
    """The Markov-modulated Poisson process that fits best."""

    unit: Literal["s", "packet"]
    scope: Scope | None = None
    generator: tuple[tuple[float, ...], ...]
    rates: tuple[float, ...]


class ChosenModel(Section):
    """What the page shows of model.json."""

    family: str | None
    clock: Clock | None
    scope: Scope | None
    description: str
    left_out: str | None
    parameters: list[Parameter]
    summary: ModelSummary
    clock_and_scope: ClockFinding | None
    traits: Traits | None
    imitation: tuple[Imitated, ...] = ()
    ranking: tuple[Ranked, ...]
    mmpp: Mmpp | None
    advice: tuple[str, ...]


class Host(Section):
    """One end of the latest run."""

    role: Literal["sender", "receiver"]
    name: str
    kernel: str | None
    iperf: str | None


class Sources(Section):
    """Where the data came from."""

    lossprint_version: str
    inputs: tuple[str, ...]
    runs: int
    held_out: list[str]
    start: float | None
    end: float | None
    captured_at: list[str]
    hosts: list[Host]
    emulated: str | None = None
    """If the path is a lab's: a sentence that says so, and what was set."""
    seed: int


class OtherPath(Section):
    """Another path of the same input, and the folder of its results."""

    name: str
    folder: str


class Summary(Section):
    """Every figure on a path's report."""

    format_version: Literal[1] = 1
    """1. Later releases may add keys."""
    answer: list[str] = []
    """The paragraphs that open the page."""
    clients: Clients | None = None
    path: MeasuredPath
    losses: Losses
    hops: Hops | None = None
    directions: BothWays | None = None
    bursts: BurstSummary
    tests: GapTests
    synchronization: Synchronization
    cause: Cause
    limit: Limit = Limit.unknown("these results are from an earlier release")
    findings: list[Finding] = []
    throughput: Throughput
    recommendation: Recommendation
    model: ChosenModel
    warnings: list[str]
    """What weakens the results."""
    provenance: Sources
    other_paths: list[OtherPath] = []
    replay: Replay | None = None
    tallies: list[RunTallies] = []

    @classmethod
    def from_json(cls, stored: Any) -> Self:
        """From the content of a summary.json."""
        return cls.model_validate(with_estimates(stored, cls))
