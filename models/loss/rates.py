"""Loss rates that rest on no model."""

import numpy as np
from scipy.special import gammaincinv

from lossprint.analysis.bursts import axes
from lossprint.analysis.trace import LossTrace
from lossprint.base.estimate import CONFIDENCE, Estimate
from lossprint.models.loss.process import Clock

_TAIL = (1 - CONFIDENCE) / 2


def counted_rate(runs: list[LossTrace], clock: Clock, threshold: float) -> Estimate:
    """Losses a second or a packet. The interval is Poisson's exact one, with each burst as one piece of evidence."""
    found = axes(runs, clock)
    exposure = sum(axis.exposure for axis in found)
    if exposure <= 0 or not any(axis.edges_known or len(axis.at) > 1 for axis in found):
        return Estimate.unknown(
            f"the data does not say how many {'seconds' if clock == 'time' else 'packets'} it covers"
        )
    at = [axis.at for axis in found]
    sizes = np.concatenate(
        [
            np.diff(np.flatnonzero(np.diff(each, prepend=-np.inf, append=np.inf) >= threshold))
            for each in at
            if len(each)
        ]
        or [np.empty(0)]
    )
    losses = float(sizes.sum())
    weight = float(sizes @ sizes) / losses if losses else 1.0
    low = float(gammaincinv(losses / weight, _TAIL)) if losses else 0.0
    high = float(gammaincinv(losses / weight + 1, 1 - _TAIL))
    most = 1.0 if clock == "packets" else np.inf
    return Estimate(losses / exposure, low * weight / exposure, min(high * weight / exposure, most))
