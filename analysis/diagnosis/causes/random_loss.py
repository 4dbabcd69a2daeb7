"""Loss that ignores the load, singly or in bursts. Stored files call it `systemic`.

It must show its own signs: a burst soon forgets itself, and bursts begin at a steady rate, whatever the sender does.
"""

import numpy as np
from scipy.special import bdtrc

from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats, Mask

_ONSETS_IN_A_PART = 4
_APART_PACKETS = 10
_BURSTY = 0.15


def evidence(view: View) -> dict[str, float]:
    """How like independent bursts the losses are."""
    packets = view.packets
    judged, onsets, count = packets.judged, packets.ordinal[packets.onsets], np.count_nonzero(packets.losses)
    since = packets.since_loss[0]
    later = judged & (since > 8) & (since <= 40)
    expected = packets.count[later].sum() * max(len(onsets), 1) / max(packets.count[packets.fresh].sum(), 1)
    memory = np.log((np.count_nonzero(packets.lost[later]) + 1) / (expected + 1))
    span = packets.ordinal[judged][0], packets.ordinal[-1] + 1
    parts = np.histogram(onsets, max(len(onsets) // _ONSETS_IN_A_PART, 2), span)[0]
    return {
        "few losses": 1 / np.sqrt(count),
        "loss rate": np.log(count / packets.count[judged].sum()),
        "lone losses": view.loneness,
        "more loss after a burst": max(memory, 0),
        "less loss after a burst": max(-memory, 0),
        "dispersion of onsets": np.log(np.var(parts) / _ONSETS_IN_A_PART + 0.2),
    }


def marks(view: View) -> dict[str, Floats]:
    """Whether each loss came out of the blue, and stayed alone."""
    packets = view.packets
    apart = np.diff(packets.ordinal[packets.lost], prepend=-np.inf, append=np.inf) > _APART_PACKETS
    lone = apart[:-1] & apart[1:]
    return {
        "onset": apart[:-1].astype(np.float64),
        "lone": lone * 1.0,
        "lone among many such": lone * lone.mean() ** 0.5,
    }


def is_bursty(view: View, own: Mask) -> bool:
    """Whether the marked losses follow each other closely far more often than independent ones would."""
    gaps = np.diff(view.packets.ordinal[own])
    if not len(gaps):
        return False
    close = max(gaps.mean() // 10, 1)
    by_chance, seen = 1 - (1 - 1 / gaps.mean()) ** close, np.count_nonzero(gaps <= close)
    return bool(seen / len(gaps) > by_chance + _BURSTY and bdtrc(seen - 1, len(gaps), by_chance) < 0.01)
