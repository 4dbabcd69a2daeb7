"""The way that a loss process's machine takes through its states, by the rules in `process`."""

import math
from bisect import bisect
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.loss.play.shares import expected_visits, never_changes, time_shares
from lossprint.models.loss.play.sojourn import draw_sojourns
from lossprint.schema.process import LossProcess

MAX_VISITS = 50_000_000

_LENGTH_BIAS_DRAWS = 256
_BATCH = 1024


class Walk(NamedTuple):
    """The machine's visits to its states. The first began by 0, and the last ends at the length asked for."""

    state: NDArray[np.intp]
    begin: Floats
    end: Floats


def walk_of(process: LossProcess, length: float, rng: np.random.Generator) -> Walk:
    """One way through so many seconds or packets."""
    expected = expected_visits(process, length)
    if never_changes(process):
        return Walk(np.zeros(1, dtype=np.intp), np.zeros(1), np.array([length], dtype=float))
    if expected > MAX_VISITS:
        raise LossprintError(f"This model would change state over {MAX_VISITS:,} times. Play a shorter stretch.")
    if process.script:
        lengths = np.tile(process.script, math.floor(length / sum(process.script)) + 1)
        visited, edge = np.arange(len(lengths)) % len(process.states), np.append(0, np.cumsum(lengths))
    elif process.period:
        visited, edge = _ticking(process, process.period, length, rng)
    else:
        visited, edge = _drawn(process, length, expected, rng)
    count = max(int(np.searchsorted(edge, length, side="right" if process.script else "left")), 1)
    return Walk(visited[:count], edge[:count], np.minimum(edge[1 : count + 1], length))


def _underway(process: LossProcess, rng: np.random.Generator) -> tuple[int, float, float]:
    """The visit that holds at 0, with its edges. A random instant falls in a long visit more often than in a short."""
    state = int(rng.choice(len(process.states), p=time_shares(process)))
    draws = draw_sojourns(process.states[state].sojourn, process.law_clock, _LENGTH_BIAS_DRAWS, rng)
    length = float(rng.choice(draws, p=draws / draws.sum()))
    elapsed = length * rng.random()
    begin = -(math.floor(elapsed) if process.law_clock == "packets" else elapsed)
    return state, begin, begin + length


def _drawn(
    process: LossProcess, length: float, expected: float, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    state, begin, end = _underway(process, rng)
    steps = [np.cumsum(each.next)[:-1].tolist() for each in process.states]
    visited, edges = [np.array([state])], [np.array([begin, end], dtype=float)]
    while edges[-1][-1] < length:
        chain = np.array([state := bisect(steps[state], u) for u in rng.random(int(expected / 4) + 16).tolist()])
        lengths = np.empty(len(chain))
        for number, each in enumerate(process.states):
            here = chain == number
            lengths[here] = draw_sojourns(each.sojourn, process.law_clock, int(here.sum()), rng)
        visited.append(chain)
        edges.append(edges[-1][-1] + np.cumsum(lengths))
    return np.concatenate(visited), np.concatenate(edges)


def _ticking(
    process: LossProcess, period: float, length: float, rng: np.random.Generator
) -> tuple[NDArray[np.intp], Floats]:
    """Here the next state depends on when a stay ends, so the visits come one at a time."""
    state, begin, end = _underway(process, rng)
    steps = [np.cumsum(each.next)[:-1].tolist() for each in process.states]
    tick_steps = [np.cumsum(each.on_tick)[:-1].tolist() for each in process.states]
    sojourns = [_one_by_one(partial(draw_sojourns, each.sojourn, "time", _BATCH, rng)) for each in process.states]
    visited, edges, tick = [], [begin], period * rng.random()
    for u in _one_by_one(lambda: rng.random(_BATCH)):
        ticked = tick < end and bool(tick_steps[state])
        now = tick if ticked else end
        visited.append(state)
        edges.append(now)
        if now >= length:
            break
        state = bisect((tick_steps if ticked else steps)[state], u)
        end = now + next(sojourns[state])
        if tick <= now:
            tick += period * (math.floor((now - tick) / period) + 1)
    return np.array(visited), np.array(edges)


def _one_by_one(batch: Callable[[], Floats]) -> Iterator[float]:
    while True:
        yield from batch().tolist()
