"""Bursts of geometric size with exponential gaps inside, parted by normal or lognormal gaps."""

import numpy as np

from lossprint.models.loss.family import Family, Figures, Parameter, Values
from lossprint.models.loss.gap_laws import CutNormal, GapLaw, Lognormal, Memoryless, check_normal_spread
from lossprint.models.loss.process import State


class BurstRenewal(Family):
    """The loss that Hacker, Noble and Athey describe, as one law of gaps: each is short or long by a coin's toss."""

    name = "burst_renewal"
    title = "Burst renewal"
    clocks = ("time", "packets")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            Parameter("mean_burst_size", "Mean number of losses in a burst", "losses", low=1.0),
            self.length("within_mean", "Mean gap within a burst"),
            self.length("between_mean", "Mean gap between bursts"),
            self.length("between_sd", "Standard deviation of the gap between bursts", may_be_zero=True),
        )

    def check(self, values: Values) -> None:
        super().check(values)
        self._check_spread(values[2], values[3])

    def machine(self, values: Values) -> tuple[State, ...]:
        parts = self._parts(values)
        shares = tuple(share for share, _ in parts)
        return tuple(State(sojourn=law.sojourn(), next=shares, strike_on_entry=True) for _, law in parts)

    def summary(self, values: Values) -> Figures:
        size, within, between, _ = values
        (_, short), (_, long) = self._parts([*values[:3], max(values[3], 1e-3 * between)])
        # The best threshold is the one that puts the fewest gaps on the wrong side.
        cuts = np.geomspace(min(within, between) / 2, between, 200)
        cuts = np.floor(cuts) if self.clock == "packets" else cuts
        cut = float(cuts[np.argmin((size - 1) * short.survival(cuts) + 1 - long.survival(cuts))])
        return Figures(size / ((size - 1) * within + between), size, between, cut + 0.5 * (self.clock == "packets"))

    def dispersion(self, values: Values) -> float:
        """The variance over the mean of the loss count in a long window: a gap's variance over its squared mean."""
        size, within, between, sd = values
        within_square = 2 * within**2 - within * (self.clock == "packets")
        return ((size - 1) * within_square + between**2 + sd**2) / size * self.summary(values).rate ** 2 - 1

    def _parts(self, values: Values) -> list[tuple[float, GapLaw]]:
        size, within, between, sd = values
        return [(1 - 1 / size, Memoryless(within, self.clock)), (1 / size, self._long_law(between, sd))]

    def _long_law(self, mean: float, sd: float) -> GapLaw:
        return CutNormal(mean, sd, self.clock)

    def _check_spread(self, mean: float, sd: float) -> None:
        check_normal_spread(mean, sd, f"use the family {LognormalBurstRenewal.name}")


class LognormalBurstRenewal(BurstRenewal):
    """The same with lognormal gaps between bursts, for quiet spells that are skewed or heavy-tailed."""

    name = "burst_renewal_lognormal"
    title = "Burst renewal with lognormal gaps"

    def _long_law(self, mean: float, sd: float) -> GapLaw:
        return Lognormal(mean, sd, self.clock)

    def _check_spread(self, mean: float, sd: float) -> None:
        """A lognormal law can have any spread."""
