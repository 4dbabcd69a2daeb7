"""Series of lost probes from made-up links that no family describes exactly, each a function of a generator."""

import numpy as np
from scipy import signal, special

from lossprint.analysis.inputs.trace import LossTrace

INTERVAL_S = 0.1


def with_outages(lost, starts, lengths):
    for start, length in zip(starts, lengths, strict=True):
        lost[int(np.ceil(max(start, 0))) : int(np.ceil(max(start + length, 0)))] = True
    return lost


def independent(rng, packets=20_000, chance=0.01):
    return rng.random(packets) < chance


def gilbert(rng, packets=20_000, enter=0.005, leave=0.35):
    stays = rng.geometric([enter, leave], (packets, 2))
    stays = stays[: np.searchsorted(stays.sum(axis=1).cumsum(), packets) + 1]
    return np.repeat(np.tile([False, True], len(stays)), stays.ravel())[:packets]


def pareto_outages(rng, packets=30_000, shape=1.2):
    starts = rng.random(packets // 300) * packets
    return with_outages(
        independent(rng, packets, 0.003), starts, np.minimum(1 + rng.pareto(shape, len(starts)), 500) * 2
    )


def one_long_outage(rng, packets=10_000):
    return with_outages(gilbert(rng, packets, 0.004, 0.7), [rng.uniform(0.1, 0.8) * packets], [rng.uniform(100, 600)])


def step(rng, packets=8000):
    return rng.random(packets) < np.where(np.arange(packets) < rng.uniform(0.3, 0.8) * packets, 0.01, 0.08)


def shadowing(rng, packets=8000, memories=(3, 60, 600), level=-3.5):
    """The signal wanders on several scales, and loss follows it smoothly."""
    margin = level
    for memory in memories:
        keep = np.exp(-1 / memory)
        margin = margin + signal.lfilter([np.sqrt(1 - keep**2)], [1, -keep], rng.normal(0, 1.3, 2 * packets))[packets:]
    return rng.random(packets) < special.expit(margin)


def weak_radio(rng):
    return shadowing(rng, 3000, (2, 150), -0.8)


def handovers(rng, packets=20_000):
    starts = np.cumsum(rng.gamma(9, 400 / 9, packets // 300))
    return with_outages(independent(rng, packets, 0.002), starts, rng.lognormal(1.5, 0.7, len(starts)))


def satellite(rng, packets=18_000):
    """Handovers on a cycle of 15 s, and obstructions that come in clusters."""
    ticks = np.arange(rng.uniform(0, 150), packets, 150)
    ticks = ticks[rng.random(len(ticks)) < 0.5]
    lost = with_outages(
        independent(rng, packets, 0.004), ticks + rng.normal(0, 1, len(ticks)), rng.lognormal(0.5, 0.9, len(ticks))
    )
    starts = np.concatenate([centre + rng.normal(0, 200, rng.poisson(6)) for centre in rng.random(4) * packets])
    return with_outages(lost, starts, rng.lognormal(2.2, 1.2, len(starts)))


def many_links(rng, runs=20, packets=300):
    """One short run on each of many radio links."""
    return np.concatenate([independent(rng, packets, chance) for chance in rng.beta(0.5, 1.5, runs)])


def short_and_lossy(rng):
    return shadowing(rng, 600, (8,), -1.2)


WITHOUT_CYCLE = (
    independent,
    gilbert,
    pareto_outages,
    one_long_outage,
    step,
    shadowing,
    weak_radio,
    handovers,
    many_links,
    short_and_lossy,
)


def probes(lost, interval_s=INTERVAL_S, start_s=0.0, name="probe"):
    """The trace of a steady probe."""
    return LossTrace.of_probes(name, lost, start_s + np.arange(len(lost)) * interval_s)
