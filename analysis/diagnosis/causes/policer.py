"""Finds a token-bucket policer (after Flach et al., "An Internet-Wide Analysis of Traffic Policing").

A policer drops only when its bucket is empty. So between two of its drops it passes exactly its rate times the time
between them, or less if the sender paused until the bucket overflowed. A full queue does the same, but delays packets.
"""

import numpy as np

from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.path import Policer

_MIN_LOSSES = 15
_MAX_PAIRS = 4000
_SLACK_PACKETS = 1.5
_MIN_AGREEING = 0.2
_MAX_WAITING = 0.3
_MIN_BUCKET = 3  # A sender that paces itself also keeps to one rate, but never gets ahead of it.


def _stretches(time: Floats, passed: Floats) -> tuple[Floats, Floats, Ints]:
    """The duration and the packets passed from each loss to the first one 30 packets later, and that later loss."""
    starts = np.unique(np.linspace(0, len(time) - 1, _MAX_PAIRS).astype(np.int64))
    ends = np.searchsorted(passed, passed[starts] + 30)
    starts, ends = starts[ends < len(time)], ends[ends < len(time)]
    return np.maximum(time[ends] - time[starts], 1e-9), passed[ends] - passed[starts], ends


def _bucket_packets(timeline: Timeline, time: Floats, passed: Floats, packets_per_s: float) -> float:
    """How far ahead of the rate the sender had got when its first losses came, before an error in the rate adds up."""
    early, start = slice(max(len(time) // 10, 5)), timeline.column("time")[0]
    in_bin = timeline.column("sent_segments") - np.bincount(timeline.bin_of_losses, minlength=len(timeline.bins))
    fullest = np.minimum.accumulate(np.cumsum(in_bin) - in_bin - packets_per_s * (timeline.column("time") - start))
    return float(np.median((passed - packets_per_s * (time - start) - fullest[timeline.bin_of_losses])[early]))


def find_policer(timeline: Timeline) -> Policer | None:
    """The policer that explains most of the losses, if there is one."""
    transfer, losses = timeline.transfer, timeline.transfer.losses
    if len(losses) < _MIN_LOSSES or transfer.base_rtt_s is None:
        return None
    time = losses["time"].to_numpy()
    passed = transfer.packet_ordinals - np.arange(len(time))
    durations, packets, ends = _stretches(time, passed)
    # Stretches that are all alike come from periodic loss, and would agree with some rate whatever the cause.
    if len(np.unique(packets)) < 3 or len(np.unique(durations.round(2))) < 4:
        return None

    def agreeing(rate: float) -> Mask:
        return np.abs(packets - rate * durations) <= _SLACK_PACKETS + 0.003 * packets

    def support(rate: float) -> int:
        return int(agreeing(rate).sum() - 3 * np.count_nonzero(~agreeing(rate) & (packets > rate * durations)))

    rate = max(np.quantile(packets / durations, np.linspace(0.2, 1, 81)), key=support)
    rate = packets[agreeing(rate)].sum() / durations[agreeing(rate)].sum()
    agree = agreeing(rate)
    too_fast = ~agree & (packets > rate * durations)
    # A small bucket overflows in most stretches, but then the rate is all the more a limit that none exceeds.
    if agree.mean() < _MIN_AGREEING or too_fast.mean() > agree.mean() ** 2 / 4 or len(np.unique(ends[agree])) < 8:
        return None
    bucket = _bucket_packets(timeline, time, passed, rate)
    queued_s = np.nanmedian(np.append(timeline.rtt_at_losses[ends[agree]], transfer.base_rtt_s)) - transfer.base_rtt_s
    # In a queue, the packets by which the sender is ahead are waiting. In a bucket they have passed.
    if bucket < _MIN_BUCKET or (queued_s - NOISE_S) * rate > _MAX_WAITING * bucket:
        return None
    rate_bps = float(rate * 8 * transfer.packet_bytes)
    error = 0.01 + _SLACK_PACKETS / (passed[-1] - passed[0])  # The size of the headers is a guess, good to about 1%.
    unseen = rate * transfer.bin_s + 2  # The bucket may have been fuller inside a bin than at its edges.
    return Policer(
        rate_bps=Estimate(rate_bps, rate_bps * (1 - error), rate_bps * (1 + error)),
        bucket_bytes=Estimate(bucket, max(0.8 * bucket - unseen, 0), 1.1 * bucket + 2).scaled(transfer.packet_bytes),
        agreeing_share=float(agree.mean()),
    )
