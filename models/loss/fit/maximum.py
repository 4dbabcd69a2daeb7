"""Finding the most likely parameters, and how uncertain they are."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from lossprint.base.arrays import Floats

Terms = Callable[[Floats], Floats]
"""Parameters in, a log-likelihood for each gap out."""

_NUDGE = 1e-6
_CURVATURE_NUDGE = 1e-3
_CURVATURE_DROP = 0.05
_REACH = 16.0  # How far, in natural logarithms, a parameter may move from where it starts.
_CLOSE_ENOUGH = 0.03  # Of a standard error.
_NO_GAIN = 0.03
_ERROR_BLOCKS = 40
_WORST_TERM = -1e12


@dataclass(frozen=True)
class Box:
    """The range of each parameter. It is searched as log(value + offset), so that one with an offset can reach 0."""

    low: Floats
    high: Floats
    offset: Floats


def maximise(terms: Terms, start: Sequence[float], box: Box, *, steps: int) -> tuple[Floats, float]:
    """Climb from `start`. Returns the best parameters and their log-likelihood."""
    origin = np.log(np.clip(start, box.low, box.high) + box.offset)
    low = np.maximum(np.log(box.low + box.offset), origin - _REACH)
    high = np.minimum(np.log(box.high + box.offset), origin + _REACH)

    def values(point: Floats) -> Floats:
        return np.asarray(np.clip(np.exp(point) - box.offset, box.low, box.high))

    def with_scores(point: Floats) -> tuple[Floats, Floats]:
        here = finite(terms(values(point)))
        nudges = np.diag(np.where(point - _NUDGE < low, _NUDGE, -_NUDGE))
        return here, np.array([(finite(terms(values(point + nudge))) - here) / nudge.sum() for nudge in nudges])

    # In units of about one standard error the surface is nearly round, and a few steps reach its top.
    first = with_scores(origin)
    scale = 1 / np.sqrt(np.clip(np.einsum("ij,ij->i", first[1], first[1]), 1, 10 * len(first[0])))

    def cost(move: Floats) -> tuple[float, Floats]:
        here, scores = with_scores(origin + scale * move) if move.any() else first
        return -float(here.sum()), -scores.sum(axis=1) * scale

    costs: list[float] = []

    def stop_on_a_ridge(intermediate_result: OptimizeResult) -> None:
        # A family that is too rich for the data has a flat ridge for a top, and walking along it gains nothing.
        costs.append(intermediate_result.fun)
        if len(costs) > 3 and costs[-4] - costs[-1] < _NO_GAIN:
            raise StopIteration

    best = minimize(
        cost,
        np.zeros(len(origin)),
        jac=True,
        callback=stop_on_a_ridge,
        method="L-BFGS-B",
        bounds=np.column_stack([low - origin, high - origin]) / scale[:, None],
        options={"maxiter": steps, "maxfun": 2 * steps, "gtol": _CLOSE_ENOUGH, "ftol": 1e-11},
    )
    return values(origin + scale * best.x), -float(best.fun)


def covariances(terms: Terms, values: Floats, box: Box) -> list[Floats]:
    """Two estimates of the parameters' covariance, of which an interval takes the wider.

    The first trusts the model. The second, the sandwich over blocks of gaps, holds also where the model is only
    near the truth, but is itself uncertain in small samples.
    """
    from statsmodels.tools.numdiff import approx_hess1

    size = _CURVATURE_NUDGE * (values + box.offset)
    nudges = np.diag(np.where(values - 2 * size < box.low, size, -size))
    here = finite(terms(values))
    # Where the peak is sharper than the nudge, as for a period with hardly any jitter, a smaller one is needed.
    drops = np.array([abs(np.sum(finite(terms(values + nudge)) - here)) for nudge in nudges])
    nudges /= np.sqrt(np.maximum(drops / _CURVATURE_DROP, 1))

    def gain(move: Floats) -> Floats:
        return finite(terms(values + move @ nudges)) - here

    # Forward differences, since a parameter may lie at the edge of its range.
    information = -approx_hess1(np.zeros(len(values)), lambda move: gain(move).sum(), 1.0)
    scores = np.array([gain(move) for move in np.eye(len(values))])
    if np.linalg.eigvalsh(information)[0] <= 0:  # At the edge of its range the likelihood need not be a peak.
        information = scores @ scores.T
    inverse = np.linalg.inv(information + 1e-12 * np.eye(len(values)))
    count = min(_ERROR_BLOCKS, len(here))
    blocks = np.add.reduceat(scores - scores.mean(axis=1, keepdims=True), np.arange(count) * len(here) // count, axis=1)
    return [nudges @ each @ nudges for each in (inverse, inverse @ blocks @ blocks.T @ inverse)]


def standard_error(slope: Floats, covariances: Sequence[Floats]) -> float:
    """The error of a figure that moves by `slope` for a unit of each parameter."""
    variance = float(np.max([slope @ each @ slope for each in covariances]))
    return math.sqrt(max(variance, 0)) if math.isfinite(variance) else math.inf


def finite(terms: Floats) -> Floats:
    """Log-likelihoods in which what is impossible, or overflowed, is merely very unlikely."""
    return np.fmax(terms, _WORST_TERM)
