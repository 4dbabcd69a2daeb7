"""Loss rates that rest on no model."""

from collections.abc import Sequence

import numpy as np

from lossprint.analysis.bursts.grouping import Bursts, axes
from lossprint.analysis.inputs.trace import LossTrace, Unit
from lossprint.analysis.stats import intervals
from lossprint.base.estimate import Estimate


def counted_rate(traces: Sequence[LossTrace], unit: Unit, bursts: Bursts) -> Estimate:
    """Losses a second or a packet. The interval is exact for a count, with each burst as one piece of evidence."""
    found = axes(traces, unit)
    exposure = sum(axis.exposure for axis in found)
    if not found:
        return Estimate.unknown(
            "the input gives no times" if unit == "time" else "the input does not say how many packets were sent"
        )
    # Where only the losses are listed, the first one merely starts the clock.
    seen = sum(max(len(axis.at) - (not axis.edges_known), 0) for axis in found)
    spread = _dispersion(bursts)
    if unit == "packets":
        return intervals.share(min(seen, exposure) / spread, exposure / spread)
    return intervals.rate(seen, exposure, dispersion=spread)


def _dispersion(bursts: Bursts) -> float:
    """The variance of the number of losses over its mean, were these bursts to arrive at random."""
    sizes = bursts.sizes.astype(np.float64)
    return float(sizes @ sizes / sizes.sum()) if len(sizes) else 1.0
