"""The fluid model of AIMD flows on a link with no buffer (Altman, Barman, Tuffin and Vojnović).

Rates climb in straight lines until they total the capacity. A loss policy then picks one flow, which is cut.
Rates are fractions of the capacity, and a flow's slope is the fraction that it gains in a second.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.polynomial import Polynomial
from pydantic import Field

from lossprint.base.errors import LossprintError
from lossprint.models.throughput.checks import Fraction, NonNegative, Positive, Several, checked

Policy = Literal["rate-independent", "rate-proportional", "largest-rate", "beatdown"]
Flows = Annotated[int, Field(ge=1, le=1000)]

# Beatdown cuts its flow infinitely often in a finite time, so it must move on short of zero.
_BEATEN = 1e-9


@dataclass(frozen=True)
class FluidStep:
    """From one congestion event to the next."""

    duration_s: float
    rates: tuple[float, ...]
    """Just before the next cut."""


@dataclass(frozen=True)
class FluidMoments:
    """Averages over time, in fractions of the capacity."""

    utilisation: float
    mean_rates: tuple[float, ...]
    flow_second_moments: tuple[float, ...]
    aggregate_second_moment: float


@checked
def fluid_step(
    *,
    rates: Several[NonNegative],
    cut_flow: Annotated[int, Field(ge=0)],
    slopes_per_s: Several[Positive] | None = None,
    beta: Fraction = 0.5,
) -> FluidStep:
    """Cut the flow with index `cut_flow`, and let all climb until they total as much as `rates` did."""
    if cut_flow >= len(rates):
        raise LossprintError(f"fluid_step: there is no flow {cut_flow}. Give an index from 0 to {len(rates) - 1}.")
    slopes = _one_each(slopes_per_s, len(rates), "slopes_per_s")
    after, duration_s = _cut(rates, cut_flow, slopes, beta)
    return FluidStep(duration_s, tuple(_climb(after, slopes, duration_s)))


@checked
def fluid_fixed_point(
    *, streams: Flows, policy: Literal["largest-rate", "beatdown"], beta: Fraction = 0.5
) -> tuple[float, ...]:
    """The rates that identical flows settle on, largest first.

    They are those just before each cut for `largest-rate`, and whenever a new flow is picked for `beatdown`.
    """
    if policy == "largest-rate":
        largest = 2 / ((1 + beta) * streams + 1 - beta)
        return tuple(largest * (1 - (1 - beta) * rank / streams) for rank in range(streams))
    _require_rival(streams)
    return tuple(2 * (streams - 1 - rank) / (streams * (streams - 1)) for rank in range(streams))


@checked
def fluid_moments(*, policy: Policy, beta: Fraction = 0.5) -> FluidMoments:
    """The exact moments of two identical flows. The policy changes the second moments, but not the first."""
    if policy == "largest-rate":
        start = fluid_fixed_point(streams=2, policy=policy, beta=beta)
        totals = _integrals(*_cut(start, 0, (1, 1), beta), (1, 1))
    elif policy == "beatdown":
        totals = _beatdown_integrals(beta)
    else:
        totals = _random_policy_integrals(policy, beta)
    # The flows take turns in each role, so each has the mean of the two.
    duration, first, second, first_squared, second_squared, aggregate = (float(total) for total in totals)
    mean, square = (first + second) / (2 * duration), (first_squared + second_squared) / (2 * duration)
    return FluidMoments(2 * mean, (mean, mean), (square, square), aggregate / duration)


@checked
def simulate_fluid(
    *,
    streams: Flows,
    policy: Policy,
    beta: Fraction = 0.5,
    slopes_per_s: Several[Positive] | None = None,
    weights: Several[Positive] | None = None,
    events: Annotated[int, Field(ge=100, le=10_000_000)] = 100_000,
    seed: Annotated[int, Field(ge=0)] = 0,
) -> FluidMoments:
    """The moments of any number of flows, by simulating congestion events. The first tenth are left out.

    `weights` biases the `rate-independent` policy: a flow's chance of being cut is in proportion to its weight.
    """
    if weights is not None and policy != "rate-independent":
        raise LossprintError(f"simulate_fluid: the {policy} policy takes no weights. Use rate-independent.")
    slopes = _one_each(slopes_per_s, streams, "slopes_per_s")
    pick = _picker(policy, _one_each(weights, streams, "weights"))
    draws = np.random.default_rng(seed).random(events).tolist()
    rates, totals = [1 / streams] * streams, np.zeros(2 * streams + 2)
    batch = min(events // 10, 10_000)
    for first in range(0, events, batch):
        starts, durations = [], []
        for draw in draws[first : first + batch]:
            after, duration_s = _cut(rates, pick(rates, draw), slopes, beta)
            rates = _climb(after, slopes, duration_s)
            starts.append(after)
            durations.append(duration_s)
        if first >= events // 10:
            totals += np.sum(_integrals(list(np.transpose(starts)), np.array(durations), slopes), axis=1)
    *flows, aggregate = (totals[1:] / totals[0]).tolist()
    return FluidMoments(sum(flows[:streams]), tuple(flows[:streams]), tuple(flows[streams:]), aggregate)


def _one_each(values: Sequence[float] | None, streams: int, name: str) -> Sequence[float]:
    if values is not None and len(values) != streams:
        raise LossprintError(f"{name} has {len(values)} values for {streams} flows. Give one for each flow.")
    return values or [1.0] * streams


def _require_rival(streams: int) -> None:
    if streams < 2:
        raise LossprintError("The beatdown policy needs a flow to give the link to. Use at least 2 streams.")


def _picker(policy: Policy, weights: Sequence[float]) -> Callable[[Sequence[float], float], int]:
    """The policy, as a function of the rates and of a uniform random number."""
    tagged = 0

    def in_proportion(shares: Sequence[float], draw: float) -> int:
        left = draw * sum(shares)
        for flow, share in enumerate(shares):
            left -= share
            if left < 0:
                return flow
        return len(shares) - 1

    def largest(rates: Sequence[float], _draw: float) -> int:
        return rates.index(max(rates))

    def beatdown(rates: Sequence[float], draw: float) -> int:
        nonlocal tagged
        if rates[tagged] < _BEATEN:
            tagged = largest(rates, draw)
        return tagged

    if policy == "beatdown":
        _require_rival(len(weights))
        return beatdown
    if policy == "rate-independent":
        return lambda _rates, draw: in_proportion(weights, draw)
    return largest if policy == "largest-rate" else in_proportion


# The next three are plain arithmetic, so that they serve numbers, arrays of events and polynomials alike.


def _cut(rates: Sequence[Any], flow: int, slopes: Sequence[float], beta: float) -> tuple[list[Any], Any]:
    """The rates just after a cut, and the time until the link is full again."""
    after = list(rates)
    after[flow] = beta * rates[flow]
    return after, (1 - beta) * rates[flow] / sum(slopes)


def _climb(rates: Sequence[Any], slopes: Sequence[float], duration: Any) -> list[Any]:
    return [rate + slope * duration for rate, slope in zip(rates, slopes, strict=True)]


def _integrals(start: Sequence[Any], duration: Any, slopes: Sequence[float]) -> list[Any]:
    """Over one climb: the integral of 1, of each rate, of each rate's square, and of the square of their sum."""
    ends = list(zip(start, _climb(start, slopes, duration), strict=True))
    total = sum(low for low, _ in ends), sum(high for _, high in ends)
    areas = [duration * (low + high) / 2 for low, high in ends]
    squares = [duration * (low * low + low * high + high * high) / 3 for low, high in (*ends, total)]
    return [duration, *areas, *squares]


def _two_flow_integrals(flow: int, beta: float) -> list[Polynomial]:
    """The integrals after a cut of one of two flows, as polynomials in the first flow's rate before it."""
    x = Polynomial([0, 1])
    return _integrals(*_cut((x, 1 - x), flow, (1, 1), beta), (1, 1))


def _beatdown_integrals(beta: float) -> list[float]:
    """The beaten flow's rate runs through 1, a, a², ..., so each power of it sums as a geometric series."""
    a = (1 + beta) / 2
    polynomials = [np.asarray(integral.coef, dtype=float) for integral in _two_flow_integrals(0, beta)]
    return [float(np.sum(terms[1:] / (1 - a ** np.arange(1, len(terms))))) for terms in polynomials]


def _random_policy_integrals(policy: Policy, beta: float) -> list[float]:
    """The mean integrals of one climb, from the stationary moments of the first flow's rate x before a cut.

    One event takes the mean of xⁿ to a polynomial of degree n in x, so each moment follows from the lower ones.
    """
    x, a = Polynomial([0, 1]), (1 + beta) / 2
    chance = x if policy == "rate-proportional" else Polynomial([0.5])
    moments = [1.0]
    for n in range(1, 5):
        terms = (chance * (a * x) ** n + (1 - chance) * (1 - a + a * x) ** n).coef
        moments.append(float(np.dot(terms[:n], moments) / (1 - terms[n : n + 1].sum())))
    pairs = zip(_two_flow_integrals(0, beta), _two_flow_integrals(1, beta), strict=True)
    means = [(chance * first + (1 - chance) * second).coef for first, second in pairs]
    return [float(np.dot(terms, moments[: len(terms)])) for terms in means]
