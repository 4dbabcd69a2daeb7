"""The rate that a path could carry for a transfer that nothing else held back."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from lossprint.analysis.diagnosis.features.bottleneck import drain
from lossprint.analysis.diagnosis.features.dispersion import UNEVEN, burst_capacity
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.limit import Source
from lossprint.schema.summary.path import Bottleneck, Cause

_POLICED = 0.2  # Of the losses.
_MIN_SLOW = 2
_SLOW = 0.7


class Available(NamedTuple):
    """A goodput, and what shows it."""

    goodput_bps: Estimate
    source: Source


def available(timelines: Sequence[Timeline], link: Bottleneck, cause: Cause) -> Available:
    """A policer's rate, or that of a full link, or that at which bursts passed, or else only a lower bound."""
    payload = (link.mss_bytes or 1) / (link.packet_bytes or 1)
    if cause.policer and cause.policer.rate_bps.value and cause.shares.get("policer", 0) >= _POLICED:
        return Available(cause.policer.rate_bps.scaled(payload), "policer")
    if not link.capacity_is_lower_bound:
        return Available(link.capacity_bps.scaled(payload), "full link")
    bound = link.capacity_bps.value or 0.0
    bursts = burst_capacity(timelines, bound)
    reason = bursts.reason
    if bursts.low:
        windows = pd.concat(map(drain, timelines))
        if (windows["queued"] & (windows["rate_bps"] < _SLOW * (bursts.value or bursts.low))).sum() >= _MIN_SLOW:
            reason = UNEVEN
        elif bursts.value:
            return Available(bursts.scaled(payload), "bursts")
        else:
            bound = bursts.low
    return Available(Estimate(None, bound * payload or None, None, reason), "bound")
