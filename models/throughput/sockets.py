"""Identical AIMD flows that fill a link with no buffer (Altman, Barman, Tuffin and Vojnović)."""

import math

from lossprint.models.throughput.checks import Fraction, Streams, checked


@checked
def utilisation(*, streams: Streams, beta: Fraction = 0.5, synchronized: bool = False) -> float:
    """The share of the link that the flows use, when each congestion event cuts one of them, whichever it is.

    If they are `synchronized`, every event cuts them all, and they do no better than one flow.
    """
    weight = (1 + beta) * (1 if synchronized else streams)
    return weight / (weight + 1 - beta)


@checked
def streams_for_utilisation(*, target: Fraction, beta: Fraction = 0.5) -> int:
    """The fewest unsynchronized flows whose `utilisation` reaches a target."""
    exact = target * (1 - beta) / ((1 - target) * (1 + beta))
    # 33 flows give exactly 0.99, which rounding must not turn into 34.
    return math.ceil(exact * (1 - 1e-9))


@checked
def multtcp_beta(*, streams: Streams, beta: Fraction = 0.5, matched: bool = False) -> float:
    """The fraction of its window that a MultTCP flow keeps after a loss, to stand for this many flows.

    The usual choice uses up to 2.1% more of the link than real flows. The `matched` one uses exactly as much.
    """
    return 2 * utilisation(streams=streams, beta=beta) - 1 if matched else 1 - (1 - beta) / streams


@checked
def multtcp_utilisation(*, streams: Streams, beta: Fraction = 0.5) -> float:
    """The share of the link that one MultTCP flow uses when it stands for this many flows."""
    return (1 + multtcp_beta(streams=streams, beta=beta)) / 2
