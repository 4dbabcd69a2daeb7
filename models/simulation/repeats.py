"""A transfer's figures, with their intervals, from independent repeats of it."""

import math
from collections.abc import Sequence

import numpy as np

from lossprint.analysis.stats import intervals
from lossprint.base.estimate import Estimate
from lossprint.models.simulation.outcome import WHOLE_PATH, Outcome


def mean_goodput(outcomes: Sequence[Outcome], moved: Sequence[Outcome] = (), *, rate_bps: float) -> Estimate:
    """On a path of this rate. How far the figure lies from that of `moved` widens its interval."""
    return _widened(_goodput(outcomes), _goodput(moved)).through(lambda goodput_bps: min(goodput_bps, rate_bps))


def pooled_loss_rate(outcomes: Sequence[Outcome], moved: Sequence[Outcome] = ()) -> Estimate:
    """All losses over all segments. How far the figure lies from that of `moved` widens its interval."""
    return _widened(_loss_rate(outcomes), _loss_rate(moved)).through(lambda share: min(share, 1))


def _goodput(outcomes: Sequence[Outcome]) -> Estimate:
    goodputs = np.array([outcome.whole.goodput_bps() for outcome in outcomes])
    return intervals.mean(goodputs, what="repeats") if goodputs.any() else Estimate(0.0, reason="nothing arrived")


def _loss_rate(outcomes: Sequence[Outcome]) -> Estimate:
    """Repeats are independent, while losses are not."""
    counts = [outcome.whole.links.get(WHOLE_PATH, (0, 0))[:2] for outcome in outcomes]
    sent, lost = np.array(counts, dtype=float).reshape(-1, 2).T
    if not lost.any():
        return intervals.rate(0, sent.sum())
    rate = float(lost.sum() / sent.sum())
    if len(outcomes) < 3:
        return Estimate(rate, reason="too few repeats for an interval")
    error = float(np.std(lost - rate * sent, ddof=1) / lost.mean()) / math.sqrt(len(outcomes))
    return intervals.log_interval(rate, error, len(outcomes))


def _widened(figure: Estimate, moved: Estimate) -> Estimate:
    if not (figure.value and figure.low and figure.high and moved.value):
        return figure
    reach = math.hypot(math.log(figure.value / figure.low), math.log(moved.value / figure.value))
    return Estimate(figure.value, figure.value * math.exp(-reach), figure.value * math.exp(reach))
