"""Intervals for shares, counts and means."""

import math

import numpy as np
from scipy import special

from lossprint.analysis.stats.law_fit import log_interval
from lossprint.base.arrays import Floats
from lossprint.base.estimate import CONFIDENCE, Estimate, Z

_TAIL = (1 - CONFIDENCE) / 2


def share(hits: float, trials: float) -> Estimate:
    """A proportion with Clopper and Pearson's interval."""
    if trials <= 0:
        return Estimate.unknown("nothing to count")
    low = special.betaincinv(hits, trials - hits + 1, _TAIL) if hits else 0.0
    high = special.betaincinv(hits + 1, trials - hits, 1 - _TAIL) if hits < trials else 1.0
    return Estimate(hits / trials, float(low), float(high))


def rate(count: float, exposure: float, *, dispersion: float = 1.0) -> Estimate:
    """Events for each unit of exposure. `dispersion` is the count's variance over its mean: 1 for a Poisson count.

    With no event, the upper bound is what remains.
    """
    if exposure <= 0:
        return Estimate.unknown("nothing was observed")
    independent = count / dispersion
    low = special.gammaincinv(independent, _TAIL) if count else 0.0
    high = special.gammaincinv(independent + 1, 1 - _TAIL)
    return Estimate(count / exposure, float(low) * dispersion / exposure, float(high) * dispersion / exposure)


def mean(values: Floats, *, what: str) -> Estimate:
    """The mean of independent values that are not negative. `what` names them, in the plural."""
    if not len(values):
        return Estimate.unknown(f"there are no {what}")
    value = float(np.mean(values))
    if len(values) < 3 or value <= 0:
        return Estimate(value, reason=f"too few {what} for an interval")
    return log_interval(value, float(np.std(values, ddof=1)) / value / math.sqrt(len(values)), len(values))


def median(values: Floats) -> Estimate:
    """The median of independent values, bounded by the ranks that a fair coin's count would reach."""
    reach = Z / 2 / math.sqrt(len(values))
    value, low, high = map(float, np.quantile(values, np.clip([0.5, 0.5 - reach, 0.5 + reach], 0, 1)))
    return Estimate(value, low, high)
