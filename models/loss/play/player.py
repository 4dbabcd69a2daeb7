"""Playing a loss process in Python, by the rules in `process`."""

import math
from bisect import bisect
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lossprint.base.arrays import Floats, Mask
from lossprint.base.errors import LossprintError
from lossprint.models.loss.play.sojourn import draw_sojourns, mean_sojourn
from lossprint.schema.process import LossProcess

Seed = int | np.random.Generator

MAX_VISITS = 50_000_000
MAX_LOSSES = 50_000_000
_LENGTH_BIAS_DRAWS = 256


class _Walk(NamedTuple):
    """The machine's visits to its states. The first began before 0, and the last ends at the length asked for."""

    state: NDArray[np.intp]
    begin: Floats
    end: Floats


def play(process: LossProcess, times_s: ArrayLike, *, seed: Seed = 0) -> Mask:
    """Which of the packets sent at `times_s` (ascending) are lost, if all of them meet one machine."""
    times, rng = np.asarray(times_s, dtype=float), np.random.default_rng(seed)
    lost = np.zeros(len(times), dtype=bool)
    if not len(times):
        return lost
    if process.clock == "packets":
        lost[sample_losses(process, len(times), seed=rng).astype(np.intp)] = True
        return lost
    times = times - times[0]
    walk = _walk(process, times[-1], rng)
    strikes = _strikes(process, walk, rng)
    free = 0
    for strike, first in zip(strikes.tolist(), np.searchsorted(times, strikes).tolist(), strict=True):
        taker = max(first, free)
        if taker < len(times) and times[taker] - strike <= process.strike_expiry_s:
            lost[taker] = True
            free = taker + 1
    chance = np.array([state.loss_probability for state in process.states])
    if chance.any():
        lost |= rng.random(len(times)) < chance[walk.state[np.searchsorted(walk.begin, times, side="right") - 1]]
    return lost


def sample_losses(process: LossProcess, length: float, *, seed: Seed = 0) -> Floats:
    """Where losses fall in `length` seconds or packets, in traffic so dense that every strike finds a packet.

    On the time clock a state's `loss_probability` depends on the traffic, and so needs `play`.
    """
    if process.clock == "time" and any(state.loss_probability for state in process.states):
        raise ValueError("a loss probability on the time clock can only be played against packets")
    rng = np.random.default_rng(seed)
    walk = _walk(process, length, rng)
    if process.clock == "time":
        return _strikes(process, walk, rng)
    chance = np.array([state.loss_probability for state in process.states])[walk.state]
    begin = np.maximum(walk.begin, 0)
    certain = chance == 1
    # A packet is lost with chance p if a Poisson stream of rate -ln(1 - p) touches it.
    touched = _poisson_points(begin, walk.end, -np.log1p(-np.where(certain, 0, chance)), rng)
    _check_count(float((walk.end - begin)[certain].sum()))
    sizes = (walk.end - begin)[certain].astype(np.intp)
    whole = np.repeat(begin[certain] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return np.unique(np.concatenate([np.floor(touched), whole, _strikes(process, walk, rng)]))


def loss_rate(process: LossProcess, packet_rate_per_s: float | None = None) -> float:
    """The long-run share of packets that are lost.

    Strikes on the time clock need the rate of the steady traffic that meets the machine.
    """
    visits, means = _visit_shares(process), _mean_sojourns(process)
    cycle = float(visits @ means)
    chance = np.array([state.loss_probability for state in process.states])
    strikes = np.array([state.strike_on_entry for state in process.states]) + means * np.array(
        [state.strike_rate_per_s for state in process.states]
    )
    struck = float(visits @ (strikes * (1 - chance))) / cycle
    if process.clock == "time" and struck:
        if not packet_rate_per_s:
            raise LossprintError("This model loses packets by time, so its loss rate needs a packet rate. Give one.")
        struck /= packet_rate_per_s
    return min(float(visits @ (means * chance)) / cycle + struck, 1.0)


def expected_visits(process: LossProcess, length: float) -> float:
    """How many visits to states it takes to play `length` seconds or packets."""
    return 1.0 if _never_changes(process) else length / float(_visit_shares(process) @ _mean_sojourns(process))


def _never_changes(process: LossProcess) -> bool:
    return len(process.states) == 1 and not process.states[0].strike_on_entry


def _strikes(process: LossProcess, walk: _Walk, rng: np.random.Generator) -> Floats:
    on_entry = np.array([state.strike_on_entry for state in process.states])[walk.state] & (walk.begin >= 0)
    rates = np.array([state.strike_rate_per_s for state in process.states])[walk.state]
    streamed = _poisson_points(np.maximum(walk.begin, 0), walk.end, rates, rng)
    return np.sort(np.concatenate([walk.begin[on_entry], streamed]))


def _poisson_points(begin: Floats, end: Floats, rates: Floats, rng: np.random.Generator) -> Floats:
    _check_count(float(rates @ (end - begin)))
    counts = rng.poisson(rates * (end - begin))
    return np.asarray(np.repeat(begin, counts) + rng.random(counts.sum()) * np.repeat(end - begin, counts))


def _check_count(losses: float) -> None:
    if losses > MAX_LOSSES:
        raise LossprintError(
            f"Playing this model would take {losses:.3g} losses, and the limit is {MAX_LOSSES:,}. "
            "Check its parameters, or play a shorter stretch."
        )


def _walk(process: LossProcess, length: float, rng: np.random.Generator) -> _Walk:
    states = process.states
    expected = expected_visits(process, length)
    if _never_changes(process):
        return _Walk(np.zeros(1, dtype=np.intp), np.zeros(1), np.array([length], dtype=float))
    if expected > MAX_VISITS:
        raise LossprintError(f"This model would change state over {MAX_VISITS:,} times. Play a shorter stretch.")

    # A random instant falls in a long visit more often than in a short one.
    state = int(rng.choice(len(states), p=time_shares(process)))
    draws = draw_sojourns(states[state].sojourn, process.clock, _LENGTH_BIAS_DRAWS, rng)
    first = float(rng.choice(draws, p=draws / draws.sum()))
    elapsed = first * rng.random()
    now = -(math.floor(elapsed) if process.clock == "packets" else elapsed)

    steps = [np.cumsum(each.next)[:-1].tolist() for each in states]
    visited, edges = [np.array([state])], [np.array([now, now + first], dtype=float)]
    while edges[-1][-1] < length:
        chain = np.array([state := bisect(steps[state], u) for u in rng.random(int(expected / 4) + 16).tolist()])
        lengths = np.empty(len(chain))
        for number, each in enumerate(states):
            here = chain == number
            lengths[here] = draw_sojourns(each.sojourn, process.clock, int(here.sum()), rng)
        visited.append(chain)
        edges.append(edges[-1][-1] + np.cumsum(lengths))
    edge = np.concatenate(edges)
    count = max(int(np.searchsorted(edge, length)), 1)
    return _Walk(np.concatenate(visited)[:count], edge[:count], np.minimum(edge[1 : count + 1], length))


def _mean_sojourns(process: LossProcess) -> Floats:
    return np.array([mean_sojourn(state.sojourn, process.clock) for state in process.states])


def time_shares(process: LossProcess) -> Floats:
    """The long-run share of time, or of packets, that the machine spends in each state."""
    shares = _visit_shares(process) * _mean_sojourns(process)
    return np.asarray(shares / shares.sum())


def _visit_shares(process: LossProcess) -> Floats:
    return stationary(np.array([state.next for state in process.states]) - np.eye(len(process.states)))


def stationary(generator: Floats) -> Floats:
    """The long-run shares of a Markov chain, given its generator or its transition matrix less the identity."""
    size = len(generator)
    if size == 2 and (flow := generator[0, 1] + generator[1, 0]) > 0:  # A fit asks this thousands of times.
        return np.array([generator[1, 0] / flow, generator[0, 1] / flow])
    scale = np.abs(generator).max() or 1.0
    system = np.vstack([generator.T / scale, np.ones(size)])
    shares = np.maximum(np.linalg.lstsq(system, np.eye(size + 1)[-1])[0], 0)
    return np.asarray(shares / shares.sum())
