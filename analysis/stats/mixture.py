"""Do counts share one rate, or do some units have a far higher one? Bayes factors over a grid of rates.

Rates that are alike may still differ by a factor of two or so, as a gamma law spreads them. Each evidence is a log
likelihood for the events one by one, so that two ways of sorting the same events into units can be compared.
"""

from functools import cached_property

import numpy as np
from scipy import special

from lossprint.base.arrays import Floats, Ints

_STEP = 2**0.25
_STEPS = np.arange(-48, 49)
_SHAPES = (3.0, 12.0, 100.0)  # Of the gamma law.
_APART = np.array([10, 14, 18, 24, 32, 44])  # In steps: from 6 times to 2,000 times.
_SHARES = np.array([1e-4, 0.001, 0.005, 0.02, 0.06, 0.12, 0.25, 0.45, 0.7])
_STRAY = 0.02  # The chance that a unit is unlike the rest of its group.


class Mixture:
    """Neither the counts nor the exposures need be whole. There must be some count.

    `shape` is that of the gamma law about each of the two rates. The larger it is, the less the units differ.
    """

    def __init__(self, counts: Floats, exposures: Floats, *, shape: float = _SHAPES[0]) -> None:
        # Units that are the same to within 2% are weighed once.
        keys = np.round(50 * np.log1p(counts)) * 10_000 + np.round(50 * np.log(exposures))
        _, self._kind, self._many = np.unique(keys, return_inverse=True, return_counts=True)
        self._counts, self._exposures = (
            np.bincount(self._kind, x)[:, None] / self._many[:, None] for x in (counts, exposures)
        )
        self._rates = counts.sum() / exposures.sum() * _STEP**_STEPS
        # The lower rate is not above the mean by much, nor the higher one below it.
        low, apart = (grid.ravel() for grid in np.meshgrid(np.arange(len(_STEPS)), _APART))
        fits = (low + apart < len(_STEPS)) & (_STEPS[low] <= 8) & (_STEPS[low] + apart >= -8)
        self._ratios = _STEP ** apart[fits]
        each = self._likelihood(shape)
        self._low, self._high = each[:, low[fits]], each[:, (low + apart)[fits]]
        self._shares = _SHARES[_SHARES * len(counts) >= 0.3]

    def _likelihood(self, shape: float) -> Floats:
        """A row for each kind of unit, and a column for each rate."""
        k, scaled = self._counts, self._rates / shape
        rising = special.gammaln(k + shape) - special.gammaln(shape)
        return np.asarray(rising + k * np.log(scaled) - (k + shape) * np.log1p(scaled * self._exposures))

    def _mixed(self, share: float) -> Floats:
        return np.asarray(np.logaddexp(np.log1p(-share) + self._low, np.log(share) + self._high))

    def _summed(self, cells: Floats, choices: int) -> float:
        """Each rate of the grid has the same prior under every hypothesis. `choices` counts its other settings."""
        return float(special.logsumexp(cells) - np.log(choices)) if cells.size else -np.inf

    @cached_property
    def alike(self) -> float:
        """The evidence that all have about one rate."""
        return self._summed(np.array([self._many @ self._likelihood(shape) for shape in _SHAPES]), len(_SHAPES))

    @cached_property
    def _split(self) -> tuple[Floats, Floats, Floats]:
        """By share and pair of rates: the evidence, the chance that all units are high, and that only some are."""
        shares, count = self._shares[:, None], self._many.sum()
        anyhow = np.array([self._many @ self._mixed(share) for share in self._shares])
        all_low = np.exp(count * np.log1p(-shares) + self._many @ self._low - anyhow)
        all_high = np.exp(count * np.log(shares) + self._many @ self._high - anyhow)
        some = np.maximum(1 - all_low - all_high, 1e-9)
        return anyhow + np.log(some / (1 - (1 - shares) ** count - shares**count + 1e-9)), all_high, some

    @cached_property
    def unlike(self) -> float:
        """The evidence that some but not all, no matter which, have a far higher rate."""
        return self._summed(self._split[0], len(self._shares) * len(_APART))

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(special.softmax(self._split[0]))

    @cached_property
    def mostly_low(self) -> float:
        """If so, the chance that the lower rate still accounts for two thirds of a typical unit's events."""
        return float(self._weights[2 * np.outer(self._shares, self._ratios) < 1 - self._shares[:, None]].sum())

    @cached_property
    def is_high(self) -> Floats:
        """If so, each unit's chance of being one of them."""
        odds, (_, all_high, some) = self._high - self._low, self._split
        chances = sum(
            np.clip((special.expit(odds + special.logit(share)) - all_high[n]) / some[n], 0, 1) @ self._weights[n]
            for n, share in enumerate(self._shares)
        )
        return np.asarray(np.asarray(chances)[self._kind])

    @cached_property
    def _outside_and_gain(self) -> tuple[Floats, Floats]:
        outside = self._mixed(_STRAY)
        return self._many @ outside, self._mixed(1 - _STRAY) - outside

    def high_in(self, units: Ints) -> float:
        """The evidence that just these have the higher rate, but for a few strays."""
        outside, gain = self._outside_and_gain
        return self._summed(outside + np.bincount(self._kind[units], minlength=len(gain)) @ gain, len(_APART))
