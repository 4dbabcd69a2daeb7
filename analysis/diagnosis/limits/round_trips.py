"""The time goes on round trips: asking, short answers, and a window that is still opening."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import GROWING, Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints

_SHORT_ROUNDS = 8  # In these, slow start opens a window of ten segments to over a thousand.


def claims(slots: Slots) -> Ints:
    """An answer's first rounds count until it loses something, even if an earlier answer did."""
    unharmed = (slots.last_setback < slots.answer) & (slots.silence_s == 0)
    young = slots.since(slots.answer, slots.rounds) - slots.rounds < _SHORT_ROUNDS
    brief = np.bincount(slots.answer, slots.rounds * ~slots.paused)[slots.answer] <= _SHORT_ROUNDS
    opening = (slots.last_setback < 0) & (young | (slots.growth >= GROWING))
    return strongest({Claim.RAMP: unharmed & opening, Claim.HOST: unharmed & brief, Claim.STOPPED: slots.paused})
