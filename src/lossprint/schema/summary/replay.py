"""How a model's replay compares with measured runs."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.settings import HasSetting
from lossprint.schema.summary.section import Section

SAMPLES = "samples"

Verdict = Literal["pass", "fail", "too little data"]


class Comparison(Section):
    """One figure, measured and replayed."""

    measured: Estimate
    replayed: Estimate
    error: Estimate
    """Replayed over measured, less one."""
    margin: float
    verdict: Verdict
    in_each_others_intervals: bool | None
    """Hacker et al.'s criterion, or null if there are no intervals."""


class ModelComparison(Comparison):
    """The model's figure, beside that of independent loss at the same rate."""

    title: str = ""
    bernoulli: Comparison | None


class ReplayedSetting(Section, HasSetting):
    """How the model did at one setting."""

    title: str = ""
    measured_runs: int
    replayed_runs: int
    figures: dict[str, ModelComparison]
    """TCP has `goodput_bps`, `loss_rate`, `mean_burst_size` and `time_between_bursts_s`. Probes have their own."""


class Replay(Section):
    """What `lossprint validate` found."""

    engine: str
    """`samples` for probes and series, which need no TCP."""
    model: str
    path: str
    margin: float
    burst_threshold_s: float
    seed: int
    notes: list[str]
    verdict: Verdict
    answer: str = ""
    details: str = ""
    bernoulli_verdict: Verdict | None
    loads: list[ReplayedSetting]
