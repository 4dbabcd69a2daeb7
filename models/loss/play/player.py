"""Playing a loss process in Python, by the rules in `process`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lossprint.base.arrays import Floats, Mask
from lossprint.base.errors import LossprintError
from lossprint.models.loss.play.walk import Walk, walk_of
from lossprint.schema.process import LossProcess

Seed = int | np.random.Generator

MAX_LOSSES = 50_000_000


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
    walk = walk_of(process, times[-1], rng)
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
    if process.clock == "packets":
        return packets_taken(process, length, np.ceil, seed=seed)
    rng = np.random.default_rng(seed)
    return _strikes(process, walk_of(process, length, rng), rng)


def packets_taken(
    process: LossProcess, length: float, sent_before: Callable[[Floats], Floats], *, seed: Seed = 0
) -> Floats:
    """The numbers of the packets lost in `length` seconds or packets, by a process that does not strike by time.

    `sent_before` gives the whole packets that were sent before each reading of the clock. The cost is by losses and
    changes of state, however many packets there are.
    """
    rng = np.random.default_rng(seed)
    walk = walk_of(process, length, rng)
    chance = np.array([state.loss_probability for state in process.states])[walk.state]
    begin, end = sent_before(np.maximum(walk.begin, 0)), sent_before(walk.end)
    certain = chance == 1
    # A packet is lost with chance p if a Poisson stream of rate -ln(1 - p) touches it.
    touched = _poisson_points(begin, end, -np.log1p(-np.where(certain, 0, chance)), rng)
    _check_count(float((end - begin)[certain].sum()))
    sizes = (end - begin)[certain].astype(np.intp)
    whole = np.repeat(begin[certain] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
    return np.unique(np.concatenate([np.floor(touched), whole, _strikes(process, walk, rng)]))


def _strikes(process: LossProcess, walk: Walk, rng: np.random.Generator) -> Floats:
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
