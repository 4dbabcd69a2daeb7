"""A shaper: a token bucket that queues what exceeds it. One with a bucket of a few packets looks like a plain link."""

from collections.abc import Sequence

import numpy as np

from lossprint.analysis.diagnosis.calibration import calibration
from lossprint.analysis.diagnosis.diagnose import Diagnosis, shows_delay
from lossprint.analysis.diagnosis.features.evidence import evidence, listing_frames
from lossprint.analysis.diagnosis.features.loss.packets import packets_of
from lossprint.analysis.diagnosis.features.loss.policing import Fitted, shaped
from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.schema.summary.findings import Finding
from lossprint.schema.summary.path import Bottleneck

_MOST_LOSSES = 20_000
_WEIGHT = 0.05
"""It sets the capacity, and wastes none."""


def bucket_of(timelines: Sequence[Timeline], bottleneck: Bottleneck) -> Fitted | None:
    """It takes a queue that drained at one steady rate."""
    if bottleneck.capacity_is_lower_bound or not bottleneck.capacity_bps.value or not timelines:
        return None
    none = [np.zeros(len(timeline.transfer.losses), dtype=bool) for timeline in timelines]
    return shaped(packets_of(timelines, none, most_losses=_MOST_LOSSES), bottleneck.capacity_bps.value)


def find(timelines: Sequence[Timeline], diagnosis: Diagnosis) -> Finding | None:
    """Its examples are the first packets that had to wait."""
    seen = [timeline for timeline in timelines if shows_delay(timeline)]
    if diagnosis.cause.policer or (bucket := bucket_of(seen, diagnosis.bottleneck)) is None:
        return None
    timeline = max(seen, key=lambda each: each.longest_queue_s)
    transfer = timeline.transfer
    long_s = (transfer.base_rtt_s or 0) + max(timeline.longest_queue_s / 2, 2 * NOISE_S)
    waited = transfer.series[transfer.series["rtt_max_s"] > long_s]
    return Finding(
        kind="shaper",
        evidence=listing_frames(evidence(transfer, waited, f"tcp.analysis.ack_rtt > {long_s:.4f}")),
        weight=_WEIGHT,
        rate_bps=diagnosis.bottleneck.capacity_bps,
        bucket_bytes=bucket.estimate(calibration().shaper_bucket),
    )
