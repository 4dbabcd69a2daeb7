"""An outage: for a stretch of time every packet is lost, whatever is sent and however little.

The sender loses a window and falls silent, and its retransmissions are lost too. Bursty loss, a policer and a full
queue can each do that once, but they also lose packets in small runs, as an outage never does.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.darkness import SHORTEST_S
from lossprint.analysis.diagnosis.features.loss.separation import leaning
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats

_APART_PACKETS = 10
_MANY = 8
_RARELY = 0.25


def evidence(view: View) -> dict[str, float]:
    """How much of the loss lies in runs that silenced the sender."""
    packets, runs = view.packets, view.runs
    judged = packets.judged[runs.first]
    # A queue that a small window holds at one length is not full, so the top must be one that few packets reach.
    full = (packets.met[runs.first] > 0.85 * view.top_s) * view.realness(view.top_s)
    full *= np.average(packets.delay > 0.85 * view.top_s, weights=packets.count) < _RARELY
    # What a full queue drops is followed by a silence as long as that queue, which is no sign of an outage.
    silent, lasting = runs.silent & judged & (runs.lasting | (full < 0.5)), runs.lasting & judged
    total = max(runs.size[judged].sum(), 1)
    episodes = 1 + np.count_nonzero(
        packets.ordinal[runs.first[judged][1:]] - packets.ordinal[runs.last[judged][:-1]] > _APART_PACKETS
    )
    # Under a deep queue an outage can be over within a round trip, and so silence nobody.
    long = judged & (runs.size >= _MANY / 2) & (runs.lasted_s > SHORTEST_S)
    brief = packets.time[runs.after] - packets.time[runs.before] <= SHORTEST_S
    return {
        "brief runs": leaning(brief[judged].astype(np.float64)),
        "lost in long runs below the top": runs.size[long].sum() / total * (1 - view.lost_at_the_top),
        "lost in silences at the top": runs.size[silent].sum() / total * view.lost_at_the_top,
        "lost in silences": runs.size[silent].sum() / total,
        "lost in lasting runs": runs.size[lasting].sum() / total,
        "lost in long lasting runs": runs.size[lasting & (runs.size >= _MANY)].sum() / total,
        "lost in silences at a full queue": (runs.size * full)[runs.silent & judged].sum() / total,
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
