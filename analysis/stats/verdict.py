"""What a statistical test concludes."""

from dataclasses import dataclass
from typing import Literal, Self

LEVEL = 0.05
ENOUGH = 30
"""Passing a test says almost nothing about a smaller sample."""

Verdict = Literal["fits", "does not fit", "too little data"]


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One test of one sample."""

    verdict: Verdict
    reason: str
    count: int
    statistic: float | None = None
    p_value: float | None = None
    effect_size: float | None = None
    tolerance: float | None = None
    """An effect up to this size is accepted whatever the p-value, as large samples reject harmless differences."""

    @classmethod
    def untested(cls, count: int, needed: int) -> Self:
        """For a sample too small to compute the test."""
        return cls(verdict="too little data", reason=f"the test needs {needed} values and has {count}", count=count)

    @classmethod
    def judged(cls, *, count: int, statistic: float, p_value: float, effect_size: float, tolerance: float) -> Self:
        """Weigh a p-value against the sample's size and the effect's."""
        verdict: Verdict
        if p_value < LEVEL and abs(effect_size) > tolerance:
            verdict, reason = "does not fit", "the difference is significant and above the tolerance"
        elif count < ENOUGH:
            verdict, reason = "too little data", f"not rejected, but passing means little below {ENOUGH} values"
        elif p_value < LEVEL:
            verdict, reason = "fits", "the difference is significant but within the tolerance"
        else:
            verdict, reason = "fits", "no significant difference"
        return cls(
            verdict=verdict,
            reason=reason,
            count=count,
            statistic=statistic,
            p_value=p_value,
            effect_size=effect_size,
            tolerance=tolerance,
        )
