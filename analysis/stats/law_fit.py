"""Maximum likelihood for gaps that a threshold truncated and the ends of runs censored."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import optimize, special

from lossprint.analysis.stats.laws import Law, Truncated
from lossprint.base.arrays import Floats
from lossprint.base.estimate import CONFIDENCE, Estimate

MIN_GAPS = 5
"""Fewer whole gaps than this support no law."""

_MAX_POINTS = 4000
_REACH = 12.0  # How far, in natural logarithms, a parameter may move from its starting value.
_IMPOSSIBLE = 1e6


def _none() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, kw_only=True)
class GapSample:
    """Whole gaps between `low` and `high`, and the gaps that were seen only in part."""

    whole: Floats
    low: float = 0.0
    high: float = math.inf
    first_waits: Floats = field(default_factory=_none)
    last_waits: Floats = field(default_factory=_none)
    empty_spans: Floats = field(default_factory=_none)
    burst_duration: float = 0.0
    """The mean length of a burst, which with the mean gap makes one cycle."""

    def edge_log_likelihood(self, law: Law) -> float:
        """What the partly seen gaps say, for a stationary process that was watched from a random moment.

        With S the chance that a gap outlasts x, and c the mean cycle: a last wait has likelihood S(x), a first wait
        S(x)/c, and a run without loss the integral of S from x onwards, over c.
        """
        waits = np.maximum(np.concatenate([self.first_waits, self.last_waits, self.empty_spans]), self.low)
        if not len(waits):
            return 0.0
        low = np.array([self.low])
        total = np.sum(law.log_survival(waits) - law.log_survival(low))
        if starts := len(self.first_waits) + len(self.empty_spans):
            remaining = law.mean_above(np.maximum(self.empty_spans, self.low)) - self.empty_spans
            total += np.sum(np.log(remaining)) - starts * np.log(law.mean_above(low)[0] + self.burst_duration)
        return float(total)


@dataclass(frozen=True)
class LawFit:
    """A fitted law. `covariance` is that of the logarithms of its parameters, or None if the data leaves them open."""

    law: Law
    sample: GapSample
    log_likelihood: float
    covariance: Floats | None

    @property
    def truncated(self) -> Truncated:
        """The law as the threshold lets it be seen."""
        return Truncated(self.law, self.sample.low, self.sample.high)

    @property
    def aic(self) -> float:
        """Akaike's criterion: lower is better."""
        return 2 * len(vars(self.law)) - 2 * self.log_likelihood

    @property
    def parameters(self) -> dict[str, Estimate]:
        """Each parameter with its interval."""
        return {name: self.estimate(lambda law, name=name: getattr(law, name)) for name in vars(self.law)}  # type: ignore[misc]

    def relative_error(self, figure: Callable[[Law], float]) -> float:
        """The standard error of the logarithm of a positive figure, by the delta method."""
        if self.covariance is None:
            return math.inf
        logs, step = np.log(list(vars(self.law).values())), 1e-4
        moved = [figure(type(self.law)(*np.exp(logs + shift))) for shift in step * np.eye(len(logs))]
        slope = np.log(np.array(moved) / figure(self.law)) / step
        return math.sqrt(slope @ self.covariance @ slope)

    def estimate(self, figure: Callable[[Law], float]) -> Estimate:
        """A positive figure of the law, with its interval."""
        return log_interval(float(figure(self.law)), self.relative_error(figure), len(self.sample.whole))


def log_interval(value: float, relative_error: float, count: int) -> Estimate:
    """Student's interval on the logarithm of a positive figure that rests on `count` observations."""
    reach = special.stdtrit(max(count - 1, 1), (1 + CONFIDENCE) / 2) * relative_error
    if not reach < _REACH / 2:
        return Estimate(value, reason="the data does not bound it")
    return Estimate(value, value * math.exp(-reach), value * math.exp(reach))


def fit_law(kind: type[Law], sample: GapSample) -> LawFit | None:
    """The member of `kind` that makes the sample most likely, or None for too few gaps or gaps that never vary."""
    whole = np.maximum(sample.whole, 1e-9)
    if len(whole) < MIN_GAPS or whole.std() <= 1e-6 * whole.mean():
        return None
    points, weights = _thinned(whole)

    def cost(logs: Floats) -> float:
        law = kind(*np.exp(logs))
        with np.errstate(all="ignore"):
            value = weights @ Truncated(law, sample.low, sample.high).log_density(points)
            value += sample.edge_log_likelihood(law)
        return -float(value) / len(whole) if np.isfinite(value) else _IMPOSSIBLE

    start = np.log(dataclasses.astuple(kind.near(whole.mean(), whole.std())))  # type: ignore[call-overload]
    # Nelder-Mead, because parts of the space are impossible and a gradient method stalls at their border.
    simplex = np.vstack([start, start + 0.2 * np.eye(len(start))])
    best = optimize.minimize(
        cost,
        start,
        method="Nelder-Mead",
        bounds=np.column_stack([start - _REACH, start + _REACH]),
        options={"initial_simplex": simplex, "xatol": 1e-4, "fatol": 1e-8},
    )
    if best.fun >= _IMPOSSIBLE:
        return None
    information = len(whole) * _curvature(cost, best.x)
    covariance = (
        np.linalg.inv(information).astype(np.float64) if np.all(np.linalg.eigvalsh(information) > 1e-3) else None
    )
    return LawFit(kind(*map(float, np.exp(best.x))), sample, -float(best.fun) * len(whole), covariance)


def _thinned(values: Floats) -> tuple[Floats, Floats]:
    """Stand for a large sample by weighted means of neighbouring values, in groups that shrink towards the tails."""
    if len(values) <= _MAX_POINTS:
        return values, np.ones(len(values))
    cuts = np.unique(np.round(len(values) * np.sin(np.linspace(0, np.pi / 2, _MAX_POINTS)) ** 2).astype(np.int64))
    weights = np.diff(cuts).astype(np.float64)
    return np.add.reduceat(np.sort(values), cuts[:-1]) / weights, weights


def _curvature(cost: Callable[[Floats], float], at: Floats) -> Floats:
    step = 1e-3
    moves = step * np.eye(len(at))
    differences = [
        [cost(at + a + b) - cost(at + a - b) - cost(at - a + b) + cost(at - a - b) for b in moves] for a in moves
    ]
    return np.asarray(np.array(differences) / (4 * step**2))
