"""A queue behind a link or a shaper: it drops when packets have been waiting long.

A full buffer drops at one delay that no packet exceeds. Active queue management drops from a queue that stands, more
evenly than chance would.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.queueing import buffer_end, unevenness_of_gaps
from lossprint.analysis.diagnosis.features.loss.separation import leaning, surprise
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats

_BY_CHANCE = 1.6
"""As `surprise` has it: about two and a half standard errors."""


def _is_idle(view: View) -> Floats:
    return (view.packets.standing < max(view.noise_s, 1.5 / view.packets_per_s)).astype(np.float64)


def _depth(view: View, wall_s: float) -> Floats:
    """From 0 to 1, how full each loss found a buffer that ends at this delay."""
    met = view.packets.met[view.packets.lost]
    return np.clip((met - view.floor_s + view.noise_s) / (max(wall_s - view.floor_s, 0) + view.noise_s), 0, 1)


def _at_the_end(depth: Floats) -> Floats:
    return np.clip((depth - 0.8) / 0.12, 0, 1)


def _recent_delay(view: View) -> Floats:
    """The mean over the last few round trips, since active queue management answers late."""
    packets, rows = view.packets, np.arange(len(view.packets.time))
    clock = packets.time + packets.run * (packets.time.max() + 1e3)
    since = np.minimum(np.searchsorted(clock, clock - np.maximum(3 * packets.rtt, 0.1)), rows)
    total, sent = (np.append(0, np.cumsum(each)) for each in (packets.delay * packets.count, packets.count))
    return np.asarray((total[rows + 1] - total[since]) / (sent[rows + 1] - sent[since]))


def _of_any_queue(view: View) -> dict[str, float]:
    packets, noise_s = view.packets, view.noise_s
    judged, met, onsets = packets.judged, packets.met[packets.losses], np.count_nonzero(packets.onsets)
    ranks, by_delay = view.ranks(packets.delay, packets.fresh), view.cut(packets.delay, judged)
    return {
        "lost at no standing queue": float(_is_idle(view)[packets.losses].mean()),
        "sent at no standing queue": float(np.average(_is_idle(view)[judged], weights=packets.count[judged])),
        "standing queue in packets": np.log(np.median(packets.standing[judged]) * view.packets_per_s + 0.3),
        "delay at losses in round trips": np.log(np.median(met) / np.median(packets.rtt) + 0.02),
        "delay at losses over the least": np.log((np.median(met) + noise_s) / (view.floor_s + noise_s)),
        "explained by delay": np.sqrt(by_delay.explained),
        "losses spared by short queues": (1 - by_delay.spared) * onsets / (onsets + 4),
        "onsets spared by short queues": (1 - view.cut(packets.delay, packets.fresh).spared) * onsets / (onsets + 4),
        "rank of onsets by delay": leaning(ranks) * view.realness(view.top_s),
        "onsets at the longest delays": leaning((ranks > 0.85).astype(np.float64), 0.15),
    }


def _of_a_full_buffer(view: View) -> dict[str, float]:
    packets, (wall_s, wall) = view.packets, buffer_end(view)
    there = float(_at_the_end(_depth(view, wall_s))[packets.judged[packets.lost]].mean())
    onsets = packets.met[packets.onsets if packets.onsets.any() else packets.losses] + view.noise_s
    longest_s, lost_at_s = np.quantile(packets.standing, 0.999), np.quantile(packets.met[packets.losses], 0.75)
    return {
        "room that the queue had left": max(np.log((longest_s + view.noise_s) / (lost_at_s + view.noise_s)), 0),
        "losses at the end of a buffer": wall * there,
        "losses short of the end of a buffer": wall * (1 - there),
        "losses at the top": view.lost_at_the_top,
        "onsets at one delay": float(np.quantile(onsets, 0.2) / np.quantile(onsets, 0.8)),
        "slow start overflowed": float(packets.opening.any()),
    }


def _against_the_standing_queue(view: View) -> dict[str, float]:
    """A sender's bursts raise each bin's longest delay, wherever the buffer ends. They leave its shortest alone."""
    packets, real, firsts = view.packets, view.realness(view.top_s), view.runs.first
    met, standing = packets.met[packets.losses], np.sort(packets.standing[packets.judged])
    depths = np.clip(packets.met[firsts[packets.judged[firsts]]] / view.top_s, 0, 1)
    return {
        "rank of losses by standing queue": leaning(np.searchsorted(standing, met) / len(standing)) * real,
        "losses over the standing queue": leaning((met > np.quantile(standing, 0.95)).astype(np.float64), 0.05) * real,
        "depth at which runs begin": leaning(depths) * real,
    }


def _of_a_managed_queue(view: View, any_queue: dict[str, float]) -> dict[str, float]:
    packets, evenness = view.packets, max(-surprise(unevenness_of_gaps(view)), 0)
    at_a_queue = np.clip(evenness - _BY_CHANCE, 0, 1) * (1 - any_queue["lost at no standing queue"])
    # It may hold the queue so steady that the delay tells nothing.
    steady = np.clip(1 - any_queue["explained by delay"] / 0.35, 0, 1) * np.clip((view.loneness - 0.3) / 0.15, 0, 1)
    return {
        "even spacing": evenness,
        "even spacing at a queue": at_a_queue,
        "even spacing at a steady queue": at_a_queue * steady,
        "rank of losses by recent delay": leaning(view.ranks(_recent_delay(view), packets.judged)),
    }


def evidence(view: View) -> dict[str, float]:
    """How loss depends on delay."""
    any_queue = _of_any_queue(view)
    return (
        any_queue | _of_a_full_buffer(view) | _against_the_standing_queue(view) | _of_a_managed_queue(view, any_queue)
    )


def marks(view: View) -> dict[str, Floats]:
    """Where each loss stands in the queue."""
    packets, (wall_s, wall) = view.packets, buffer_end(view)
    depth = _depth(view, wall_s)
    piled = wall * _at_the_end(depth).mean()
    return {
        "depth": depth * view.realness(wall_s),
        "at the end of the buffer": wall * _at_the_end(depth),
        "short of the end of the buffer": wall * (1 - _at_the_end(depth)),
        "far from the end of the buffer": wall * (1 - depth),
        "in the pile at the end": piled * _at_the_end(depth),
        "short of the pile at the end": piled * (1 - _at_the_end(depth)),
        "far from the pile at the end": piled * (1 - depth),
        "no standing queue": _is_idle(view)[packets.lost],
        "slow start's overflow": packets.opening[packets.lost].astype(np.float64),
    }
