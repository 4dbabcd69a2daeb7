"""Loss that ignores the load, on a path whose queue stands so near its end that each loss alone looks like overflow."""

import numpy as np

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
