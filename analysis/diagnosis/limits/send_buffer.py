"""The sender's buffer is too small: it must keep all that is unacknowledged, and so caps it."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import GROWING, Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints

_NEAR = 0.75  # Linux charges its buffer for overheads too, so the ceiling wanders.
_BEYOND = 1.3
_MIN_SLOTS = 5
_SHOWS_PAUSES_S = 0.008


def claims(slots: Slots) -> Ints:
    """The unacknowledged bytes keep meeting one ceiling below the receiver's window, and ACKs prompt the refills.

    A congestion window is no such ceiling: it grows, and the unacknowledged bytes pass it while a loss is repaired.
    """
    peak = np.where(slots.paused | (slots.silence_s > 0), np.nan, slots.peak)
    ceiling = slots.by_flow(peak, "quantile", 0.75)
    firm = slots.by_flow(peak, "max") <= _BEYOND * ceiling + 2 * slots.mss
    # An answer or a write that fits in one window ends at the same size each time.
    write = np.maximum.accumulate(np.where(np.append(False, slots.rests[:-1]), np.arange(len(peak)), slots.answer))
    lasting = slots.since(write, slots.count("sent_bytes")) > 2 * ceiling
    meets = firm & lasting & (peak >= _NEAR * ceiling) & (slots.growth < GROWING)
    meets &= slots.over_flow(meets) >= _MIN_SLOTS
    # A buffer's worth goes out and then waits. If no such pause shows in a long round trip, the sender is pacing.
    refilled = np.where(np.isnan(slots.own_clock), slots.rtt_s < _SHOWS_PAUSES_S, slots.waits_for_acks)
    return strongest({Claim.HOST: meets & refilled & (peak < 7 / 8 * slots.window) & ~slots.acks_held})
