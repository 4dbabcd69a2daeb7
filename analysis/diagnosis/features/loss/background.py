"""Loss that ignores the load, on a path whose queue stands so near its end that each loss alone looks like overflow."""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.packets import Packets
from lossprint.analysis.diagnosis.features.loss.queueing import buffer_end
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Mask

_SHARP = 0.3
_FEWEST_ONSETS = 4
_LEAST_AWAY = 0.3  # Of the packets.
_FLAT = 2.5


def background(view: View) -> Mask:
    """Which of the lost rows such loss took. None are marked unless the buffer has a sharp end.

    Loss that goes on at one rate while the buffer has room goes on when it is full too. That rate gives the number,
    and the losses that met the shortest queues make it up.
    """
    packets, (wall_s, wall) = view.packets, buffer_end(view)
    met, judged = packets.met[packets.lost], packets.judged[packets.lost]
    marks = np.zeros(len(met), dtype=bool)
    room_s = wall_s - 3 * max(wall_s - float(np.median(met[judged])), 0) - view.noise_s
    away = packets.judged & (packets.delay < room_s) & ~(packets.lost & (packets.met >= room_s))
    sent = packets.count[packets.judged].sum()
    if wall < _SHARP or packets.count[away].sum() < _LEAST_AWAY * sent:
        return marks
    short = packets.delay < np.quantile(packets.delay[away], 0.5, weights=packets.count[away], method="inverted_cdf")
    onsets = [np.count_nonzero(packets.onsets & away & half) for half in (short, ~short)]
    if min(onsets) < _FEWEST_ONSETS or max(onsets) > _FLAT * min(onsets):
        return marks
    expected = round(np.count_nonzero(packets.lost & away) * sent / packets.count[away].sum())
    marks[np.argsort(np.where(judged, met, np.inf), kind="stable")[:expected]] = True
    return marks & judged


def as_usual(packets: Packets) -> Mask:
    """For each run, whether what looks like slow start's overflow is no more than the path loses anyway.

    Any loss ends a slow start, and so meets the longest queue of its run.
    """
    losses, usual = np.count_nonzero(packets.losses), np.zeros(len(packets.firsts), dtype=bool)
    per_packet = losses / max(packets.count[packets.judged].sum(), 1)
    per_s = losses / max(np.maximum.reduceat(packets.time, packets.firsts).sum(), 1e-3)
    burst = losses / max(int(packets.onsets.sum()), 1)
    for run in np.unique(packets.run[packets.opening]):
        own = packets.run == run
        times = packets.time[own & packets.opening]
        sent = packets.count[own & (packets.time >= times.min()) & (packets.time <= times.max())].sum()
        usual[run] = len(times) <= 2 * (max(per_packet * sent, per_s * np.ptp(times)) + burst)
    return usual
