"""A loss process as a flow sees it: a Markov chain that steps once a round trip, with or without a loss.

A sojourn that is not memoryless becomes a few memoryless phases with its mean and, as nearly as they can, its
variance. Memoryless processes (Bernoulli, Gilbert-Elliott, Poisson, MMPP) are therefore exact.
"""

import math

import numpy as np
from scipy import linalg

from lossprint.base.arrays import Floats
from lossprint.models.loss.play.shares import stationary, without_ticks
from lossprint.models.loss.play.sojourn import mean_sojourn, squared_variation
from lossprint.schema.process import Clock, LossProcess, Sojourn

Matrix = Floats

_MAX_PHASES = 48
_MAX_PHASES_A_STATE = 16


class Rounds:
    """One flow's round trips under a loss process. With a `pace` of 2, the process loses twice as often."""

    def __init__(self, process: LossProcess, rtt_s: float, pace: float = 1.0) -> None:
        process = without_ticks(process)
        self._process, self._rtt_s, self._pace = process, rtt_s, pace
        most = min(_MAX_PHASES_A_STATE, max(1, _MAX_PHASES // len(process.states)))
        laws = [_phases(state.sojourn, most, process.clock) for state in process.states]
        owner = np.repeat(np.arange(len(laws)), [len(entry) for entry, _ in laws])
        states = [process.states[index] for index in owner]
        self._within: Matrix = linalg.block_diag(*(moves for _, moves in laws))
        following = np.array([state.next for state in states])
        following /= following.sum(axis=1, keepdims=True)
        entries = np.concatenate([entry for entry, _ in laws])
        self._between: Matrix = -self._within.sum(axis=1, keepdims=True) * following[:, owner] * entries
        self._on_entry = np.array([state.strike_on_entry for state in states], dtype=float)
        self._strike_rate = np.array([state.strike_rate_per_s for state in states])
        self._probability = np.array([state.loss_probability for state in states])
        self._stationary = stationary(self._within + self._between)

    def step(self, window_packets: float, share: float = 1.0) -> tuple[Matrix, Matrix]:
        """The chances of going from phase to phase in a round trip: without a loss, and with at least one.

        `share` is the flow's part of the link's packets. It counts only if all flows share one process.
        """
        share = share if self._process.scope == "link" else 1.0
        unharmed = self._within + self._between * (1 - share * self._on_entry)
        moves = self._within + self._between
        if self._process.clock == "time":
            per_packet = -np.log1p(-np.minimum(self._probability, 1 - 1e-12))
            hazard = share * self._strike_rate + per_packet * window_packets / self._rtt_s
            span_s = self._pace * self._rtt_s
            clean, either = linalg.expm((unharmed - np.diag(hazard)) * span_s), linalg.expm(moves * span_s)
        else:
            stay, packets = np.eye(len(moves)), self._pace * window_packets / share
            clean = _power((1 - share * self._probability)[:, None] * (stay + unharmed), packets)
            either = _power(stay + moves, packets)
        lossy = (either - clean).clip(0)
        total = (clean + lossy).sum(axis=1, keepdims=True)
        return clean / total, lossy / total

    def loss_event_rate(self, window_packets: float, share: float = 1.0) -> float:
        """Round trips with a loss, per packet sent, for a flow that holds this window."""
        return float(self._stationary @ self.step(window_packets, share)[1].sum(axis=1)) / window_packets


def _power(matrix: Matrix, exponent: float) -> Matrix:
    """A mean window is no whole number, so the last packet is sent with the chance that is left over."""
    whole, part = divmod(exponent, 1)
    last = (1 - part) * np.eye(len(matrix)) + part * matrix
    return np.asarray(np.linalg.matrix_power(matrix, int(whole)) @ last, dtype=np.float64)


def _phases(sojourn: Sojourn, most: int, clock: Clock) -> tuple[Matrix, Matrix]:
    """The chance of starting in each phase, and the rates between phases (per second, or per packet)."""
    mean, spread = mean_sojourn(sojourn, clock), squared_variation(sojourn)
    fastest = 1.0 if clock == "packets" else math.inf
    if spread > 1.01 and most > 1:
        # Two exponentials that each hold half of the mean.
        rare = (1 - math.sqrt((spread - 1) / (spread + 1))) / 2
        entry = np.array([1 - rare, rare])
        return entry, np.diag(-np.minimum(2 * entry / mean, fastest))
    count = max(1, int(min(round(1 / max(spread, 1 / most)), mean * fastest)))
    rate = min(count / mean, fastest)
    return np.eye(count)[0], rate * (np.eye(count, k=1) - np.eye(count))
