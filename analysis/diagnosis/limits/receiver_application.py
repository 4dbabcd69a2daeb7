"""The receiving program reads slowly, so unread data takes up its buffer."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints

_SHRUNK = 0.7  # Of the widest window so far.


def claims(slots: Slots) -> Ints:
    """The window is closed, or it is full and well below what the receiver has offered before."""
    rows = slots.moments
    closed = slots.total(rows.closed * rows.lasts_s) > slots.length_s / 2
    widest = slots.by_flow(np.nan_to_num(slots.most(rows.least_window)), "cummax")
    shrunk = slots.window_full & (slots.window < _SHRUNK * widest - slots.mss / 2)
    # Each read opens the window wide for a moment.
    habit = slots.around(shrunk | closed) >= slots.around(slots.window_full | closed) / 3
    return strongest({Claim.HOST: shrunk | (slots.window_full & habit), Claim.STOPPED: closed & ~slots.paused})
