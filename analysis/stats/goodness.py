"""Anderson-Darling and Kolmogorov-Smirnov tests of truncated laws whose parameters come from the same sample.

Tables for known parameters hardly ever reject here, and those for estimated ones ignore truncation. So each p-value
comes from samples that are drawn, cut and refitted just as the data was. SciPy's `goodness_of_fit` cannot hold the
cuts fixed while it refits, and fits its samples one by one. Everything here works on rows of samples at once.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from lossprint.analysis.stats.law_fit import MIN_GAPS
from lossprint.analysis.stats.laws import STANDARD_NORMAL, Exponential, Truncated
from lossprint.analysis.stats.verdict import judged, too_few, untested
from lossprint.base.arrays import Floats
from lossprint.schema.summary.losses import Hypothesis

TOLERANCE = 0.03
"""The largest distance between the two distribution functions that still counts as a fit."""

_DRAWS = 4999
_LARGEST_DRAWN = 400  # Past this size the scaled statistics no longer change.
_STEPS = 40


@dataclass(frozen=True)
class Goodness:
    """Both tests of one sample. Their effect size is the Kolmogorov-Smirnov distance."""

    ad: Hypothesis
    ks: Hypothesis


def statistics(chances: Floats) -> tuple[Floats, Floats]:
    """The Anderson-Darling statistic and the Kolmogorov-Smirnov distance of each row of sorted CDF values."""
    n = chances.shape[-1]
    rank = np.arange(1, n + 1)
    safe = np.clip(chances, 1e-15, 1 - 1e-15)
    ad = -n - np.mean((2 * rank - 1) * (np.log(safe) + np.log1p(-safe[..., ::-1])), axis=-1)
    return ad, np.maximum(rank / n - chances, chances - (rank - 1) / n).max(axis=-1)


def _exponential_chances(rows: Floats, high: float) -> tuple[Floats, Floats]:
    """Fit each row by maximum likelihood. Returns the rows' CDF values and their means before truncation."""
    seen = rows.mean(axis=-1, keepdims=True)
    mean = seen
    if math.isfinite(high):
        for _ in range(_STEPS):
            mean = np.minimum(mean * seen / (mean - high / np.expm1(np.minimum(high / mean, 700))), 1e3 * high)
    return np.expm1(-rows / mean) / np.expm1(-high / mean), mean


def _normal_chances(rows: Floats, low: float, high: float) -> tuple[Floats, Floats, Floats]:
    """The same for the normal law, with its mean and sd.

    The mean is held between the cuts. A normal centred far outside them can pass for an exponential, and would be
    "normal" in name only.
    """
    seen_mean, seen_variance = rows.mean(axis=-1, keepdims=True), rows.var(axis=-1, keepdims=True)
    mean, sd = seen_mean, np.sqrt(seen_variance)
    for _ in range(_STEPS):
        ends = np.clip([(low - mean) / sd, (high - mean) / sd], -40, 40)
        density = np.exp(STANDARD_NORMAL.log_density(ends)) / (special.ndtr(ends[1]) - special.ndtr(ends[0]))
        first, second = density[0] - density[1], 1 + ends[0] * density[0] - ends[1] * density[1]
        spread = np.sqrt((seen_variance + (seen_mean - mean) ** 2) / second)
        mean, sd = np.clip(seen_mean - sd * first, low, high), np.minimum(spread, 30 * np.sqrt(seen_variance))
    below, above = special.ndtr((low - mean) / sd), special.ndtr((high - mean) / sd)
    return (special.ndtr((rows - mean) / sd) - below) / (above - below), mean, sd


def _scaled(distance: Floats, n: int) -> Floats:
    """The distance on a scale that barely depends on the sample's size."""
    return math.sqrt(n) * distance + 1 / (6 * math.sqrt(n))


def _null(law: Truncated, chances: Callable[[Floats], Floats], n: int, seed: int) -> tuple[Floats, Floats]:
    uniform = np.sort(np.random.default_rng([seed, n]).random((_DRAWS, n)), axis=1)
    ad, distance = statistics(chances(law.quantile(uniform)))
    return np.sort(ad), np.sort(_scaled(distance, n))


# Neither statistic changes with the unit of the gaps, so a null distribution depends only on the sample's size and on
# where the cuts lie in units of the law. Rounding those lets many samples share one.
@lru_cache(maxsize=2048)
def _exponential_null(high: float, n: int, seed: int) -> tuple[Floats, Floats]:
    return _null(Truncated(Exponential(1), 0, high), lambda rows: _exponential_chances(rows, high)[0], n, seed)


@lru_cache(maxsize=512)
def _normal_null(low: float, high: float, n: int, seed: int) -> tuple[Floats, Floats]:
    return _null(Truncated(STANDARD_NORMAL, low, high), lambda rows: _normal_chances(rows, low, high)[0], n, seed)


def _p_values(chances: Floats, null: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    ad, distance = statistics(chances)
    observed = ad, _scaled(distance, chances.shape[-1])
    p_ad, p_ks = (
        (1 + _DRAWS - np.searchsorted(drawn, x)) / (1 + _DRAWS) for drawn, x in zip(null, observed, strict=True)
    )
    return p_ad, p_ks


def _cut_in_means(high: float, mean: Floats) -> Floats:
    return np.asarray(2 ** np.round(np.clip(np.log2(high / mean), -1, 4)))


def _goodness(chances: Floats, null: tuple[Floats, Floats]) -> Goodness:
    ad, distance = map(float, statistics(chances))
    findings = (
        judged(count=len(chances), statistic=x, p_value=float(p), effect_size=distance, tolerance=TOLERANCE)
        for x, p in zip((ad, distance), _p_values(chances, null), strict=True)
    )
    return Goodness(*findings)


def _untestable(values: Floats) -> Goodness | None:
    if len(values) < MIN_GAPS:
        return Goodness(*2 * [too_few(len(values), MIN_GAPS)])
    if values.std() <= 1e-6 * values.mean():
        return Goodness(*2 * [untested(len(values), "the gaps are all the same", "does not fit")])
    return None


def exponential_goodness(values: Floats, *, high: float = math.inf, seed: int = 0) -> Goodness:
    """Test whether gaps are exponential, given that only those below `high` were kept."""
    if refusal := _untestable(values):
        return refusal
    chances, mean = _exponential_chances(np.sort(values), high)
    cut = float(_cut_in_means(high, mean[0]))
    return _goodness(chances, _exponential_null(cut, min(len(values), _LARGEST_DRAWN), seed))


def normal_goodness(values: Floats, *, low: float = 0.0, high: float = math.inf, seed: int = 0) -> Goodness:
    """Test whether gaps are normal, given that only those from `low` to `high` were kept."""
    if refusal := _untestable(values):
        return refusal
    chances, mean, sd = _normal_chances(np.sort(values), low, high)
    below, above = (float(np.round(np.clip(4 * (cut - mean[0]) / sd[0], -24, 24)) / 4) for cut in (low, high))
    return _goodness(chances, _normal_null(below, max(above, below + 0.5), min(len(values), _LARGEST_DRAWN), seed))


def exponential_p_values(rows: Floats, *, high: float, seed: int = 0) -> tuple[Floats, Floats]:
    """The Anderson-Darling and Kolmogorov-Smirnov p-values of many equally long samples, each with its own mean."""
    chances, mean = _exponential_chances(np.sort(rows, axis=1), high)
    cuts, n = _cut_in_means(high, mean[:, 0]), rows.shape[1]
    drawn = n if n <= 24 else min(2 ** round(math.log2(n)), _LARGEST_DRAWN)
    p_ad, p_ks = np.empty((2, len(rows)))
    for cut in np.unique(cuts):
        alike = cuts == cut
        p_ad[alike], p_ks[alike] = _p_values(chances[alike], _exponential_null(float(cut), drawn, seed))
    return p_ad, p_ks
