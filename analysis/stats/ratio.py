"""The ratio of two rates, each from runs whose amounts come in bursts and drift."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.tallies import Tally

_MOST_GROUPS = 12  # Neighbouring runs may be alike, so many are joined into a few groups.
ENOUGH_RUNS = 3  # From this many, their spread replaces an assumed variance.


class Spread(NamedTuple):
    """A variance, and the degrees of freedom of its estimate."""

    variance: float = 0.0
    freedom: float = math.inf

    @classmethod
    def total(cls, parts: Sequence[Self]) -> Self:
        """The sum of independent parts, by Satterthwaite's rule."""
        variance = sum(part.variance for part in parts)
        doubt = sum((part.variance / variance) ** 2 / part.freedom for part in parts) if variance else 0
        return cls(variance, 1 / doubt if doubt else math.inf)

    def times(self, factor: float) -> Self:
        """The variance scaled."""
        return type(self)(self.variance * factor, self.freedom)


def spread_of(amounts: Floats, exposures: Floats) -> Spread:
    """That of the total of two or more independent batches, which need not be equally long."""
    shares = exposures / exposures.sum()
    residuals = amounts - shares * amounts.sum()
    return Spread(float(np.sum(residuals**2 / np.maximum(1 - shares, 1e-9))), max(1 / float(shares @ shares) - 1, 1))


def joined(values: Floats, count: int) -> Floats:
    """The sums of at most `count` stretches of neighbouring values."""
    count = min(count, len(values))
    return np.add.reduceat(values, np.arange(count) * len(values) // count)


@dataclass(frozen=True, kw_only=True)
class Rate:
    """An amount for each unit of exposure."""

    value: float
    exposure: float
    runs: int
    burst: float
    """The amount that comes at once."""
    within: Spread
    """What chance inside the runs does to the value."""
    between: Spread
    """What the runs differ by beyond that."""

    @classmethod
    def of(cls, runs: Sequence[Tally]) -> Self:
        """From repeats, in the order of time."""
        amounts, exposures = np.array([(run.amount, run.exposure) for run in runs]).T
        amount, exposure = float(amounts.sum()), float(exposures.sum())
        shown = len(runs) >= ENOUGH_RUNS
        within = Spread.total(
            [Spread(x.amount) if x.assumed and shown else Spread(x.variance, x.freedom) for x in runs]
        )
        seen = spread_of(joined(amounts, _MOST_GROUPS), joined(exposures, _MOST_GROUPS)) if len(runs) > 1 else Spread()
        lumpy = seen.variance if any(run.assumed for run in runs) else 0
        return cls(
            value=amount / exposure,
            exposure=exposure,
            runs=len(runs),
            burst=max(within.variance, lumpy) / amount if amount else 1.0,
            within=within.times(exposure**-2),
            between=Spread(max(seen.variance - within.variance, 0), seen.freedom).times(exposure**-2),
        )

    @classmethod
    def mean(cls, rates: Sequence[Self]) -> Self:
        """Of independent rates, each of which counts the same however long it was measured."""
        count = len(rates)
        return cls(
            value=sum(rate.value for rate in rates) / count,
            exposure=count * min(rate.exposure for rate in rates),
            runs=max(rate.runs for rate in rates),
            burst=max(rate.burst for rate in rates),
            within=Spread.total([rate.within for rate in rates]).times(count**-2),
            between=Spread.total([rate.between for rate in rates]).times(count**-2),
        )

    @property
    def variance(self) -> float:
        """Of the value."""
        return self.within.variance + self.between.variance

    def estimate(self, confidence: float) -> Estimate:
        """The value with its interval."""
        tail = (1 - confidence) / 2
        widened = _widening([self.within, self.between], tail) * self.variance

        def quantile(law: _Gamma, share: float) -> float:
            return law.mean * float(special.gammaincinv(law.shape, share)) / law.shape

        low = quantile(_Gamma.of(self.value, widened), tail) if self.value else 0.0
        return Estimate(self.value, low, quantile(_Gamma.of(self.value, widened, self.burst / self.exposure), 1 - tail))


class _Gamma(NamedTuple):
    mean: float
    shape: float

    @classmethod
    def of(cls, value: float, variance: float, more: float = 0.0) -> Self:
        """An upper bound allows for one more burst, as Fay and Feuer's does. For a Poisson count that is exact."""
        mean = value + more
        return cls(mean, 1 / max((variance + more**2) / mean**2, 1e-9))


def _widening(parts: Sequence[Spread], tail: float) -> float:
    """A variance that is itself uncertain counts for more, by as much as Student's law is wider than the normal."""
    freedom = min(max(Spread.total(parts).freedom, 2), 1e6)
    return float(special.stdtrit(freedom, tail) / special.ndtri(tail)) ** 2


def _varying_like(rate: Rate, other: Rate) -> Rate:
    """One or two runs are taken to differ from their repeats at least as much as the other side's more runs do."""
    if rate.runs >= min(ENOUGH_RUNS, other.runs) or not other.value:
        return rate
    borrowed = other.between.times(other.runs / rate.runs * (rate.value / other.value) ** 2)
    return replace(rate, between=max(rate.between, borrowed))


def ratio(first: Rate, second: Rate, confidence: float) -> Estimate:
    """The second over the first. If the first is zero, only a lower bound is left."""
    tail, burst = (1 - confidence) / 2, max(first.burst, second.burst)
    first, second = _varying_like(first, second), _varying_like(second, first)
    sides = [side for side in (first, second) if side.value]
    between = [side.between.times(side.value**-2) for side in sides]
    if len(sides) == 2 and min(first.runs, second.runs) == 1:  # Both are then one estimate.
        between = [Spread(between[0].variance + between[1].variance, min(part.freedom for part in between))]
    widening = _widening([*(side.within.times(side.value**-2) for side in sides), *between], tail)

    def at_least(top: Rate, bottom: Rate) -> float:
        if not top.value:
            return 0.0
        over = _Gamma.of(top.value, widening * top.variance)
        under = _Gamma.of(bottom.value, widening * bottom.variance, burst / bottom.exposure)
        return over.mean / under.mean * float(special.fdtri(2 * over.shape, 2 * under.shape, tail))

    inverse = at_least(first, second)
    value = second.value / first.value if first.value else None
    return Estimate(value, at_least(second, first), 1 / inverse if inverse > 1e-300 else None)
