"""A mean with its standard error, and the arithmetic that claims need of it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from lossprint.base.estimate import CONFIDENCE, Estimate


@dataclass(frozen=True)
class Measured:
    """A figure from trials. Arithmetic takes the operands to be independent, so they must come from different ones."""

    value: float
    error: float = 0.0
    freedom: float = math.inf
    """The degrees of freedom of `error`."""
    fell_behind: bool = False
    """It rests on a trial in which the lab's link did."""

    @classmethod
    def of(cls, samples: Iterable[float]) -> Self:
        """The mean of independent samples. One that could not be measured is NaN, and is left out."""
        values = [sample for sample in samples if math.isfinite(sample)]
        if len(values) < 2:
            return cls(values[0] if values else math.nan, math.nan)
        error = float(np.std(values, ddof=1)) / math.sqrt(len(values))
        return cls(float(np.mean(values)), error, len(values) - 1)

    @classmethod
    def mean(cls, parts: Sequence["Measured"]) -> "Measured":
        """The plain mean of several figures."""
        return _combined(sum(part.value for part in parts) / len(parts), [(1 / len(parts), part) for part in parts])

    def __sub__(self, other: "Measured | float") -> "Measured":
        other = _measured(other)
        return _combined(self.value - other.value, [(1, self), (1, other)])

    def __rsub__(self, other: float) -> "Measured":
        return Measured(other) - self

    def __truediv__(self, other: "Measured | float") -> "Measured":
        other = _measured(other)
        scale = 1 / other.value if other.value else math.nan
        return _combined(self.value * scale, [(scale, self), (self.value * scale**2, other)])

    def estimate(self) -> Estimate:
        """With Student's interval."""
        if not math.isfinite(self.value):
            return Estimate.unknown("the trials gave nothing to measure")
        if not math.isfinite(self.error):
            return Estimate(self.value, reason="only one sample")
        half = self.error * float(stdtrit(min(self.freedom, 1e6), (1 + CONFIDENCE) / 2))
        return Estimate(self.value, self.value - half, self.value + half)


def _measured(figure: Measured | float) -> Measured:
    return figure if isinstance(figure, Measured) else Measured(figure)


def _combined(value: float, terms: Sequence[tuple[float, Measured]]) -> Measured:
    """First-order errors, with Welch and Satterthwaite's degrees of freedom. Each term has the result's slope in it."""
    variances = [((slope * part.error) ** 2, part.freedom) for slope, part in terms]
    total = sum(variance for variance, _ in variances)
    spread = sum(variance**2 / freedom for variance, freedom in variances)
    freedom = total**2 / spread if spread > 0 else math.inf
    return Measured(value, math.sqrt(total), freedom, any(part.fell_behind for _, part in terms))
