"""Loss that ignores the load, singly or in bursts. Stored files call it `systemic`.

It must show its own signs: a burst soon forgets itself, and bursts begin at a steady rate, whatever the sender does.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.separation import leaning
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats

_ONSETS_IN_A_PART = 4
_APART_PACKETS = 10


def evidence(view: View) -> dict[str, float]:
    """How like independent bursts the losses are."""
    packets = view.packets
    judged, onsets, count = packets.judged, packets.ordinal[packets.onsets], np.count_nonzero(packets.losses)
    gaps, since = np.diff(packets.ordinal[packets.losses]), packets.since_loss[0]
    later = judged & (since > 8) & (since <= 40)
    expected = packets.count[later].sum() * max(len(onsets), 1) / max(packets.count[packets.fresh].sum(), 1)
    memory = np.log((np.count_nonzero(packets.lost[later]) + 1) / (expected + 1))
    span = packets.ordinal[judged][0], packets.ordinal[-1] + 1
    parts = np.histogram(onsets, max(len(onsets) // _ONSETS_IN_A_PART, 2), span)[0]
    return {
        "few losses": 1 / np.sqrt(count),
        "loss rate": np.log(count / packets.count[judged].sum()),
        "lone losses": leaning((np.minimum(gaps[1:], gaps[:-1]) > 3).astype(np.float64)),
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
