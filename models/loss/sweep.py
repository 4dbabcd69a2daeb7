"""How the loss rate moves with the number of streams and their rate cap, without any model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossprint.analysis.trace import LossTrace
from lossprint.base.estimate import Estimate, Z
from lossprint.models.loss.file import SweepPoint
from lossprint.models.loss.footing import Observations
from lossprint.models.loss.process import Clock
from lossprint.models.loss.rates import counted_rate

_STANDARD_ERRORS = 3
_MOST_BUSY = 0.4


class _Rate(NamedTuple):
    streams: int
    cap_bps: float | None
    per_s: float
    precision: float
    """One over the variance of the rate's logarithm."""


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


def losses_grow_with_streams(points: Sequence[SweepPoint]) -> bool:
    """Whether the losses a second are clearly nearer to growing with the streams than to staying the same."""
    rows = [
        _Rate(point.streams, point.rate_cap_bps, rate.value, (2 * Z / math.log(rate.high / rate.low)) ** 2)
        for point in points
        if (rate := point.losses_per_s).value and rate.low and rate.high
    ]
    power, error = _power_of_streams(rows)
    return power > max(0.5, _STANDARD_ERRORS * error)


def bursts_stay_steady(seen: Observations) -> bool:
    """Whether the bursts a second are clearly nearer to staying the same than to growing with the streams."""
    threshold, rows = seen.thresholds["time"], []
    for run in seen.runs:
        if run.time and run.count > 1:
            gaps = np.diff(run.time.at)
            # Bursts that fill much of the time run into each other, and so only seem not to multiply.
            if np.minimum(gaps, threshold.value).sum() > _MOST_BUSY * run.time.exposure:
                return False
            bursts = 1 + int(np.sum(gaps >= threshold.value))
            rows.append(_Rate(run.streams, run.rate_cap_bps, bursts / run.time.exposure, bursts))
    power, error = _power_of_streams(rows)
    return threshold.two_scales and 1 - power > max(0.5, _STANDARD_ERRORS * error)


def _power_of_streams(rows: Sequence[_Rate]) -> tuple[float, float]:
    """The power of the stream count that a rate follows at any one rate cap, and its standard error."""
    rise = spread = 0.0
    for cap in dict.fromkeys(row.cap_bps for row in rows):
        alike = [(math.log(row.streams), math.log(row.per_s), row.precision) for row in rows if row.cap_bps == cap]
        streams, rates, precisions = np.array(alike).T
        centred = streams - np.average(streams, weights=precisions)
        rise += float(precisions @ (centred * rates))
        spread += float(precisions @ centred**2)
    return (rise / spread, 1 / math.sqrt(spread)) if spread > 1e-9 else (0.0, math.inf)
