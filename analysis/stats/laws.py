"""The laws of gaps and sojourns.

They are written out because a fit evaluates thousands of likelihoods, and each call to a `scipy.stats` distribution
spends longer on checking its arguments than a whole likelihood takes here.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Self

import numpy as np
from scipy import special

from lossprint.base.arrays import Floats

_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


class Law(ABC):
    """A distribution of gaps, before any truncation. Its fields are its parameters, and all are positive."""

    name: ClassVar[str]

    @classmethod
    @abstractmethod
    def near(cls, mean: float, sd: float) -> Self:
        """A member with about these moments, from which to start a search."""

    @abstractmethod
    def log_density(self, x: Floats) -> Floats:
        """The logarithm of the density."""

    @abstractmethod
    def log_survival(self, x: Floats) -> Floats:
        """The logarithm of the chance of a gap above `x`."""

    @abstractmethod
    def exceeded(self, chance: Floats) -> Floats:
        """The gap that is exceeded with this chance."""

    @abstractmethod
    def mean_above(self, x: Floats) -> Floats:
        """The mean of the gaps above `x`."""

    def excess(self, x: Floats) -> Floats:
        """The integral of the survival function from `x` on."""
        with np.errstate(all="ignore"):  # Far enough out the product is 0 times infinity, and stands for 0.
            return np.fmax(np.exp(self.log_survival(x)) * (self.mean_above(x) - x), 0)


@dataclass(frozen=True)
class Exponential(Law):
    name = "exponential"
    mean: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        return cls(mean)

    def log_density(self, x: Floats) -> Floats:
        return -x / self.mean - math.log(self.mean)

    def log_survival(self, x: Floats) -> Floats:
        return -x / self.mean

    def exceeded(self, chance: Floats) -> Floats:
        return -self.mean * np.log(chance)

    def mean_above(self, x: Floats) -> Floats:
        return x + self.mean


class Geometric(Exponential):
    """The memoryless law on 1, 2, ... Its density is the probability of each."""

    name = "geometric"

    def log_density(self, x: Floats) -> Floats:
        return self.log_survival(x - 1) - math.log(self.mean)

    def log_survival(self, x: Floats) -> Floats:
        return x * math.log(max(1 - 1 / self.mean, 1e-12))

    def exceeded(self, chance: Floats) -> Floats:
        return np.ceil(np.log(chance) / self.log_survival(np.ones(1)))


@dataclass(frozen=True)
class Normal(Law):
    name = "normal"
    mean: float
    sd: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        return cls(mean, sd)

    @classmethod
    def with_moments_above_zero(cls, mean: float, sd: float) -> Self:
        """The member whose positive part has this mean and sd."""
        variations, centres = _positive_part_table()
        if sd <= variations[0] * mean:
            return cls(mean, sd if sd > 1e-15 * mean else 0.0)  # Less is lost in rounding, and would overflow a score.
        centre = float(np.interp(sd / mean, variations, centres))
        scale = mean / (centre + float(STANDARD_NORMAL.mean_above(np.array(-centre))))
        return cls(centre * scale, scale)

    def log_density(self, x: Floats) -> Floats:
        return -0.5 * ((x - self.mean) / self.sd) ** 2 - (math.log(self.sd) + _LOG_ROOT_2PI)

    def log_survival(self, x: Floats) -> Floats:
        return np.asarray(special.log_ndtr((self.mean - x) / self.sd))

    def exceeded(self, chance: Floats) -> Floats:
        return np.asarray(self.mean - self.sd * special.ndtri(chance))

    def mean_above(self, x: Floats) -> Floats:
        return self.mean + self.sd**2 * np.exp(self.log_density(x) - self.log_survival(x))

    def variance_above(self, x: Floats) -> Floats:
        """The variance of the gaps above `x`."""
        mean = self.mean_above(x)
        return self.sd**2 - (mean - self.mean) * (mean - x)

    def draw_above(self, x: float, count: int, rng: np.random.Generator) -> Floats:
        """Random gaps above `x`, drawn by the logarithms of their chances so that `x` may lie far out in the tail."""
        log_chances = self.log_survival(np.array(x)) - rng.exponential(size=count)
        return np.asarray(self.mean - self.sd * special.ndtri_exp(log_chances))


STANDARD_NORMAL = Normal(0, 1)


@cache
def _positive_part_table() -> tuple[Floats, Floats]:
    """The coefficient of variation of a normal law's positive part, ascending, against the law's mean in sds."""
    cuts = np.linspace(-7, 1.5, 40_000)
    return np.sqrt(STANDARD_NORMAL.variance_above(cuts)) / (STANDARD_NORMAL.mean_above(cuts) - cuts), -cuts


@dataclass(frozen=True)
class Lognormal(Law):
    name = "lognormal"
    median: float
    sigma: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        """The member with just these moments."""
        return cls(mean / math.hypot(1, sd / mean), math.sqrt(math.log1p((sd / mean) ** 2)))

    def _score(self, x: Floats) -> Floats:
        return np.log(np.maximum(x / self.median, 1e-300)) / self.sigma

    def log_density(self, x: Floats) -> Floats:
        z = self._score(x)
        return -z * (z / 2 + self.sigma) - (math.log(self.median * self.sigma) + _LOG_ROOT_2PI)

    def log_survival(self, x: Floats) -> Floats:
        return np.asarray(special.log_ndtr(-self._score(x)))

    def exceeded(self, chance: Floats) -> Floats:
        return np.asarray(self.median * np.exp(-self.sigma * special.ndtri(chance)))

    def mean_above(self, x: Floats) -> Floats:
        tail = special.log_ndtr(self.sigma - self._score(x)) - self.log_survival(x)
        return np.asarray(self.median * np.exp(self.sigma**2 / 2 + tail))


@dataclass(frozen=True)
class Weibull(Law):
    name = "weibull"
    scale: float
    shape: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        shape = (sd / mean) ** -1.086
        return cls(mean / special.gamma(1 + 1 / shape), shape)

    def log_density(self, x: Floats) -> Floats:
        return np.log(self.shape / x) + self.shape * np.log(x / self.scale) + self.log_survival(x)

    def log_survival(self, x: Floats) -> Floats:
        with np.errstate(over="ignore"):  # The nearly equal gaps of a probe give a huge shape.
            return -((x / self.scale) ** self.shape)

    def exceeded(self, chance: Floats) -> Floats:
        return np.asarray(self.scale * (-np.log(chance)) ** (1 / self.shape))

    def mean_above(self, x: Floats) -> Floats:
        order, reach = 1 + 1 / self.shape, -self.log_survival(x)
        return np.asarray(self.scale * special.gamma(order) * special.gammaincc(order, reach) * np.exp(reach))


@dataclass(frozen=True)
class Gamma(Law):
    name = "gamma"
    mean: float
    shape: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        return cls(mean, (mean / sd) ** 2)

    def log_density(self, x: Floats) -> Floats:
        scaled = x * self.shape / self.mean
        return self.shape * np.log(scaled) - scaled - np.log(x) - math.lgamma(self.shape)

    def log_survival(self, x: Floats) -> Floats:
        return np.asarray(np.log(special.gammaincc(self.shape, x * self.shape / self.mean)))

    def exceeded(self, chance: Floats) -> Floats:
        return np.asarray(special.gammainccinv(self.shape, chance) * self.mean / self.shape)

    def mean_above(self, x: Floats) -> Floats:
        scaled = x * self.shape / self.mean
        return np.asarray(self.mean * special.gammaincc(self.shape + 1, scaled) / special.gammaincc(self.shape, scaled))


@dataclass(frozen=True)
class Pareto(Law):
    """The form that starts at zero (Lomax). Cut at a threshold far above `scale`, it is the classical Pareto law."""

    name = "pareto"
    scale: float
    shape: float

    @classmethod
    def near(cls, mean: float, sd: float) -> Self:
        return cls(2 * mean, 3.0)

    def log_density(self, x: Floats) -> Floats:
        return math.log(self.shape / self.scale) - (self.shape + 1) * np.log1p(x / self.scale)

    def log_survival(self, x: Floats) -> Floats:
        return -self.shape * np.log1p(x / self.scale)

    def exceeded(self, chance: Floats) -> Floats:
        return self.scale * np.expm1(-np.log(chance) / self.shape)

    def mean_above(self, x: Floats) -> Floats:
        return x + (self.scale + x) / (self.shape - 1) if self.shape > 1 else np.full_like(x, np.inf)


LAWS: tuple[type[Law], ...] = (Exponential, Normal, Pareto, Lognormal, Weibull, Gamma)


@dataclass(frozen=True)
class Truncated:
    """What a threshold leaves of a law: its part from `low` to `high`."""

    law: Law
    low: float = 0.0
    high: float = math.inf

    def _ends(self) -> tuple[float, float]:
        """The logarithm of the chance of exceeding `low`, and the share of those gaps that stay below `high`."""
        with np.errstate(divide="ignore"):
            above_low, above_high = self.law.log_survival(np.array([self.low, self.high]))
        return float(above_low), float(-np.expm1(above_high - above_low))

    def log_density(self, x: Floats) -> Floats:
        """The logarithm of the density, for `x` between the ends."""
        above_low, kept = self._ends()
        return np.asarray(self.law.log_density(x) - above_low - np.log(kept))

    def cdf(self, x: Floats) -> Floats:
        """The chance of a gap of at most `x`."""
        above_low, kept = self._ends()
        with np.errstate(divide="ignore"):
            return -np.expm1(self.law.log_survival(np.clip(x, self.low, self.high)) - above_low) / kept

    def quantile(self, chance: Floats) -> Floats:
        """The inverse of `cdf`."""
        above_low, kept = self._ends()
        return self.law.exceeded(math.exp(above_low) * (1 - chance * kept))

    @property
    def mean(self) -> float:
        """The mean of the gaps that are left."""
        _, kept = self._ends()
        with np.errstate(divide="ignore"):
            whole = float(self.law.mean_above(np.array([self.low]))[0])
        return (
            whole if kept == 1 else (whole - (1 - kept) * float(self.law.mean_above(np.array([self.high]))[0])) / kept
        )
