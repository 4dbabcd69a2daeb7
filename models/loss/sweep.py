"""How the loss rate moves with the number of streams and their rate cap, without any model."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lossprint.analysis.trace import LossTrace
from lossprint.base.estimate import Estimate, Z
from lossprint.models.loss.file import SweepPoint
from lossprint.models.loss.footing import Observations
from lossprint.models.loss.process import Clock
from lossprint.models.loss.rates import counted_rate

_STANDARD_ERRORS = 3


def sweep_points(seen: Observations) -> tuple[SweepPoint, ...]:
    """The loss at each stream count and rate cap."""
    groups: dict[tuple[int, float], list[LossTrace]] = defaultdict(list)
    for run in seen.runs:
        groups[run.streams, run.rate_cap_bps or math.inf].append(run)

    def rate(runs: list[LossTrace], clock: Clock) -> Estimate:
        return counted_rate(runs, clock, seen.thresholds[clock].value if clock in seen.clocks else 0.0)

    return tuple(
        SweepPoint(
            streams=streams,
            rate_cap_bps=runs[0].rate_cap_bps,
            runs=len(runs),
            losses=sum(run.count for run in runs),
            losses_per_s=rate(runs, "time"),
            loss_rate=rate(runs, "packets"),
        )
        for (streams, _), runs in sorted(groups.items())
    )


def grows_with_streams(points: Sequence[SweepPoint]) -> bool:
    """Whether, at one rate cap, the losses a second are clearly nearer to growing with the streams than to steady.

    The test is on the slope of the one's logarithm against the other's, with each point weighted by its precision.
    """
    by_cap = defaultdict(list)
    for point in points:
        rate = point.losses_per_s
        if rate.value and rate.low and rate.high:
            precision = (2 * Z / math.log(rate.high / rate.low)) ** 2
            by_cap[point.rate_cap_bps].append((math.log(point.streams), math.log(rate.value), precision))
    rise = spread = 0.0
    for rows in by_cap.values():
        streams, rates, precisions = np.array(rows).T
        centred = streams - np.average(streams, weights=precisions)
        rise += float(precisions @ (centred * rates))
        spread += float(precisions @ centred**2)
    return spread > 1e-9 and rise / spread > max(0.5, _STANDARD_ERRORS / math.sqrt(spread))
