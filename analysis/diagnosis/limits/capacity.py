"""The link is full, or its queue's drops hold the window down."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Floats, Ints, Mask

_FULL = 0.9
_NEARLY_FULL = 0.7
_NOISE_S = 0.001
_MIN_QUEUE = 0.1  # Of the base round trip.
_MIN_MARKS = 3


def _least_bins(slots: Slots) -> Floats:
    """The bins with ACKs that one and a half ACKs a round trip would make."""
    return np.minimum(1.5 * slots.rounds, slots.counted_s / slots.moments.bin_s / 2)


def _queue_stands(slots: Slots, share: float) -> Mask:
    """Whether every packet of a round trip or more waited for this share of the base round trip, and beyond noise."""
    rows = slots.moments
    waited_s = np.fmin.reduceat(rows.column("rtt_min_s"), slots.firsts) - rows.base_rtt_s
    noise_s = np.clip(2 * rows.base_rtt_s, _NOISE_S / 4, _NOISE_S)
    # With only one ACK a round trip, every one may have been held back.
    telling = (slots.rounds >= 1) & (slots.silence_s == 0) & (slots.around(slots.flight > 2 * slots.mss) > 0)
    telling &= slots.around(slots.total(rows.column("delivered_bytes") > 0)) > slots.around(_least_bins(slots))
    return np.asarray(telling & (waited_s > max(share * rows.base_rtt_s, noise_s)))


def claims(slots: Slots) -> Ints:
    """Others' queue does not outweigh a host's limit until it has doubled the round trip."""
    rate, source = slots.available
    used = slots.path_goodput_bps / (rate.value if rate.value and source != "policer" else np.inf)
    queued, policed = _queue_stands(slots, _MIN_QUEUE), slots.after("policer")
    # Bursts show the capacity only roughly, and a host's limit may lie just below it.
    at_rate = used >= _FULL * (rate.high / rate.value if rate.high and rate.value and source == "bursts" else 1)
    full = at_rate | (queued & (used >= _NEARLY_FULL)) | _queue_stands(slots, 1)
    marked = slots.moments.of_flow("ecn_marks")[slots.firsts] >= _MIN_MARKS
    return strongest(
        {
            Claim.SETBACK: slots.after("congestion") | (marked & (slots.last_setback < 0)),
            Claim.QUEUE: (queued | (used >= _FULL)) & ~policed,
            Claim.FULL: full & ~policed & ~slots.paused,
        }
    )
