"""The long-run behaviour of a loss process, worked out without playing it."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.loss.play.sojourn import mean_sojourn
from lossprint.schema.process import Exponential, LossProcess


def loss_rate(process: LossProcess, packet_rate_per_s: float | None = None) -> float:
    """The long-run share of packets that are lost.

    Strikes on the time clock need the rate of the steady traffic that meets the machine.
    """
    visits, means = visits_and_means(process)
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
    return 1.0 if never_changes(process) else length / float(np.dot(*visits_and_means(process)))


def never_changes(process: LossProcess) -> bool:
    """Whether one stay lasts for ever, for all that a packet can tell."""
    return len(process.states) == 1 and not process.states[0].strike_on_entry


def time_shares(process: LossProcess) -> Floats:
    """The long-run share of time, or of packets, that the machine spends in each state."""
    shares = np.multiply(*visits_and_means(process))
    return np.asarray(shares / shares.sum())


def visits_and_means(process: LossProcess) -> tuple[Floats, Floats]:
    """Each state's share of the visits, and how long a visit lasts."""
    moves, means = _moves_and_means(without_ticks(process))
    return stationary(moves - np.eye(len(means))), means


def without_ticks(process: LossProcess) -> LossProcess:
    """The process whose ticks take effect as often, but at random times."""
    heed = np.array([bool(state.on_tick) for state in process.states])
    if not (process.period and heed.any()):
        return process
    moves, means = _moves_and_means(process)
    # Of each period, the states that heed ticks get what the last tick's consequences leave.
    away = np.linalg.lstsq((np.eye(len(means)) - moves)[np.ix_(~heed, ~heed)], means[~heed])[0]
    states = list(process.states)
    for number in np.flatnonzero(heed):
        ticked = np.array(states[number].on_tick)
        tick_rate = 1 / max(process.period - ticked[~heed] @ away, 1e-3 * process.period)
        rates = moves[number] / means[number] + tick_rate * ticked
        changes = {"sojourn": Exponential(mean=1 / rates.sum()), "next": tuple(rates / rates.sum()), "on_tick": ()}
        states[number] = states[number].model_copy(update=changes)
    return process.model_copy(update={"states": tuple(states), "period": None})


def _moves_and_means(process: LossProcess) -> tuple[Floats, Floats]:
    means = [mean_sojourn(state.sojourn, process.law_clock) for state in process.states]
    return np.array([state.next for state in process.states]), np.array(means)


def stationary(generator: Floats) -> Floats:
    """The long-run shares of a Markov chain, given its generator or its transition matrix less the identity."""
    size = len(generator)
    if size == 2 and (flow := generator[0, 1] + generator[1, 0]) > 0:  # A fit asks this thousands of times.
        return np.array([generator[1, 0] / flow, generator[0, 1] / flow])
    scale = np.abs(generator).max() or 1.0
    system = np.vstack([generator.T / scale, np.ones(size)])
    shares = np.maximum(np.linalg.lstsq(system, np.eye(size + 1)[-1])[0], 0)
    return np.asarray(shares / shares.sum())
