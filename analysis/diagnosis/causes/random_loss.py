"""Loss that ignores the load, singly or in bursts. Stored files call it `systemic`.

It must show its own signs: a burst soon forgets itself, and bursts begin at a steady rate, whatever the sender does.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.separation import leaning
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats

_ONSETS_IN_A_PART = 4


def evidence(view: View) -> dict[str, float]:
    """How like independent bursts the losses are."""
    packets = view.packets
    judged, onsets = packets.judged, packets.ordinal[packets.onsets]
    gaps, since = np.diff(packets.ordinal[packets.losses]), packets.since_loss[0]
    later, onset_rate = (
        judged & (since > 8) & (since <= 40),
        max(len(onsets), 1) / max(packets.count[packets.fresh].sum(), 1),
    )
    parts = np.histogram(
        onsets, max(len(onsets) // _ONSETS_IN_A_PART, 2), (packets.ordinal[judged][0], packets.ordinal[-1] + 1)
    )[0]
    return {
        "few losses": 1 / np.sqrt(np.count_nonzero(packets.losses)),
        "loss rate": np.log(np.count_nonzero(packets.losses) / packets.count[judged].sum()),
        "lone losses": leaning((np.minimum(gaps[1:], gaps[:-1]) > 3).astype(np.float64)),
        "memory after a burst": np.log(
            (np.count_nonzero(packets.lost[later]) + 1) / (packets.count[later].sum() * onset_rate + 1)
        ),
        "dispersion of onsets": np.log(np.var(parts) / _ONSETS_IN_A_PART + 0.2),
    }


def marks(view: View) -> dict[str, Floats]:
    """Whether each loss came out of the blue."""
    return {"onset": (view.packets.since_loss[0][view.packets.lost] > 10).astype(np.float64)}
