"""What `lossprint compare` found."""

from typing import Any, Literal

from lossprint.base.estimate import Estimate, plain
from lossprint.schema.settings import Setting
from lossprint.schema.summary.section import Section, unstored

Verdict = Literal["worse", "better", "same", "unknown"]


class Change(Section):
    """One figure of B against that of A."""

    verdict: Verdict
    ratio: Estimate
    """B over A."""
    margin: float
    """A ratio from 1 / (1 + margin) to 1 + margin counts as the same."""
    unit: Literal["per packet", "per second", "bps"]
    a: Estimate
    b: Estimate
    data_needed: float | None = None
    """How many times as much data should settle an `unknown`."""
    differing: list[Setting] = unstored([])
    """Of several settings, those that differ clearly when taken alone."""


class Side(Section):
    """What was compared, of one input."""

    input: str
    source: str | None
    destination: str | None
    tcp: bool
    """False for probes and tables."""
    runs: int
    duration_s: float | None
    """Of all those runs together."""
    base_rtt_s: float | None
    settings: list[Setting]
    window_kept: Estimate = unstored(Estimate(None))
    left_out: int = unstored(0)
    """Runs at settings that the other side lacks."""
    assumed: bool = unstored(False)
    earlier_release: bool = unstored(False)


class Comparison(Section):
    """B against A."""

    format_version: Literal[1] = 1
    answer: str = ""
    loss_rate: Change
    goodput: Change
    confidence: float
    """The level of the intervals here. It is higher than elsewhere, since either of two figures may raise an alarm."""
    a: Side
    b: Side
    notes: list[str] = []
    """What else differs between the sides, and what the intervals do not cover."""
    warnings: list[str] = []
    """What weakens either input."""

    @property
    def worse(self) -> bool:
        """Whether either figure is."""
        return "worse" in (self.loss_rate.verdict, self.goodput.verdict)

    @property
    def summary(self) -> dict[str, Any]:
        """As `--format json` prints it."""
        return dict(plain(self))
