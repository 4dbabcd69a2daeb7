"""Families whose gaps are independent, and their likelihood when watched in runs and through silences."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from lossprint.analysis.stats.laws import Geometric, Law
from lossprint.base.arrays import Floats
from lossprint.models.loss.families.common.family import Family, Values
from lossprint.models.loss.fit.gaps import BEFORE, SILENT, Gaps
from lossprint.models.loss.fit.maximum import Bounds, maximise
from lossprint.models.loss.play.sojourn import sojourn_of
from lossprint.schema.process import Clock, State

_LEAST = 1e-300
_ZERO = np.zeros(())


class RenewalFamily(Family):
    """Each gap is drawn afresh from one of several laws. The last two parameters are the longest law's mean and sd."""

    max_spread: ClassVar[float] = 0.8
    """The most that this sd may be, over that mean. A normal law that is any wider lies mostly below zero."""

    @abstractmethod
    def parts(self, values: Values) -> list[tuple[float, Law]]:
        """Each law, with the share of the gaps that follow its positive part."""

    def check(self, values: Values) -> None:
        super().check(values)
        if values[-1] > self.max_spread * values[-2] * (1 + 1e-9):
            mean, sd = (parameter.name for parameter in self.parameters[-2:])
            raise ValueError(f"`{sd}` can be at most {self.max_spread:g} times `{mean}` in the {self.name} family")

    def machine(self, values: Values) -> tuple[State, ...]:
        parts = self.parts(values)
        shares = tuple(share for share, _ in parts)
        return tuple(State(sojourn=sojourn_of(law), next=shares, strike_on_entry=True) for _, law in parts)

    def likelihood(self, values: Values, gaps: Gaps) -> Floats:
        *others, sd = self.canonical(values)
        return Mixture(self.parts([*others, max(sd, gaps.resolution)]), self.clock).log_likelihoods(gaps)

    def bounds(self, gaps: Gaps) -> Bounds:
        bounds = super().bounds(gaps)
        lengths = np.array([parameter.unit in ("s", "packets") for parameter in self.parameters])
        return Bounds(np.maximum(bounds.low, lengths * gaps.resolution), bounds.high, np.zeros(len(lengths)))

    def local_maximum(self, gaps: Gaps, start: Values, iterations: int) -> tuple[Values, float]:
        """Searches the sd as a share of the mean, so that its limit is a fixed bound."""

        def values(point: Floats) -> Values:
            return [*point[:-1].tolist(), float(point[-1] * point[-2])]

        bounds, mean = self.bounds(gaps), start[-2]
        bounds.low[-1], bounds.high[-1] = min(bounds.low[-1] / mean, self.max_spread / 2), self.max_spread
        point = [*start[:-1], start[-1] / mean]
        peak, height = maximise(
            lambda point: self.likelihood(values(point), gaps), point, bounds, iterations=iterations
        )
        return values(peak), height

    def canonical(self, values: Values) -> Values:
        return [*values[:-1], min(values[-1], self.max_spread * values[-2])]

    def reported(self, values: Values, gaps: Gaps) -> Values:
        return [*values[:-1], values[-1] if values[-1] > gaps.resolution * 1.05 else 0.0]


class Mixture:
    """The positive parts of several laws, mixed. On the packet clock a continuous law is rounded to whole packets."""

    def __init__(self, parts: Sequence[tuple[float, Law]], clock: Clock) -> None:
        self._parts = [(share / math.exp(law.log_survival(_ZERO)), law) for share, law in parts if share > 0]
        self._mean = sum(share * float(law.mean_above(_ZERO)) for share, law in parts if share > 0)
        self._rounding = 0.5 if clock == "packets" else 0.0

    def log_likelihoods(self, gaps: Gaps) -> Floats:
        """One term a gap.

        With f a gap's density, S the chance that it is longer, E the integral of S from there on and M its mean: a
        whole gap has f, a run's last has S, its first has S/M, and a run without loss has E/M.
        """
        terms = self._log_density(gaps.span)
        rows = gaps.edge_rows
        length, from_loss, to_loss = gaps.length[rows], gaps.from_loss[rows], gaps.to_loss[rows]
        survival = self.survival(length)
        seen = np.where(
            from_loss,
            np.where(to_loss, np.exp(terms[rows]), survival),
            np.where(to_loss, survival, self._excess(length)) / self._mean,
        )
        if len(gaps.silent_rows):
            seen[gaps.table[rows, SILENT] > 0] += self._through_unseen_loss(gaps)
        terms[rows] = np.log(np.maximum(seen, _LEAST))
        return terms

    def _through_unseen_loss(self, gaps: Gaps) -> Floats:
        """The chance that the next loss fell in the gap's silence, and that what was seen then followed.

        After a short silence the process goes on from a loss in its middle; after a long one it is at a random
        point. The blend of the two is exact for a Poisson process.
        """
        rows = gaps.silent_rows
        begins, half = gaps.table[rows, BEFORE], gaps.table[rows, SILENT] / 2
        after = np.maximum(gaps.length[rows] - begins - 2 * half, 0)
        points = np.stack([begins, begins + 2 * half, half, half + after, after])
        survival, excess = self.survival(points), self._excess(points) / self._mean
        unseen = np.where(gaps.from_loss[rows], survival[0] - survival[1], excess[0] - excess[1])
        to_loss = gaps.to_loss[rows]
        from_middle = np.where(to_loss, np.exp(self._log_density(half + after)), survival[3])
        from_random = np.where(to_loss, survival[4] / self._mean, excess[4])
        short = excess[2]
        return np.asarray(unseen * (short * from_middle / np.maximum(survival[2], _LEAST) + (1 - short) * from_random))

    def _log_density(self, gap: Floats) -> Floats:
        total, *others = (self._log_chance(law, gap) + math.log(share) for share, law in self._parts)
        for other in others:
            # `np.logaddexp` takes four times as long.
            total = np.maximum(total, other) + np.log(1 + np.exp(np.maximum(-np.abs(total - other), -50)))
        return total

    def _log_chance(self, law: Law, gap: Floats) -> Floats:
        """A density at whole numbers need not sum to 1, and a sharp one would win for that alone."""
        if not self._rounding or isinstance(law, Geometric):
            return law.log_density(gap)
        longer, beyond = law.log_survival(np.where(gap > 1, gap - 0.5, 0)), law.log_survival(gap + 0.5)
        with np.errstate(divide="ignore"):
            chance = longer + np.log(-np.expm1(np.minimum(beyond - longer, 0)))
        return np.where(np.isfinite(chance), chance, law.log_density(gap))  # Far out, the two no longer differ.

    def survival(self, length: Floats) -> Floats:
        """The chance that a gap is longer. On the packet clock `length` counts the packets that were delivered."""
        rounded = length + self._rounding
        return np.asarray(
            sum(
                share * np.exp(law.log_survival(length if isinstance(law, Geometric) else rounded))
                for share, law in self._parts
            )
        )

    def _excess(self, length: Floats) -> Floats:
        return np.asarray(sum(share * law.excess(length) for share, law in self._parts))
