"""The receiving program reads slowly, so unread data takes up its buffer."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.analysis.transfer.timeline import NOISE_S
from lossprint.base.arrays import Ints

_SHRUNK, _DENTED = 0.7, 0.9  # Of the widest window so far.
_RADIO_S = 0.006  # Wi-Fi takes less for the most packets that it sends in one piece.


def claims(slots: Slots) -> Ints:
    """The window is closed, or it is full and moves about well below what the receiver has offered before.

    A window that has come down and then stays put is a clamp, which could not take back the handshake's offer at once.
    """
    rows = slots.moments
    closed = slots.total(rows.closed * rows.lasts_s) > slots.length_s / 2
    most, least = slots.most(rows.least_window), -slots.most(-rows.least_window)
    waits = slots.acks_held & (slots.lingers_s > NOISE_S)
    widest = slots.by_flow(np.nan_to_num(most), "cummax")
    low = slots.window < np.where(waits, _DENTED, _SHRUNK) * widest - slots.mss / 2
    moves = (most - least >= slots.mss / 2) & slots.intact
    unread = slots.window_full & low & (moves | waits)
    # Each read opens the window wide for a moment, so the neighbours have a say.
    habit = slots.around(closed | unread) >= slots.around(slots.window_full | closed) / 3
    # With room in its buffer the window stays wide, and only the ACKs wait for the program.
    whole = slots.count("delivered_bytes") > slots.count("acks") * slots.peak / 3
    late = slots.acks_held & whole & (slots.lingers_s > _RADIO_S) & ~slots.window_full & ~slots.rests
    return strongest({Claim.HOST: (slots.window_full & habit) | late, Claim.STOPPED: closed & ~slots.paused})
