"""How a path loses packets: how many, in what bursts, and with gaps of what law."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.settings import Setting
from lossprint.schema.summary.section import Section, unstored

ThresholdSource = Literal["data", "given", "round trip", "paper", "consecutive"]
Caution = Literal["one scale", "cuts bursts", "merges bursts"]
Fit = Literal["fits", "does not fit", "too little data"]


class Losses(Section):
    """Counts and rates of every loss. The counters of TCP's own reactions need a capture."""

    count: int | None
    count_reason: str | None = None
    segments: int | None
    rate: Estimate
    watched_s: float | None
    per_s: Estimate
    events: int | None
    event_rate: Estimate
    retransmissions: int | None
    needless_retransmissions: int | None
    timeouts: int | None
    reordered: int | None
    duplicates: int | None
    ecn_marks: int | None
    capture_missed: int | None


class Gaps(Section):
    """Gaps within bursts or between them. Only the keys in the unit of their scale are present."""

    count: int | None = None
    censored_count: int | None = None
    """Gaps that a run's start or end cut short."""
    mean_s: Estimate | None = None
    sd_s: Estimate | None = None
    mean_packets: Estimate | None = None
    sd_packets: Estimate | None = None
    mean_bytes: Estimate | None = None
    sd_bytes: Estimate | None = None


class Scale(Section):
    """Bursts on one scale: time, packets sent or bytes sent."""

    two_scales: bool
    """Whether the gaps fall into a short and a long group. If not, bursts are an artefact of the threshold."""
    threshold_s: float | None = None
    threshold_packets: float | None = None
    threshold_bytes: float | None = None
    count: int | None
    mean_size: Estimate
    largest_size: int | None
    within: Gaps
    between: Gaps


class Sensitivity(Section):
    """The bursts at another threshold."""

    threshold_s: float
    count: int
    mean_size: float | None
    within_mean_s: float | None
    whole_between_mean_s: float | None


class BurstSummary(Scale):
    """Bursts by time on the whole path, then on the other scales and, with several streams, flow by flow."""

    threshold_s_reason: str | None = None
    threshold_source: ThresholdSource
    cautions: list[str] = []
    sensitivity: list[Sensitivity]
    by_packets: Scale | None
    by_bytes: Scale | None
    by_flow: dict[Literal["time", "packets", "bytes"], Scale | None] | None = None
    doubts: tuple[Caution, ...] = unstored(())
    short_runs: tuple[float, float] | None = unstored(None)
    """The usual run's length and the time from burst to burst, if few gaps between bursts were seen whole."""


class Hypothesis(Section):
    """One test of one sample."""

    verdict: Fit
    reason: str = ""
    count: int
    statistic: float | None
    p_value: float | None
    effect_size: float | None
    tolerance: float | None
    """An effect up to this size is accepted whatever the p-value, as large samples reject harmless differences."""


class EachBurst(Hypothesis):
    """The share of bursts whose own gaps pass as exponential."""

    passing_ad: Estimate
    passing_ks: Estimate
    expected_share: float


class LawScore(Section):
    """How well one law fits the gaps."""

    law: str
    parameters: dict[str, Estimate]
    bic_above_best: float
    distance: float | None


class GapTests(Section):
    """Whether gaps are exponential `within` bursts, normal `between` them, independent and stationary."""

    level: float
    setting: Setting | None = None
    """The only runs that were tested, if the gaps differ between settings."""
    ad: dict[Literal["within", "between"], Hypothesis]
    ks: dict[Literal["within", "between"], Hypothesis]
    bds: dict[Literal["within", "between", "sizes"], Hypothesis]
    each_burst: EachBurst
    stationarity: Hypothesis
    laws: dict[Literal["within", "between"], list[LawScore]]
