"""The capacity of a link that was never kept full, from how far it spread out the sender's bursts."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.held_acks import times_the_receiver
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate, Z

_MIN_PACKETS = 5
_MIN_RISE = 0.3  # Of a train's length on arrival. With less, it may show only the rate at which it was sent.
_UNTIMED_PACKETS = 1.0  # The first ACK may answer two packets, and the last packet may not be timed.
_MAX_ERROR = 0.35
_MAX_TRAINS = 500
_HEADERS = 0.01
_FEW = 4  # Packets, which are unlikely to have added that much to the queue.
_CLOCK_S = 5e-5
_DELAYED_ACK_S = 0.025
_MIN_AGREEING = 0.25
_ENOUGH_PACKETS = 100
_SLOWER = 0.6
_MAX_UNSURE = 0.35
_BEYOND, _MIN_FASTER = 1.4, 3
_NOISY = "the link was never full, and the delay varies too much for bursts to show its rate"
UNEVEN = "short bursts pass faster than lasting traffic, as through a shaper or a shared link"
_FEW_TRAINS = "the link was never full, and too few bursts show its rate"
_UNSEEN = "the link was never full, and no bursts show its rate"


def _timed_bins(timeline: Timeline) -> Floats:
    """Rows: the first and last sending, the least and longest round trip, and the full packets before and after."""
    sending, packets = timeline.transfer.sending, timeline.column("passed_bytes") / timeline.transfer.mss_bytes
    bins = np.array(
        [
            sending.time + sending.least("first_sent_s"),
            sending.time + sending.most("last_sent_s"),
            sending.least("rtt_min_s"),
            sending.most("rtt_max_s"),
            packets.cumsum() - packets,
            packets.cumsum(),
        ]
    )
    return np.asarray(bins[:, np.isfinite(bins).all(axis=0) & ~(sending.total("reordered") > 0)])


def trains(timeline: Timeline) -> pd.DataFrame:
    """Runs of packets that kept the link busy while its queue grew. Columns: rate_bps, error (relative), packets."""
    (first, last, least, most, before, after), base_s = _timed_bins(timeline), timeline.transfer.base_rtt_s
    if not len(first) or base_s is None or times_the_receiver(timeline):
        return pd.DataFrame({"rate_bps": [], "error": [], "packets": []})
    backlog = first[1:] < (last + most)[:-1] - base_s
    # A bin's longest round trip may be a delayed ACK's, so a wide bin stands only for its first packet.
    wide = most - least > _DELAYED_ACK_S
    last, most, after = np.where(wide, first, last), np.where(wide, least, most), np.where(wide, before + 1, after)
    delayed = (np.diff(least) > _DELAYED_ACK_S) & (np.diff(before) <= _FEW)
    busy = backlog & (np.diff(least) > 0) & (np.diff(most) > 0) & ~delayed
    starts = np.flatnonzero(np.append(True, ~busy))
    ends = np.append(starts[1:], len(first)) - 1
    # Jitter, and ACKs that are held back, show in the round trips of packets that met no queue of ours.
    noise_s = max(float(np.quantile(least[np.append(True, ~backlog)], 0.75)) - base_s, _CLOCK_S)
    rise_s, packets = most[ends] - least[starts], after[ends] - before[starts] - 1
    took_s = np.maximum(last[ends] - first[starts] + rise_s, 1e-9)
    error = _UNTIMED_PACKETS / np.maximum(packets, 1) + noise_s / took_s + _HEADERS
    clear = (packets >= _MIN_PACKETS) & (rise_s > np.maximum(_MIN_RISE * took_s, 3 * noise_s)) & (error < _MAX_ERROR)
    rate_bps = 8 * timeline.transfer.packet_bytes * (packets - _UNTIMED_PACKETS / 2) / took_s
    return pd.DataFrame({"rate_bps": rate_bps, "error": error, "packets": packets}).loc[np.flatnonzero(clear)]


def _outran(timeline: Timeline, rate_bps: float) -> int:
    """The bins whose packets were all acknowledged sooner than a link of this rate could have carried them."""
    first, last, _, most, before, after = _timed_bins(timeline)
    took_s = last - first + most - (timeline.transfer.base_rtt_s or 0) + _CLOCK_S
    packets = after - before - 1 - _UNTIMED_PACKETS
    return int(np.count_nonzero((packets >= _FEW) & (8 * timeline.transfer.packet_bytes * packets > rate_bps * took_s)))


def burst_capacity(timelines: Sequence[Timeline], at_least_bps: float) -> Estimate:
    """The fastest rate on which a good part of the trains agree. It counts IP headers.

    A delayed ACK or other traffic makes a train look slow, and little makes several look fast alike. So where the
    trains scatter, they give only a lower bound.
    """
    found = pd.concat([trains(timeline) for timeline in timelines])
    found = found.nlargest(_MAX_TRAINS, "packets")
    every = found
    found = found[found["rate_bps"] * (1 + found["error"]) >= at_least_bps]
    rate, error, weight = np.log(found["rate_bps"].to_numpy()), found["error"].to_numpy(), found["packets"].to_numpy()
    agree = np.abs(rate[:, None] - rate) <= np.hypot(error[:, None], error)
    support = agree @ weight
    backed = (agree.sum(axis=1) >= 2) & (support >= min(_MIN_AGREEING * weight.sum(), _ENOUGH_PACKETS))
    if not len(rate):
        return Estimate.unknown(_UNSEEN)
    if not backed.any():
        return Estimate(None, max(float(np.exp(rate[0] - 2 * error[0])), at_least_bps), None, _FEW_TRAINS)
    near = backed & agree[np.argmax(np.where(backed, rate - error, -np.inf))]
    chosen = agree[np.argmax(np.where(near, support, 0))]
    precision = error[chosen] ** -2
    middle = np.average(rate[chosen], weights=precision)
    # Trains share their errors, so many are no surer than a good one.
    spread = np.sqrt(np.average((rate[chosen] - middle) ** 2, weights=precision))
    reach = np.hypot(np.average(error[chosen], weights=precision), Z * spread)
    value = max(float(np.exp(middle)), at_least_bps)
    if every["rate_bps"].head(3).median() < _SLOWER * value:
        return Estimate.unknown(UNEVEN)
    # What delayed the other trains may have delayed these too. Both lengths are in packets at this rate.
    delayed = float((every["packets"] * (value / every["rate_bps"] - 1)).quantile(0.75))
    unsure = 2 * max(delayed, 0) / np.average(weight[chosen], weights=precision)
    low = max(float(value / np.exp(reach)), at_least_bps)
    refuted = sum(_outran(timeline, _BEYOND * value) for timeline in timelines) >= _MIN_FASTER
    if refuted or unsure > _MAX_UNSURE or np.count_nonzero(_SLOWER * np.exp(rate - error) > value) >= 2:
        return Estimate(None, low, None, _NOISY)
    return Estimate(value, low, float(value * np.exp(reach) / (1 - unsure)))
