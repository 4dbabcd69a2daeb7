"""An outage: for a stretch of time every packet is lost, whatever is sent and however little.

The sender loses a window and falls silent, and its retransmissions are lost too. Bursty loss, a policer and a full
queue can each do that once, but they also lose packets in small runs, as an outage never does.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats

_APART_PACKETS = 10
_MANY = 8


def evidence(view: View) -> dict[str, float]:
    """How much of the loss lies in runs that silenced the sender."""
    packets, runs = view.packets, view.runs
    judged = packets.judged[runs.first]
    silent, lasting, total = runs.silent & judged, runs.lasting & judged, max(runs.size[judged].sum(), 1)
    full = (packets.met[runs.first] > 0.85 * view.top_s) * view.realness(view.top_s)
    episodes = 1 + np.count_nonzero(
        packets.ordinal[runs.first[judged][1:]] - packets.ordinal[runs.last[judged][:-1]] > _APART_PACKETS
    )
    return {
        "lost in silences": runs.size[silent].sum() / total,
        "lost in lasting runs": runs.size[lasting].sum() / total,
        "lost in long lasting runs": runs.size[lasting & (runs.size >= _MANY)].sum() / total,
        "lost in silences at a full queue": (runs.size * full)[silent].sum() / total,
        "small runs for each silence": np.log(
            (np.count_nonzero(judged & ~silent) + 1) / (np.count_nonzero(silent) + 1)
        ),
        "runs in an episode": np.log((np.count_nonzero(judged) + 1) / (episodes + 1)),
    }


def marks(view: View) -> dict[str, Floats]:
    """What kind of run each loss lies in."""
    runs = view.runs
    brief = runs.size[~runs.silent]
    usual = np.quantile(brief, 0.9) if len(brief) else 1
    return {
        "in a silence": runs.of_losses(runs.silent),
        "in a lasting run": runs.of_losses(runs.lasting),
        "in a long lasting run": runs.of_losses(runs.lasting & (runs.size >= _MANY)),
        "size of its run": runs.of_losses(np.log(np.minimum(runs.size, 30))),
        "unusual silence": runs.of_losses(runs.silent * np.clip(np.log(runs.size / usual), 0, 3)),
    }
