"""The sending program has nothing more to send, or paces itself below what the path would take."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import GROWING, Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints, Mask

_EMPTY = 0.25
_ROUNDS_A_SEGMENT = 3  # Between losses, a window that they hold down lasts half a round trip for each segment.
_CAPPED = 0.9


def _unhindered(slots: Slots) -> Mask:
    """Whether setbacks are too rare to explain the window, and it does not grow between them."""
    setbacks, rounds = slots.over_flow(slots.setbacks), slots.over_flow(slots.rounds)
    window = slots.over_flow(slots.count("sent_bytes")) / slots.mss / np.maximum(rounds, 1)
    rare = (setbacks <= 1) | (rounds > _ROUNDS_A_SEGMENT * window * setbacks)
    return np.asarray(rare & (slots.growth < GROWING) & (slots.silence_s == 0))


def claims(slots: Slots) -> Ints:
    """It lets all that it sent drain, or sends by its own clock, or keeps ending its writes in short segments."""
    empty = slots.total(slots.moments.empty_s) / slots.length_s
    free = _unhindered(slots) & (slots.since(slots.answer, slots.rounds) > 4)
    # A sender that never pauses shows no clock.
    paced = slots.keeps_time | (np.isnan(slots.own_clock) & slots.writes_end)
    cap_bps = (slots.transfer.declared.rate_cap_bps or np.inf) * slots.transfer.streams
    capped = slots.around(slots.path_goodput_bps * slots.length_s) > _CAPPED * cap_bps * slots.around(slots.length_s)
    idle = (empty > _EMPTY) & (slots.rests | ~slots.waits_for_acks)
    held = (capped | idle | (free & paced)) & ~slots.window_full
    return strongest({Claim.HOST: held, Claim.STOPPED: empty > 1 - _EMPTY})
