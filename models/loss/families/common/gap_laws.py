"""The laws that the renewal families mix, each given by the mean and spread that its gaps really have."""

import math
from functools import cache
from typing import Protocol

import numpy as np
from scipy.special import log_ndtr, ndtr

from lossprint.base.arrays import Floats
from lossprint.schema import process
from lossprint.schema.process import Clock

MAX_NORMAL_SPREAD = 0.8
"""The largest sd over mean for normal gaps. Beyond it most of the bell lies below zero, and is cut away."""

_LOG_ROOT_TAU = 0.5 * math.log(2 * math.pi)


class GapLaw(Protocol):
    """A law of gaps. On the packet clock a gap of `n` is given to `survival` and `excess` as `n - 1`."""

    mean: float

    def log_density(self, gap: Floats) -> Floats:
        """The log of the density or, on the packet clock, of the probability."""

    def survival(self, length: Floats) -> Floats:
        """The chance that a gap is longer."""

    def excess(self, length: Floats) -> Floats:
        """The integral of `survival` from `length` on."""

    def sojourn(self) -> process.Sojourn:
        """The law as a player draws it."""


class Memoryless:
    """Exponential gaps, or geometric ones on the packet clock."""

    def __init__(self, mean: float, clock: Clock) -> None:
        self.mean = mean
        self._shortest = 0.0 if clock == "time" else 1.0
        self._decay = 1 / mean if clock == "time" else -math.log(max(1 - 1 / mean, 1e-12))

    def log_density(self, gap: Floats) -> Floats:
        return (self._shortest - gap) * self._decay - math.log(self.mean)

    def survival(self, length: Floats) -> Floats:
        return np.exp(-self._decay * length)

    def excess(self, length: Floats) -> Floats:
        return self.mean * self.survival(length)

    def sojourn(self) -> process.Sojourn:
        return process.Exponential(mean=self.mean)


class CutNormal:
    """A normal law without its negative part. `mean` and `sd` hold after the cut."""

    def __init__(self, mean: float, sd: float, clock: Clock) -> None:
        self.mean = mean
        self._rounding = 0.0 if clock == "time" else 0.5
        spreads, centres = _cut_normal_table()
        if sd <= spreads[0] * mean:
            self._centre, self._scale, self._kept = mean, sd, 1.0
        else:
            z = float(np.interp(sd / mean, spreads, centres))
            self._kept = float(ndtr(z))
            self._scale = mean / (z + math.exp(-z * z / 2 - _LOG_ROOT_TAU) / self._kept)
            self._centre = z * self._scale

    def log_density(self, gap: Floats) -> Floats:
        return -0.5 * ((gap - self._centre) / self._scale) ** 2 - math.log(self._scale * self._kept) - _LOG_ROOT_TAU

    def survival(self, length: Floats) -> Floats:
        return np.asarray(ndtr((self._centre - self._rounding - length) / self._scale) / self._kept)

    def excess(self, length: Floats) -> Floats:
        z = (self._centre - length) / self._scale
        return np.asarray(np.maximum(np.exp(-z * z / 2 - _LOG_ROOT_TAU) + z * ndtr(z), 0) * self._scale / self._kept)

    def sojourn(self) -> process.Sojourn:
        return process.Normal(mean=self._centre, sd=self._scale) if self._scale else process.Fixed(length=self.mean)


class Lognormal:
    """Gaps whose logarithm is normal."""

    def __init__(self, mean: float, sd: float, clock: Clock) -> None:
        self.mean = mean
        self._rounding = 0.0 if clock == "time" else 0.5
        self._sigma = math.sqrt(math.log1p((sd / mean) ** 2))
        self._mu = math.log(mean) - self._sigma**2 / 2

    def _score(self, length: Floats) -> Floats:
        return (np.log(np.maximum(length, 1e-300)) - self._mu) / self._sigma

    def log_density(self, gap: Floats) -> Floats:
        z = self._score(gap)
        return -z * (z / 2 + self._sigma) - (self._mu + math.log(self._sigma) + _LOG_ROOT_TAU)

    def survival(self, length: Floats) -> Floats:
        return np.asarray(ndtr(-self._score(length + self._rounding)))

    def excess(self, length: Floats) -> Floats:
        z = self._score(length)
        return np.asarray(np.maximum(self.mean * ndtr(self._sigma - z) - length * ndtr(-z), 0))

    def sojourn(self) -> process.Sojourn:
        if not self._sigma:
            return process.Fixed(length=self.mean)
        return process.Lognormal(median=math.exp(self._mu), sigma=self._sigma)


@cache
def _cut_normal_table() -> tuple[Floats, Floats]:
    """Sd over mean after the cut, ascending, against the centre in sds before it."""
    centres = np.linspace(7, -1.5, 40_000)
    lift = np.exp(-(centres**2) / 2 - _LOG_ROOT_TAU - log_ndtr(centres))
    return np.sqrt(1 - lift * (centres + lift)) / (centres + lift), centres
