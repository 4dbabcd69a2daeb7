"""Outages: stretches of time in which every packet was lost."""

import numpy as np

from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats, Mask

_MIN_LENGTH_S = 0.04
_MIN_LOSSES = 3
_MANY = 15
_TIMEOUT_S = 0.15
_WHOLE_WINDOW = 0.7


def _silence_from(timeline: Timeline, moments: Floats) -> Floats:
    """How long ACKs stayed away from each moment on, if that is far longer than is usual in this transfer. Else 0.

    Loss on the way out stops the ACKs a round trip later. If they stop at once, the way back was cut too.
    """
    series, bin_s = timeline.transfer.series, timeline.transfer.bin_s
    acks = np.unique(series.loc[series["delivered_bytes"] > 0, "time"])
    if len(acks) < 100 or (timeline.typical_rtt_s or 0) < 4 * bin_s:
        return np.zeros(len(moments))
    pauses = np.diff(acks)
    at = np.clip(np.searchsorted(acks, moments + 2 * bin_s) - 1, 0, len(pauses) - 1)
    unusual = pauses[at] > max(3 * np.quantile(pauses, 0.98), 1.5 * _MIN_LENGTH_S)
    return np.where(unusual & (np.abs(acks[at] - moments) <= 2 * bin_s), pauses[at], 0.0)


def find_outages(timeline: Timeline) -> tuple[Mask, Floats]:
    """Which losses lie in an outage, and how long each outage is known to have lasted.

    A sender falls silent once it has lost a window, so on a short path an outage shows as one lost window and then
    lost retransmissions. A run of losses that is both brief and smaller than the window is only a burst.
    """
    losses = timeline.transfer.losses
    if len(losses) < _MIN_LOSSES:
        return np.zeros(len(losses), dtype=bool), np.empty(0)
    time, index = losses["time"].to_numpy(), losses["path_segment_index"].to_numpy(dtype=np.int64)
    # Packets that were already on their way, or a wrongly judged one, may interrupt the run by a packet.
    firsts = np.flatnonzero(np.append(True, np.abs(np.diff(index)) > 2))
    lasts = np.append(firsts[1:], len(time)) - 1
    counts, lengths = lasts - firsts + 1, time[lasts] - time[firsts]
    dense = (counts >= _MIN_LOSSES) & (counts >= 0.85 * (index[lasts] - index[firsts] + 1))
    windows = np.full(len(firsts), np.inf)
    windows[dense] = timeline.total_window_at(time[firsts[dense]])
    timed_out = np.add.reduceat(losses["timeout"].to_numpy(dtype=np.int64), firsts) > counts / 2
    # A window that is sent in one train and then waits leaves a long pause, which is no sign of an outage.
    pauses = np.maximum.reduceat(np.where(np.isin(np.arange(len(time)), lasts), 0, np.append(np.diff(time), 0)), firsts)
    lasting = (lengths - pauses >= _MIN_LENGTH_S) & (counts >= _MANY)
    # A timeout means that nothing sent after the run got through either.
    whole_window = np.where(timed_out, counts >= _MANY / 2, (counts >= _WHOLE_WINDOW * windows) & (counts >= _MANY))
    is_outage = dense & (lasting | whole_window | (timed_out & (lengths >= _TIMEOUT_S)))
    silence = _silence_from(timeline, time[lasts])
    is_outage |= (counts >= 2) & (silence > 0)
    return np.repeat(is_outage, counts), np.maximum(lengths, silence)[is_outage]
