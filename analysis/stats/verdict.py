"""What a statistical test concludes."""

from lossprint.schema.summary.losses import Fit, Hypothesis

LEVEL = 0.05
ENOUGH = 30
"""Passing a test says almost nothing about a smaller sample."""


def untested(count: int, reason: str, verdict: Fit = "too little data") -> Hypothesis:
    """For a sample on which the test cannot be computed."""
    return Hypothesis(
        verdict=verdict, reason=reason, count=count, statistic=None, p_value=None, effect_size=None, tolerance=None
    )


def too_few(count: int, needed: int) -> Hypothesis:
    """For a sample that is too small."""
    return untested(count, f"the test needs {needed} values and has {count}")


def judged(*, count: int, statistic: float, p_value: float, effect_size: float, tolerance: float) -> Hypothesis:
    """Weigh a p-value against the sample's size and the effect's."""
    rejected = p_value < LEVEL and abs(effect_size) > tolerance
    return Hypothesis(
        verdict="does not fit" if rejected else "too little data" if count < ENOUGH else "fits",
        count=count,
        statistic=statistic,
        p_value=p_value,
        effect_size=effect_size,
        tolerance=tolerance,
    )
