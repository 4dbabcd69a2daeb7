"""The sojourns that a process stores, in terms of the laws that they stand for."""

import math

import numpy as np

from lossprint.analysis.stats import laws
from lossprint.base.arrays import Floats
from lossprint.schema.process import Clock, Exponential, Fixed, Gamma, Lognormal, Normal, Sojourn


def sojourn_of(law: laws.Law) -> Sojourn:
    """The stored form of a law's positive part."""
    match law:
        case laws.Exponential(mean):
            return Exponential(mean=mean)
        case laws.Normal(length, 0) | laws.Lognormal(length, 0):
            return Fixed(length=length)
        case laws.Normal(mean, sd):
            return Normal(mean=mean, sd=sd)
        case laws.Lognormal(median, sigma):
            return Lognormal(median=median, sigma=sigma)
    raise ValueError(f"no player draws the {law.name} law")


def mean_sojourn(sojourn: Sojourn, clock: Clock) -> float:
    """The mean length of a visit."""
    match sojourn:
        case Fixed():
            mean = math.floor(sojourn.length + 0.5) if clock == "packets" else sojourn.length
        case Exponential() | Gamma():
            mean = sojourn.mean
        case Normal():
            mean = laws.Truncated(laws.Normal(sojourn.mean, sojourn.sd), sojourn.minimum).mean
        case Lognormal():
            mean = laws.Truncated(laws.Lognormal(sojourn.median, sojourn.sigma)).mean
    return max(mean, 1.0) if clock == "packets" else mean


def squared_variation(sojourn: Sojourn) -> float:
    """The variance of a visit's length over its squared mean."""
    if isinstance(sojourn, Normal):
        variance = laws.Normal(sojourn.mean, sojourn.sd).variance_above(np.array(sojourn.minimum))
        return float(variance) / mean_sojourn(sojourn, "time") ** 2
    if isinstance(sojourn, Gamma):
        return (sojourn.sd / sojourn.mean) ** 2
    if isinstance(sojourn, Lognormal):
        return math.expm1(sojourn.sigma**2)
    return 0.0 if isinstance(sojourn, Fixed) else 1.0


def draw_sojourns(sojourn: Sojourn, clock: Clock, count: int, rng: np.random.Generator) -> Floats:
    """The lengths of so many visits."""
    match sojourn:
        case Fixed():
            draws = np.full(count, sojourn.length)
        case Exponential() if clock == "packets":
            draws = rng.geometric(min(1 / sojourn.mean, 1), count).astype(float)
        case Exponential():
            draws = rng.exponential(sojourn.mean, count)
        case Normal():
            draws = laws.Normal(sojourn.mean, sojourn.sd).draw_above(sojourn.minimum, count, rng)
        case Lognormal():
            draws = rng.lognormal(math.log(sojourn.median), sojourn.sigma, count)
        case Gamma():
            draws = rng.gamma((sojourn.mean / sojourn.sd) ** 2, sojourn.sd**2 / sojourn.mean, count)
    return np.maximum(np.floor(draws + 0.5), 1) if clock == "packets" else draws


def typical_sojourns(sojourn: Sojourn, count: int) -> Floats:
    """So many lengths, ascending, of which each stands for an equal share of the visits."""
    chances = 1 - (np.arange(count) + 0.5) / count
    match sojourn:
        case Fixed():
            return np.full(count, sojourn.length)
        case Exponential():
            return laws.Exponential(sojourn.mean).exceeded(chances)
        case Normal():
            return laws.Truncated(laws.Normal(sojourn.mean, sojourn.sd), sojourn.minimum).quantile(1 - chances)
        case Lognormal():
            return laws.Lognormal(sojourn.median, sojourn.sigma).exceeded(chances)
        case Gamma():
            return laws.Gamma.near(sojourn.mean, sojourn.sd).exceeded(chances)


def shortened(sojourn: Sojourn, factor: float) -> Sojourn:
    """The same law for visits that are `factor` times shorter."""
    return sojourn.model_copy(update={name: size / factor for name, size in sojourn if name not in ("law", "sigma")})
