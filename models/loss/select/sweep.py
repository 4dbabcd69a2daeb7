"""How the loss rate moves with the number of streams and their rate cap, without any model."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from lossprint.base.estimate import Z
from lossprint.models.loss.fit.observations import Observations
from lossprint.schema.model import SweepPoint
from lossprint.schema.settings import Setting, by_setting

_STANDARD_ERRORS = 3


class _Rate(NamedTuple):
    varied: float
    """The figure whose effect is in question."""
    held: Setting
    """What must be the same for two rates to be compared."""
    per_s: float
    precision: float
    """One over the variance of the rate's logarithm."""


def sweep_points(seen: Observations) -> tuple[SweepPoint, ...]:
    """The loss at each setting."""
    return tuple(
        SweepPoint(
            **vars(setting),
            runs=len(runs),
            losses=sum(run.count for run in runs),
            losses_per_s=seen.counted_rate("time", runs),
            loss_rate=seen.counted_rate("packets", runs),
        )
        for setting, runs in sorted(by_setting(seen.runs, lambda run: run.setting).items(), key=_fewest_first)
    )


def _fewest_first(group: tuple[Setting, object]) -> tuple[int, float]:
    return group[0].streams, group[0].rate_cap_bps or math.inf


def losses_grow_with_streams(points: Sequence[SweepPoint]) -> bool:
    """Whether the losses a second clearly grow with the streams."""
    return _power_is_near(1, [_rate_at(point, point.streams, point.setting.sweep) for point in points])


def losses_ignore_the_streams(points: Sequence[SweepPoint]) -> bool:
    """Whether the losses a second clearly stay the same with more streams."""
    return _power_is_near(0, [_rate_at(point, point.streams, point.setting.sweep) for point in points])


def losses_ignore_the_packet_rate(points: Sequence[SweepPoint]) -> bool:
    """Whether the losses a second clearly stay the same at a higher rate cap."""
    rows = [
        _rate_at(point, point.losses_per_s.value / point.loss_rate.value, Setting(streams=point.streams))
        for point in points
        if point.losses_per_s.value and point.loss_rate.value
    ]
    return _power_is_near(0, rows)


def _rate_at(point: SweepPoint, varied: float, held: Setting) -> _Rate | None:
    rate = point.losses_per_s
    if not (rate.value and rate.low and rate.high):
        return None
    return _Rate(varied, held, rate.value, (2 * Z / math.log(rate.high / rate.low)) ** 2)


def _power_is_near(power: Literal[0, 1], rates: Sequence[_Rate | None]) -> bool:
    """Whether the rates follow a power of the varied setting that is clearly nearer to this one than the other."""
    rows = [rate for rate in rates if rate]
    rise = spread = 0.0
    for held in dict.fromkeys(row.held for row in rows):
        alike = [(math.log(row.varied), math.log(row.per_s), row.precision) for row in rows if row.held == held]
        settings, rates, precisions = np.array(alike).T
        centred = settings - np.average(settings, weights=precisions)
        rise += float(precisions @ (centred * rates))
        spread += float(precisions @ centred**2)
    if spread <= 1e-9:
        return False
    return (rise / spread if power else 1 - rise / spread) > max(0.5, _STANDARD_ERRORS / math.sqrt(spread))
