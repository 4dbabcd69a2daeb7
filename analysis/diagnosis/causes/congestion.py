"""A queue behind a link or a shaper: it drops when packets have been waiting long.

A full buffer drops at one delay that no packet exceeds. Active queue management drops from a queue that stands, more
evenly than chance would.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.queueing import buffer_end, unevenness_of_gaps
from lossprint.analysis.diagnosis.features.loss.separation import leaning, surprise
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats


def _is_idle(view: View) -> Floats:
    return (view.packets.standing < max(view.noise_s, 1.5 / view.packets_per_s)).astype(np.float64)


def evidence(view: View) -> dict[str, float]:
    """How loss depends on delay."""
    packets, noise_s = view.packets, view.noise_s
    judged, met = packets.judged, packets.met[packets.losses]
    onsets = packets.met[packets.onsets] if packets.onsets.any() else met
    ranks, count = view.ranks(packets.delay, packets.fresh), np.count_nonzero(packets.onsets)
    unevenness, shallow = unevenness_of_gaps(view), np.mean(met < max(view.top_s / 4, noise_s))
    evenness, significance = max(-leaning(unevenness), 0), max(-surprise(unevenness), 0)
    return {
        "lost at no standing queue": float(_is_idle(view)[packets.losses].mean()),
        "sent at no standing queue": float(np.average(_is_idle(view)[judged], weights=packets.count[judged])),
        "standing queue in packets": np.log(np.median(packets.standing[judged]) * view.packets_per_s + 0.3),
        "delay at losses in round trips": np.log(np.median(met) / np.median(packets.rtt) + 0.02),
        "explained by delay": np.sqrt(view.cut(packets.delay, judged).explained),
        "evidence of a standing queue": np.log1p(
            view.cut(packets.standing, judged).evidence * max(count, 1) / len(met)
        ),
        "onsets spared by short queues": (1 - view.cut(packets.delay, packets.fresh).spared) * count / (count + 4),
        "rank of onsets by delay": leaning(ranks) * view.realness(view.top_s),
        "onsets at the longest delays": leaning((ranks > 0.85).astype(np.float64), 0.15),
        "losses at the top": float(np.mean(met > 0.8 * view.top_s)),
        "onsets at one delay": (np.quantile(onsets, 0.2) + noise_s) / (np.quantile(onsets, 0.8) + noise_s),
        "end of a buffer": buffer_end(view)[1],
        "even spacing": significance,
        "even spacing at a queue": np.arcsinh(3 * significance) * (1 - shallow) * evenness,
        "slow start overflowed": float(packets.opening.any()),
    }


def marks(view: View) -> dict[str, Floats]:
    """Where each loss stands in the queue."""
    packets, (wall_s, wall) = view.packets, buffer_end(view)
    met = packets.met[packets.lost]
    depth = np.clip((met - view.floor_s + view.noise_s) / (max(wall_s - view.floor_s, 0) + view.noise_s), 0, 1)
    at_wall = np.clip((depth - 0.8) / 0.12, 0, 1)
    return {
        "depth": depth * view.realness(wall_s),
        "at the end of the buffer": wall * at_wall,
        "short of the end of the buffer": wall * (1 - at_wall),
        "far from the end of the buffer": wall * (1 - depth),
        "no standing queue": _is_idle(view)[packets.lost],
        "slow start's overflow": packets.opening[packets.lost].astype(np.float64),
    }
