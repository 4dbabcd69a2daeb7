"""Finds a token-bucket policer (after Flach et al., "An Internet-Wide Analysis of Traffic Policing").

A policer drops only when its bucket is empty. So between two of its drops it passes exactly its rate times the time
between them, or less if the sender paused until the bucket overflowed. A full queue does the same, but delays packets.
"""

from dataclasses import dataclass

import numpy as np

from lossprint.analysis.course import Course
from lossprint.analysis.trace import Floats
from lossprint.base.estimate import Estimate

_MIN_LOSSES = 15
_MAX_PAIRS = 4000
_SLACK_PACKETS = 1.5
_MIN_AGREEING = 0.6


@dataclass(frozen=True, kw_only=True)
class Policer:
    """Its rate counts IP headers."""

    rate_bps: Estimate
    bucket_bytes: Estimate
    agreeing_share: float
    """Of the stretches between drops, those that passed just what the rate allows."""


def _stretches(time: Floats, passed: Floats) -> tuple[Floats, Floats]:
    """The duration and the packets passed from each loss to the first that follows by some dozens of packets."""
    starts = np.unique(np.linspace(0, len(time) - 1, _MAX_PAIRS).astype(np.int64))
    ends = np.searchsorted(passed, passed[starts] + 30)
    starts, ends = starts[ends < len(time)], ends[ends < len(time)]
    return np.maximum(time[ends] - time[starts], 1e-9), passed[ends] - passed[starts]


def _bucket_use(course: Course, packets_per_s: float) -> Floats:
    """The bytes missing from the bucket at each loss, had it been full at first."""
    drawn = np.cumsum(course.column("passed_bytes")) / course.transfer.mss_bytes
    time = course.column("time") - course.column("time")[0]
    owed = drawn - packets_per_s * time
    floor = np.minimum.accumulate(owed - course.column("passed_bytes") / course.transfer.mss_bytes)
    return np.asarray((owed - floor)[course.bin_of_losses] * course.transfer.packet_bytes)


def find_policer(course: Course) -> Policer | None:
    """The policer that explains most of the losses, if there is one."""
    transfer, losses = course.transfer, course.transfer.losses
    if len(losses) < _MIN_LOSSES or transfer.base_rtt_s is None:
        return None
    time = losses["time"].to_numpy()
    passed = np.maximum.accumulate(
        np.sort(losses["path_segment_index"].to_numpy(dtype=np.float64)) - np.arange(len(time))
    )
    durations, packets = _stretches(time, passed)
    # Stretches that are all alike come from periodic loss, and would agree with some rate whatever the cause.
    if len(np.unique(packets)) < 3 or len(np.unique(durations.round(2))) < 4:
        return None

    def agreeing(rate: float) -> "np.typing.NDArray[np.bool_]":
        return np.abs(packets - rate * durations) <= _SLACK_PACKETS + 0.003 * packets

    rate = max(np.quantile(packets / durations, np.linspace(0.2, 1, 81)), key=lambda rate: agreeing(rate).sum())
    rate = packets[agreeing(rate)].sum() / durations[agreeing(rate)].sum()
    agree = agreeing(rate)
    too_fast = ~agree & (packets > rate * durations)
    if agree.mean() < _MIN_AGREEING or too_fast.mean() > 0.1:
        return None
    use = _bucket_use(course, rate)
    bucket = float(np.median(use[: max(len(use) // 10, 5)]))  # Early, before any error in the rate adds up.
    queued_s = np.nanmedian(np.append(course.rtt_at_losses, transfer.base_rtt_s)) - transfer.base_rtt_s
    packet_s = 1 / rate
    if bucket < 2 * transfer.packet_bytes or queued_s > 0.5 * bucket / transfer.packet_bytes * packet_s:
        return None
    rate_bps = float(rate * 8 * transfer.packet_bytes)
    error = 0.01 + _SLACK_PACKETS / (passed[-1] - passed[0])  # The size of the headers is a guess, good to about 1%.
    per_bin = rate_bps / 8 * transfer.bin_s + 2 * transfer.packet_bytes
    return Policer(
        rate_bps=Estimate(rate_bps, rate_bps * (1 - error), rate_bps * (1 + error)),
        bucket_bytes=Estimate(bucket, max(0.9 * bucket - per_bin, 0), 1.1 * bucket + per_bin),
        agreeing_share=float(agree.mean()),
    )
