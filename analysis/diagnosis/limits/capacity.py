"""The link is full, or its queue's drops hold the window down."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.analysis.transfer.timeline import NEAR_S, NOISE_S
from lossprint.base.arrays import Ints, Mask

_FULL = 0.9
_NEARLY_FULL = 0.7
_MIN_QUEUE = 0.1  # Of the base round trip.
_MIN_QUEUED = 0.2  # Of the slots.
_MIN_MARKS = 3
_MIN_CUTS = 15
_FLAT = 0.95  # Of the top rate.
_OF_LINGERING = 0.25  # With less of that time in the queue, the receiver has taken the rest.


def _queue_stands(slots: Slots, share: float) -> Mask:
    """Whether every packet of a round trip or more waited for this share of the base round trip, and beyond noise."""
    rows, rate = slots.moments, slots.available.goodput_bps
    waited_s = np.fmin.reduceat(rows.column("rtt_min_s"), slots.firsts) - rows.base_rtt_s
    # An ACK times the last packet that it covers, which waited behind the others even on an idle link.
    covered = slots.around(slots.count("delivered_bytes")) / np.maximum(slots.around(slots.count("acks")), 1)
    behind_s = (
        8 * np.maximum(covered - 2 * slots.mss, 0) / (rate.value or rate.low or np.inf) if rows.is_complete else 0
    )
    noise_s = np.clip(2 * rows.base_rtt_s, NOISE_S / 4, NOISE_S)
    # With only a packet or two out, every ACK may be a delayed one.
    telling = (slots.rounds >= 1) & (slots.silence_s == 0) & (slots.around(slots.flight > 2 * slots.mss) > 0)
    telling &= ~slots.acks_held & (waited_s >= _OF_LINGERING * slots.lingers_s)
    return np.asarray(telling & (waited_s - behind_s > max(share * rows.base_rtt_s, noise_s)))


def _at_ceiling(slots: Slots) -> Mask:
    """Whether the rate keeps to one top though losses keep cutting the window, with some delay that no cut drains.

    This shows a full link whose queue is too short to tell from the hosts' own delay.
    """
    cut = slots.count_of_losses > 0
    if np.count_nonzero(cut) < _MIN_CUTS or slots.moments.base_rtt_s >= NEAR_S:
        return np.zeros(len(cut), dtype=bool)
    rates = slots.path_goodput_bps
    top = rates >= _FLAT * np.quantile(rates, 0.95)
    delayed = np.median(slots.rtt_s[cut]) > (1 + _MIN_QUEUE) * slots.moments.base_rtt_s
    return np.asarray(top & delayed & (top[cut].mean() > 0.5))


def claims(slots: Slots) -> Ints:
    """Others' queue does not outweigh a host's limit until it has doubled the round trip."""
    rate, source = slots.available
    used = slots.path_goodput_bps / (rate.value if rate.value and source != "policer" else np.inf)
    queued, policed = _queue_stands(slots, _MIN_QUEUE), slots.after("policer")
    # Bursts show the capacity only roughly, and a host's limit may lie just below it.
    at_rate = used >= _FULL * (rate.high / rate.value if rate.high and rate.value and source == "bursts" else 1)
    full = at_rate | (queued & (used >= _NEARLY_FULL)) | _queue_stands(slots, 1)
    if rate.value is None and queued.sum() >= _MIN_QUEUED * len(queued):
        # A queue that stood often shows what the link gives this transfer, though at no one steady rate.
        used = slots.path_goodput_bps / max(float(np.median(slots.path_goodput_bps[queued])), rate.low or 1)
    marked = slots.moments.of_flow("ecn_marks")[slots.firsts] >= _MIN_MARKS
    return strongest(
        {
            Claim.SETBACK: slots.after("congestion") | (marked & (slots.last_setback < 0)),
            Claim.QUEUE: (queued | (used >= _FULL) | _at_ceiling(slots)) & ~policed,
            Claim.FULL: full & ~policed & ~slots.paused,
        }
    )
