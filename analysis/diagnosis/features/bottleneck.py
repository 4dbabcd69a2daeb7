"""The bottleneck's capacity, base round trip and buffer, from what got through and how long it queued."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.held_acks import held_bytes
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.base.arrays import Floats, Mask
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.path import Bottleneck

_WINDOW_S = 0.2
_WINDOW_SEGMENTS = 40
_MIN_BUSY = 4
_MIN_BURST = 8
_OURS = 0.88
_JITTER = 0.1  # Of the base round trip.
_FASTER = 1.04  # Than a measured rate, beyond its error.
_FULL_SPEED = 0.92  # Of the fastest rate: slower than this with a queue, and someone else is using the link.


def drain(timeline: Timeline) -> pd.DataFrame:
    """The rate at which data left the bottleneck, window by window.

    Columns: start, end, rate_bps, took_s, queued, crowded, lossy.

    A packet leaves the queue at its sending time plus its round trip, less a constant. That clock is not misled by
    ACKs that are lost, delayed or held up by a hole. `queued` says that the queue never emptied in the window, and
    `crowded` that most packets found it deep.
    """
    transfer, known = timeline.transfer, np.isfinite(timeline.column("rtt_s"))
    if known.sum() < 2:
        return _sending_rate(timeline)
    passed = (np.cumsum(timeline.column("passed_bytes")) - timeline.column("passed_bytes"))[known]
    time, rtt = timeline.column("time")[known], timeline.column("rtt_s")[known]
    length_s = max(_WINDOW_S, 20 * transfer.bin_s, timeline.typical_rtt_s or 0)
    following = np.maximum(
        np.searchsorted(time, time + length_s), np.searchsorted(passed, passed + _WINDOW_SEGMENTS * transfer.mss_bytes)
    )
    cuts = [0]
    while following[cuts[-1]] < len(time):
        cuts.append(int(following[cuts[-1]]))
    if len(cuts) < 2:
        return _sending_rate(timeline)
    took = np.maximum(np.diff((time + rtt)[cuts]), np.diff(time[cuts]) / 4)
    rate = 8 * np.diff(passed[cuts]) * transfer.packet_bytes / transfer.mss_bytes / took
    # The link was never idle if each bin's queue outlasted the wait for the next packet.
    slack = (rtt - (transfer.base_rtt_s or 0))[:-1] - np.maximum(np.diff(time) - transfer.bin_s, 0)
    floor = np.maximum(12 * transfer.packet_bytes / np.maximum(rate, 1), NOISE_S)
    if transfer.losses.empty:
        # Under a fixed window, jitter too gives a steady rate and a little delay.
        floor = np.maximum(floor, _JITTER * (transfer.base_rtt_s or 0))
    queued = np.minimum.reduceat(slack[: cuts[-1]], cuts[:-1]) > floor
    if queued.any():
        queued &= held_bytes(transfer, time[cuts]) < np.diff(passed[cuts]) / 2
    deep = rtt - (transfer.base_rtt_s or 0) > max(0.4 * timeline.longest_queue_s, 3 * NOISE_S)
    crowded = np.add.reduceat(deep[: cuts[-1]].astype(np.int64), cuts[:-1]) > 0.7 * np.diff(cuts)
    lossy = np.diff(np.searchsorted(transfer.losses["time"].to_numpy(), time[cuts])) > 0
    windows = pd.DataFrame({"rate_bps": rate, "took_s": took, "queued": queued, "crowded": crowded, "lossy": lossy})
    return windows.assign(start=time[cuts[:-1]], end=time[cuts[1:]])


def _sending_rate(timeline: Timeline) -> pd.DataFrame:
    """Without round trips, only the whole transfer's mean rate is certain to have passed."""
    transfer = timeline.transfer
    start, end = transfer.span
    bits = 8 * timeline.column("passed_bytes").sum() * transfer.packet_bytes / transfer.mss_bytes
    took_s = max(end - start + (timeline.typical_rtt_s or 0), transfer.bin_s)
    return pd.DataFrame(
        {"rate_bps": [bits / took_s], "took_s": took_s, "queued": False, "crowded": False, "lossy": False}
    ).assign(start=start, end=end)


def _outruns(windows: pd.DataFrame, steady: Mask, rate_bps: float) -> bool:
    """Whether a run got ahead of a rate at which its queue had drained before.

    A shaper lets a burst through faster, but only with tokens that were saved since its queue last stood.
    """
    lead_s = np.cumsum((windows["rate_bps"].to_numpy() / rate_bps - _FASTER) * windows["took_s"].to_numpy())
    gained_s = lead_s - np.minimum.accumulate(np.where(steady, lead_s, np.inf))
    return bool(np.mean(gained_s > windows["took_s"].median() / 2) > 0.05)


def _steady_rates(drains: Sequence[pd.DataFrame]) -> Floats:
    """The rates of the windows in which the transfer had a full link to itself, if there are enough."""
    windows = pd.concat(drains)
    busy = windows[windows["queued"]]
    if len(busy) < _MIN_BUSY:
        return np.empty(0)
    rates, took_s = busy["rate_bps"].to_numpy(), busy["took_s"].to_numpy()
    for top in np.quantile(rates, [0.85, 0.5]):  # The second passes over a shaper's bursts, which may queue too.
        steady = (rates >= _FULL_SPEED * top) & (rates <= top / _FULL_SPEED)
        if steady.sum() < _MIN_BUSY or took_s[steady].sum() < 0.6 * took_s.sum():
            continue
        rate = float(np.median(rates[steady]))
        marks = (run["queued"] & run["rate_bps"].between(_FULL_SPEED * rate, _FASTER * rate) for run in drains)
        if not any(_outruns(run, own.to_numpy(), rate) for run, own in zip(drains, marks, strict=True)):
            return np.sort(rates[steady])
    return np.empty(0)


def _kept_up(windows: pd.DataFrame) -> float:
    """The fastest rate of a run that no token bucket's savings explain.

    A bucket is empty when it drops or delays packets, so what passes from one such moment to another is sustainable.
    """
    pressed = np.flatnonzero(windows["lossy"] | windows["queued"])
    fastest = float(windows["rate_bps"].quantile(0.95, interpolation="lower"))
    if len(pressed) < 2:
        return fastest
    took_s = windows["took_s"].to_numpy()
    clock, bits = np.cumsum(took_s), np.cumsum(windows["rate_bps"].to_numpy() * took_s)
    later = pressed[np.minimum(np.searchsorted(pressed, pressed[:-1] + _MIN_BUSY), len(pressed) - 1)]
    rates = (bits[later] - bits[pressed[:-1]]) / (clock[later] - clock[pressed[:-1]])
    return min(float(np.quantile(rates, 0.95, method="lower")), fastest)


def capacity(drains: Sequence[pd.DataFrame]) -> tuple[Estimate, bool]:
    """The capacity, and whether it is only a lower bound.

    A link that has a queue and no other traffic drains at one steady rate, and nothing passes it faster for long.
    """
    if len(steady := _steady_rates(drains)):
        middle = intervals.median(steady)
        value, low, high = float(np.median(steady)), middle.low or 0.0, middle.high or 0.0
        # The size of the headers is a guess, good to about 1%.
        return Estimate(value, min(low, 0.99 * value), max(high, 1.01 * value)), False
    return Estimate(max(map(_kept_up, drains)), reason="this transfer never had a full link to itself"), True


def is_uneven(drains: Sequence[pd.DataFrame], capacity_bps: float, is_bound: bool) -> bool:
    """Whether a lasting queue passed this transfer at no one rate, which means that it served others too."""
    windows = pd.concat(drains)
    slow = windows.loc[windows["crowded"], "rate_bps"] < 0.8 * capacity_bps
    return bool(
        (is_bound and windows["queued"].sum() >= 2 * _MIN_BUSY) or (slow.sum() >= _MIN_BUSY and slow.mean() > 0.25)
    )


def filled_alone(timeline: Timeline, capacity_bps: float) -> Mask:
    """For each loss, whether this transfer's own packets account for the queue that it met.

    They do if it had enough in flight to fill both the path and that queue. They also do if a burst of its packets
    kept the link busy from when the queue began to build until the lost one would have left it.
    """
    transfer, known = timeline.transfer, np.isfinite(timeline.column("rtt_s"))
    if not known.any() or not capacity_bps:
        return np.zeros(len(transfer.losses), dtype=bool)
    through = timeline.column("sent_segments") - np.bincount(timeline.bin_of_losses, minlength=len(known))
    passed, time = (np.cumsum(through) - through)[known], timeline.column("time")[known]
    queued = timeline.column("rtt_s")[known] - (transfer.base_rtt_s or 0)
    packet_s = 8 * transfer.packet_bytes / capacity_bps
    lost_at, met = transfer.losses["time"].to_numpy(), timeline.rtt_at_losses - (transfer.base_rtt_s or 0)
    empty = np.maximum.accumulate(np.where(queued < 2 * packet_s + NOISE_S, np.arange(len(time)), 0))
    now = np.maximum(np.searchsorted(time, lost_at, side="right") - 1, 0)
    since = np.minimum(np.maximum(empty[now], np.searchsorted(time, lost_at - np.fmax(3 * met, 0.1))), now)
    ours = transfer.packet_ordinals - np.arange(len(lost_at)) - passed[since]
    busy_s = lost_at + met - time[since] - queued[since] - transfer.bin_s / 2
    in_flight = timeline.total_window_at(lost_at)
    return np.asarray(
        ((ours >= _MIN_BURST) & (ours * packet_s >= _OURS * busy_s))
        | (in_flight * packet_s >= _OURS * timeline.rtt_at_losses)
    )


def describe(timelines: Sequence[Timeline], rate: Estimate, is_bound: bool, ceilings_s: Sequence[float]) -> Bottleneck:
    """Put the figures together. `ceilings_s` holds the queueing delays at which the buffer was seen to overflow."""
    largest = max(timelines, key=lambda timeline: timeline.column("sent_bytes").sum()).transfer
    bases = [rtt for timeline in timelines if (rtt := timeline.transfer.base_rtt_s)]
    base = buffer = Estimate.unknown("the capture does not show the round trip; capture at the sender")
    if bases and rate.value:
        base = Estimate(min(bases), reason="the shortest seen")
        packets_per_s = rate.scaled(1 / (8 * largest.packet_bytes))
        if ceilings_s:
            low, value, high = np.quantile(ceilings_s, [0.1, 0.5, 0.9])
            buffer = Estimate(round(value * (packets_per_s.value or 0)), reason="the capacity is only a lower bound")
            if packets_per_s.low and packets_per_s.high:
                # A packet's delay places it in the queue only to within the packet that is being sent.
                buffer = Estimate(buffer.value, max(low * packets_per_s.low - 2, 0), high * packets_per_s.high + 2)
        else:
            longest = max(timeline.longest_queue_s for timeline in timelines)
            buffer = Estimate(round(longest * (packets_per_s.value or 0)), reason="it never overflowed")
    return Bottleneck(
        capacity_bps=rate,
        capacity_is_lower_bound=is_bound,
        base_rtt_s=base,
        queue_packets=buffer,
        queue_is_lower_bound=is_bound or not ceilings_s,
        mss_bytes=largest.mss_bytes,
        packet_bytes=largest.packet_bytes,
    )
