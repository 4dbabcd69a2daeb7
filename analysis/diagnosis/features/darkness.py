"""Runs of lost packets with none passing between them, and for how long each silenced the sender."""

from typing import NamedTuple

import numpy as np

from lossprint.analysis.diagnosis.features.packets import Packets
from lossprint.base.arrays import Floats, Ints, Mask

_SHORTEST_S = 0.08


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
