"""A loss process under traffic of a constant packet rate, in which models on either clock can be compared."""

import math
from dataclasses import dataclass

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.models.loss.play.player import Seed, packets_taken, play, sample_losses
from lossprint.models.loss.play.shares import expected_visits, loss_rate
from lossprint.schema.process import LossProcess

_SAMPLED_LOSSES = 200_000
_MOST_MOVES = 1_000_000
_MOST_PLAYED_PACKETS = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Behaviour:
    """What steady traffic sees of a loss process."""

    loss_rate: float
    mean_burst_size: float
    within_gap_packets: float
    """The mean distance between neighbouring losses of a burst. 1 means back to back."""
    between_spread: float
    """The standard deviation of the gaps between bursts over their mean: 0 for clockwork, 1 for no memory."""

    @property
    def packets_per_burst(self) -> float:
        """How many packets are sent for each burst."""
        return self.mean_burst_size / self.loss_rate


def steady_losses(process: LossProcess, packet_rate_per_s: float, packets: int, *, seed: Seed = 0) -> Floats:
    """Which of so many evenly spaced packets are lost, counting from 0. As in a model's summary, no strike lapses."""
    if process.clock == "packets":
        return sample_losses(process, packets, seed=seed)
    if process.takes_what_is_sent:
        return packets_taken(
            process,
            packets / packet_rate_per_s,
            lambda times_s: np.minimum(np.ceil(times_s * packet_rate_per_s), packets),
            seed=seed,
        )
    if any(state.loss_probability for state in process.states):
        return np.flatnonzero(play(process, np.arange(packets) / packet_rate_per_s, seed=seed)).astype(float)
    # Working from the strikes alone costs the same at any loss rate. Each takes the first packet that is still free.
    first = np.ceil(sample_losses(process, packets / packet_rate_per_s, seed=seed) * packet_rate_per_s)
    order = np.arange(len(first))
    taken = np.maximum.accumulate(first - order) + order
    return np.asarray(taken[taken < packets])


def steady_behaviour(process: LossProcess, packet_rate_per_s: float, threshold_packets: float) -> Behaviour:
    """The process's behaviour, with the loss rate exact and the rest from a long sample."""
    rate = loss_rate(process, packet_rate_per_s)
    packets = round(min(_SAMPLED_LOSSES / rate, _MOST_MOVES * _packets_per_move(process, packet_rate_per_s)))
    if process.clock == "time" and not process.takes_what_is_sent and any(s.loss_probability for s in process.states):
        packets = min(packets, _MOST_PLAYED_PACKETS)
    return behaviour_of(steady_losses(process, packet_rate_per_s, packets), threshold_packets, rate)


def _packets_per_move(process: LossProcess, packet_rate_per_s: float) -> float:
    """A sample costs a step for each change of state, and some models change far oftener than they lose."""
    if len(process.states) == 1:
        return math.inf
    return (packet_rate_per_s if process.clock == "time" else 1) / expected_visits(process, 1)


def behaviour_of(lost: Floats, threshold_packets: float, rate: float) -> Behaviour:
    """The behaviour that these lost packet numbers show."""
    gaps = np.diff(lost)
    within, between = gaps[gaps < threshold_packets], gaps[gaps >= threshold_packets]
    return Behaviour(
        loss_rate=rate,
        mean_burst_size=max(len(lost), 1) / (len(between) + 1),
        within_gap_packets=float(within.mean()) if len(within) else 1.0,
        between_spread=float(between.std() / between.mean()) if len(between) else 0.0,
    )
