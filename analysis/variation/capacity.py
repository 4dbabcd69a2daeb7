"""A capacity that changes, from the rate at which a standing queue drained."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.bottleneck import drain
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.variation.series import MOST_CORRELATED, levels, memory
from lossprint.base.arrays import Floats
from lossprint.schema.model import CapacityOverTime

_FEWEST_WINDOWS = 20
_LEAST_FULL = 0.4  # Of the time.
_CLEARLY = 1.3  # The 90th percentile over the 10th.
_FLIGHT_MOVES = 0.02
_FEWEST_MOVES = 8
_FOLLOWS = 0.4
_LEVEL, _LEVEL_WINDOWS = 0.025, 4
_SLOWS = 0.5


def capacity_over_time(timelines: Sequence[Timeline]) -> CapacityOverTime | None:
    """None unless the link was often full, its rate clearly changed, and other traffic does not explain that."""
    drains = [drain(timeline) for timeline in timelines]
    if sum(windows["queued"].sum() for windows in drains) < _FEWEST_WINDOWS:
        return None
    full = pd.concat([windows[windows["queued"]] for windows in drains])
    interval_s = float((full["end"] - full["start"]).median())
    series = np.concatenate([_evenly(windows, interval_s) for windows in drains])
    rates = series[np.isfinite(series)]
    if len(rates) < max(_FEWEST_WINDOWS, _LEAST_FULL * len(series)):
        return None
    low, high = np.quantile(rates, [0.1, 0.9])
    lasting = memory(series, interval_s)
    # Changes that do not last from one window to the next may be only the error of timing the ACKs.
    lasts = "persistence_s" in lasting and lasting["persistence_s"].value
    if high < _CLEARLY * low or not lasts or not _is_alone(timelines, drains):
        return None
    mean = intervals.mean(rates, what="windows")
    return CapacityOverTime(rate_bps=levels(series), mean_bps=mean, full_share=len(rates) / len(series), **lasting)


def _evenly(windows: pd.DataFrame, interval_s: float) -> Floats:
    """A slow link's windows are longer, and must count for as long. NaN where the link was not full."""
    start, end = windows["start"].to_numpy(), windows["end"].to_numpy()
    moments = start[0] + interval_s * (np.arange(min((end[-1] - start[0]) // interval_s, MOST_CORRELATED)) + 0.5)
    return np.asarray(_full_rates(windows)[np.searchsorted(start, moments, side="right") - 1])


def _is_alone(timelines: Sequence[Timeline], drains: Sequence[pd.DataFrame]) -> bool:
    """Whether the link changed, and not the transfer's share of it.

    A share never holds level for long. Nor does a small share make a full buffer take longer, as a slow link does. But
    a fixed window is slow whenever others lengthen the queue, so that second sign needs a flight that moves.
    """
    logs = [np.log(_full_rates(windows)) for windows in drains]
    drifts = np.abs(np.concatenate([each[_LEVEL_WINDOWS:] - each[:-_LEVEL_WINDOWS] for each in logs]))
    is_level = np.sum(drifts < _LEVEL) > max(np.isfinite(drifts).sum(), _FEWEST_WINDOWS) / 2
    if (follows := _follows_flight(timelines, drains)) is None:
        return bool(is_level)
    return follows < _FOLLOWS and bool(is_level or _slowing(timelines, drains) > _SLOWS)


def _follows_flight(timelines: Sequence[Timeline], drains: Sequence[pd.DataFrame]) -> float | None:
    """The rate's relative change over the flight's: 0 behind a queue of its own, and 1 behind none.

    None if the flight hardly moved.
    """
    steps = []
    for timeline, windows in zip(timelines, drains, strict=True):
        flight = timeline.total_flight(np.append(windows["start"], windows["end"].iloc[-1]))
        steps.append(np.diff(np.log([np.maximum(flight, 1), _full_rates(windows)])))
    flight, rate = np.hstack(steps)
    moved = (np.abs(flight) > _FLIGHT_MOVES) & np.isfinite(rate)
    return float(np.median(rate[moved] / flight[moved])) if moved.sum() >= _FEWEST_MOVES else None


def _slowing(timelines: Sequence[Timeline], drains: Sequence[pd.DataFrame]) -> float:
    """The power of the rate by which the longest queueing delays grow, from the fastest third to the slowest."""
    waits_s = np.concatenate(
        [
            np.fmax.reduceat(timeline.column("rtt_s"), np.searchsorted(timeline.column("time"), windows["start"]))
            - (timeline.transfer.base_rtt_s or 0)
            for timeline, windows in zip(timelines, drains, strict=True)
            if windows["queued"].any()
        ]
    )
    rates = np.concatenate([_full_rates(windows) for windows in drains if windows["queued"].any()])
    low, high = np.nanquantile(rates, [1 / 3, 2 / 3])
    slow, fast = rates <= low, rates >= high
    longer = np.quantile(waits_s[slow], 0.9) / np.quantile(waits_s[fast], 0.9)
    return float(np.log(longer) / max(np.log(np.median(rates[fast]) / np.median(rates[slow])), 1e-9))


def _full_rates(windows: pd.DataFrame) -> Floats:
    """NaN where the link was not full."""
    return windows["rate_bps"].where(windows["queued"] & (windows["rate_bps"] > 0)).to_numpy(dtype=np.float64)
