"""Runs of lost packets with none passing between them, and for how long each silenced the sender."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.loss.packets import Packets, packets_of
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.base.estimate import Estimate
from lossprint.base.tcp import TIMER_S
from lossprint.schema.summary.path import Outages

SHORTEST_S = 0.08
"""Anything shorter is a burst, and no outage."""

_DRAINED = 1.2  # Of the round trip with the queue.
_MANY = 8
_STRAYS = 4
_FEWEST_TIMEOUTS = 2
_BY_CHANCE = 1e-4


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
        silent=time[after] - time[first] > np.maximum(packets.rtt[first], SHORTEST_S),
        lasting=lasted_s > np.maximum(_DRAINED * loaded_s, SHORTEST_S),
    )


def outlasts_chance(packets: Packets, runs: LostRuns, *, bursty: bool) -> Mask:
    """The losses in runs that took more of the timer's retransmissions than the path's other loss explains.

    A queue has drained by then, and a bucket has filled, so each is a new trial. `bursty` says that the other loss may
    go on from one packet to the next, however long the wait.
    """
    run = np.repeat(np.arange(len(runs.size)), runs.size)
    drained_s = np.maximum(_DRAINED * (packets.base + packets.met)[runs.first], TIMER_S)
    waited = (np.diff(packets.time[packets.lost], prepend=0) > drained_s[run]) & (np.diff(run, prepend=-1) == 0)
    timeouts = np.bincount(run, waited)
    others = runs.size[timeouts < _FEWEST_TIMEOUTS]
    chance = (others.sum() + 1) / (packets.count.sum() + 1)
    if bursty:
        chance = max(chance, 1 - (len(others) + 1) / (others.sum() + 2))
    return np.repeat((timeouts >= _FEWEST_TIMEOUTS) & (len(timeouts) * chance**timeouts < _BY_CHANCE), runs.size)


def too_brief(packets: Packets, runs: LostRuns) -> Mask:
    """The losses with packets passing so soon on both sides that no outage fits between."""
    has_room = (packets.time[runs.after] - packets.time[runs.before] > SHORTEST_S) | (runs.after == runs.last)
    episode = np.cumsum(_opens(packets, runs.first, runs.last))
    return np.repeat(np.bincount(episode, has_room)[episode] == 0, runs.size)


def _opens(packets: Packets, first: Ints, last: Ints) -> Mask:
    """A needless copy, or a packet whose fate is unknown, may seem to have passed in the middle of an outage."""
    return np.append(True, packets.ordinal[first[1:]] - packets.ordinal[last[:-1]] > _STRAYS)[: len(first)]


def surely_dark(packets: Packets) -> Ints:
    """For one run whose delays are unknown, the losses that only an outage explains."""
    runs = lost_runs(packets)
    sure = (runs.size >= _MANY) & runs.silent & (runs.lasted_s > SHORTEST_S)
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
    opens = _opens(packets, first, last)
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
    return found[found["most_s"] > SHORTEST_S]


def summed(runs: Sequence[pd.DataFrame]) -> Outages | None:
    """All runs' outages. The interval of their mean length is made of each one's bounds."""
    if (found := pd.concat(runs)).empty:
        return None
    least_s, most_s = float(found["least_s"].mean()), float(found["most_s"].mean())
    length = Estimate((least_s + most_s) / 2, least_s, most_s)
    return Outages(count=len(found), mean_length_s=length, longest_s=found["least_s"].max())
