"""Runs of lost packets with none passing between them, and for how long each silenced the sender."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.loss.packets import Packets, packets_of
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.path import Outages

_SHORTEST_S = 0.08
_MANY = 8
_STRAYS = 4


class LostRuns(NamedTuple):
    """One entry for each run. `first`, `last`, `before` and `after` are rows of the packets."""

    first: Ints
    last: Ints
    before: Ints
    after: Ints
    """The passed packets on either side, or the run's own ends if there are none."""
    size: Ints
    lasted_s: Floats
    """From its first loss to its last."""
    silent: Mask
    """Nothing passed for over a round trip."""
    lasting: Mask
    """Packets were still lost when any queue that the first one met must have drained."""

    def of_losses(self, values: Floats | Ints | Mask) -> Floats:
        """Each run's value, for each of its losses."""
        return np.repeat(np.asarray(values, dtype=np.float64), self.size)


def lost_runs(packets: Packets) -> LostRuns:
    """All of them, judged or not."""
    rows, time, run = np.flatnonzero(packets.lost), packets.time, packets.run
    opens = (np.diff(rows, prepend=-2) > 1) | (np.diff(run[rows], prepend=-1) != 0)
    first, last = rows[opens], rows[np.roll(opens, -1)]
    before, after = np.maximum(first - 1, 0), np.minimum(last + 1, len(time) - 1)
    before, after = np.where(run[before] == run[first], before, first), np.where(run[after] == run[last], after, last)
    lasted_s, loaded_s = time[last] - time[first], packets.base[first] + packets.met[first]
    return LostRuns(
        first=first,
        last=last,
        before=before,
        after=after,
        size=last - first + 1,
        lasted_s=lasted_s,
        silent=time[after] - time[first] > np.maximum(packets.rtt[first], _SHORTEST_S),
        lasting=lasted_s > np.maximum(1.2 * loaded_s, _SHORTEST_S),
    )


def surely_dark(packets: Packets) -> Ints:
    """For one run whose delays are unknown, the losses that only an outage explains."""
    runs = lost_runs(packets)
    sure = (runs.size >= _MANY) & runs.silent & (runs.lasted_s > _SHORTEST_S)
    return packets.loss[packets.lost][runs.of_losses(sure) > 0]


def outages(timeline: Timeline, marks: Mask) -> pd.DataFrame:
    """The outages that the marked losses lie in. Columns: time, frame, least_s, most_s.

    `time` is that of the first loss. An outage covers its losses, and lies between the packets that passed around them.
    """
    if not marks.any():
        return pd.DataFrame({name: np.empty(0) for name in ("time", "frame", "least_s", "most_s")})
    packets = packets_of([timeline], [np.zeros_like(marks)])
    runs, time, losses = lost_runs(packets), packets.time, timeline.transfer.losses
    kept = marks[packets.loss[runs.first]] | marks[packets.loss[runs.last]]
    first, last, before, after = (rows[kept] for rows in runs[:4])
    # A needless copy, or a packet whose fate is unknown, may seem to have passed in the middle of one.
    opens = np.append(True, packets.ordinal[first[1:]] - packets.ordinal[last[:-1]] > _STRAYS)[: len(first)]
    closes = np.roll(opens, -1)
    first, before, last, after = first[opens], before[opens], last[closes], after[closes]
    found = pd.DataFrame(
        {
            "time": losses["time"].to_numpy()[packets.loss[first]],
            "frame": losses["frame"].to_numpy()[packets.loss[first]],
            "least_s": time[last] - time[first],
            "most_s": time[after] - time[before],
        }
    )
    return found[found["most_s"] > _SHORTEST_S]


def summed(runs: Sequence[pd.DataFrame]) -> Outages | None:
    """All runs' outages. The interval of their mean length is made of each one's bounds."""
    if (found := pd.concat(runs)).empty:
        return None
    least_s, most_s = float(found["least_s"].mean()), float(found["most_s"].mean())
    length = Estimate((least_s + most_s) / 2, least_s, most_s)
    return Outages(count=len(found), mean_length_s=length, longest_s=found["least_s"].max())
