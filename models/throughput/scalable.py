"""Scalable TCP's mean window (Altman, Avrachenkov, Kherani and Prabhu).

Each round trip the window is multiplied by `alpha`, or divided by `alpha` to the power `k` if a packet was lost.
The chains need a whole `k`. The default of 15 keeps 86.1% of the window, near the paper's 0.86.
"""

import math
from collections.abc import Callable
from typing import Annotated

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.sparse.linalg import splu

from lossprint.base.errors import LossprintError
from lossprint.models.throughput.checks import Fraction, Positive, Probability, Several, checked
from lossprint.models.throughput.rounds import Matrix, Rounds
from lossprint.schema.process import LossProcess

Alpha = Annotated[float, Field(gt=1, le=2)]
Steps = Annotated[int, Field(ge=1, le=1000)]

ALPHA = 1.01
K = 15
MIN_WINDOW_PACKETS = 8.0

_MAX_ENTRIES = 100_000_000
"""Of the factored chain. A window of a million packets under the largest loss model needs about 80 million."""


@checked
def scalable_k(*, alpha: Alpha = ALPHA, beta: Fraction) -> float:
    """The round trips that it takes to win back one cut, where `beta` is the fraction of the window kept."""
    return -math.log(beta) / math.log(alpha)


@checked
def scalable_round_loss_window_packets(
    *, loss_probability_per_rtt: Probability, max_window_packets: Positive, alpha: Alpha = ALPHA, k: Steps = K
) -> float:
    """The closed form for round trips that each see a loss with the same chance, and a window with no floor."""
    r = loss_probability_per_rtt
    if r >= 1 / (k + 1):
        raise LossprintError(
            f"With a loss in {r:g} of round trips the window collapses, and the closed form holds only below "
            f"{1 / (k + 1):.4g}. Use scalable_markov_window_packets, which has a floor."
        )
    return max_window_packets * (1 - (k + 1) * r) * (1 - 1 / alpha) / (r * alpha ** -(k + 1) - 1 / alpha + 1 - r)


@checked
def scalable_approximate_window_packets(
    *,
    packet_loss_probability: Fraction,
    max_window_packets: Positive | None = None,
    alpha: Alpha = ALPHA,
    k: Steps = K,
) -> float:
    """The closed form for independent loss of each packet. It is up to 10% low, and more so near the floor."""
    q = packet_loss_probability
    if max_window_packets is None:
        return 1 / (q * (k + 1))
    c2 = q * (1 - alpha ** -(k + 1)) / (1 - 1 / alpha)
    h = 1 + (k + 1) * q * max_window_packets
    # The quadratic's smaller root, in the form that does not cancel as q goes to 0.
    return 2 * max_window_packets / (h + math.sqrt(h**2 - 4 * c2 * max_window_packets))


@checked
def scalable_window_packets(
    *,
    packet_loss_probability: Probability,
    max_window_packets: Positive,
    min_window_packets: Positive = MIN_WINDOW_PACKETS,
    alpha: Alpha = ALPHA,
    k: Steps = K,
) -> float:
    """The exact chain for independent loss of each packet."""

    def step(window: float) -> tuple[Matrix, Matrix]:
        clean = np.array([[(1 - packet_loss_probability) ** window]])
        return clean, 1 - clean

    return chain_window(step, min_window_packets, max_window_packets, alpha, k)


@checked
def scalable_markov_window_packets(
    *,
    transitions: Several[Several[Probability]],
    loss_probabilities_per_rtt: Several[Probability],
    max_window_packets: Positive,
    min_window_packets: Positive = MIN_WINDOW_PACKETS,
    alpha: Alpha = ALPHA,
    k: Steps = K,
) -> float:
    """The exact chain for a Markov chain of loss states, which takes one of its `transitions` each round trip."""
    count = len(loss_probabilities_per_rtt)
    if len(transitions) != count or any(len(row) != count or abs(sum(row) - 1) > 1e-6 for row in transitions):
        raise LossprintError(f"transitions does not fit {count} states. Give {count} rows of {count} that sum to 1.")
    moves = np.array(transitions)
    moves /= moves.sum(axis=1, keepdims=True)
    lossy = np.array(loss_probabilities_per_rtt)[:, None] * moves
    return chain_window(lambda _: (moves - lossy, lossy), min_window_packets, max_window_packets, alpha, k)


@checked
def two_state_transitions(
    *, loss_probability_per_rtt: Fraction, stay_bad_probability: Annotated[float, Field(ge=0, lt=1)]
) -> tuple[tuple[float, float], tuple[float, float]]:
    """The transitions between a good state that never loses and a bad one that always does, in that order.

    Losses are independent when the two arguments are equal, and come in bursts when the second is larger.
    """
    turn_bad = loss_probability_per_rtt * (1 - stay_bad_probability) / (1 - loss_probability_per_rtt)
    if turn_bad > 1:
        raise LossprintError(
            f"The bad state cannot hold {loss_probability_per_rtt:g} of round trips when it is so soon left. "
            f"Raise stay_bad_probability to at least {2 - 1 / loss_probability_per_rtt:.3g}."
        )
    return (1 - turn_bad, turn_bad), (1 - stay_bad_probability, stay_bad_probability)


@checked
def scalable_process_window_packets(
    *,
    process: LossProcess,
    rtt_s: Positive,
    max_window_packets: Positive,
    min_window_packets: Positive = MIN_WINDOW_PACKETS,
    alpha: Alpha = ALPHA,
    k: Steps = K,
) -> float:
    """The chain under a fitted model's losses. `process` is `lossprint.load_model(path).process()`."""
    return chain_window(Rounds(process, rtt_s).step, min_window_packets, max_window_packets, alpha, k)


def levels(floor: float, cap: float, alpha: float) -> float:
    """The increases that take the window from its floor to its cap."""
    return math.log(cap / floor) / math.log(alpha)


def chain_window(
    step: Callable[[float], tuple[Matrix, Matrix]], floor: float, cap: float, alpha: float = ALPHA, k: int = K
) -> float:
    """The stationary mean window, where `step` gives a window's transitions without a loss and with one."""
    if floor > cap:
        raise LossprintError(f"The largest window, {cap:g} packets, is below the smallest, {floor:g}. Raise it.")
    top, phases = round(levels(floor, cap, alpha)), len(step(cap)[0])
    if (top + 1) * (min(k, top) + 2) * phases**2 > _MAX_ENTRIES or top > 100_000:
        raise LossprintError(
            f"A chain of {top + 1:,} windows and {phases} loss states is too large to solve. "
            "Use a larger alpha, or a narrower range of windows."
        )
    # The grid hangs from the cap, where the window spends most time, so that rounding moves only the floor.
    windows = cap * alpha ** np.arange(-top, 1.0)
    blocks = np.array([step(window) for window in windows]).reshape(-1, phases, phases)
    level = np.arange(top + 1)
    targets = np.column_stack([np.minimum(level + 1, top), np.maximum(level - k, 0)]).ravel()
    size = len(windows) * phases
    moves = sparse.bsr_array((blocks, targets, np.arange(0, len(blocks) + 1, 2)), shape=(size, size))
    return float(_stationary(moves).reshape(-1, phases).sum(axis=1) @ windows)


def _stationary(moves: sparse.bsr_array) -> Matrix:
    """By inverse iteration, which needs no state that is sure to be visited and keeps the matrix banded."""
    size = moves.shape[0]
    shifted = (1 + 1e-10) * sparse.eye_array(size) - moves.tocsr()
    solver = splu(sparse.csc_array(shifted.T), permc_spec="NATURAL", diag_pivot_thresh=0)
    chances: Matrix = solver.solve(solver.solve(np.ones(size)))
    chances /= chances.sum()
    return chances
