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
_FOLLOWS = 0.2
_LEVEL = 0.02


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
    rates = windows["rate_bps"].where(windows["queued"] & (windows["rate_bps"] > 0)).to_numpy(dtype=np.float64)
    return rates[np.searchsorted(start, moments, side="right") - 1]


def _is_alone(timelines: Sequence[Timeline], drains: Sequence[pd.DataFrame]) -> bool:
    """A queue that serves others too passes a transfer faster when it has more in flight. Its own link does not.

    If the flight hardly moves, the rate must hold level between its changes.
    """
    steps = []
    for timeline, windows in zip(timelines, drains, strict=True):
        flight = timeline.total_flight(np.append(windows["start"], windows["end"].iloc[-1]))
        both = np.column_stack([flight, windows["rate_bps"].where(windows["queued"])])
        steps.append(np.diff(np.log(np.maximum(both, 1)), axis=0))
    every = np.concatenate(steps)
    flight, rate = every[np.isfinite(every[:, 1])].T
    moved = np.abs(flight) > _FLIGHT_MOVES
    if moved.sum() < _FEWEST_MOVES:
        return bool(len(rate) and np.median(np.abs(rate)) < _LEVEL)
    return bool(abs(np.median(rate[moved] / flight[moved])) < _FOLLOWS)
