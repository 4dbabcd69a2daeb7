"""What the probes that went from end to end add to the hops' own."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.stats import intervals
from lossprint.base.arrays import Mask
from lossprint.base.estimate import Estimate
from lossprint.schema.probe import Counts, Directions, Route
from lossprint.schema.summary.hops import BothWays, Direction

_LIMITED_LOSS = 0.1
_STEADY, _BY_CHANCE = 0.5, 1e-3


class EndToEnd:
    """The fate of each probe of a path's runs, by the time of sending."""

    def __init__(self, traces: Sequence[LossTrace]) -> None:
        times, lost = [np.empty(0)], [np.empty(0, dtype=bool)]
        for trace in traces:
            if trace.packets and trace.sent is not None:
                numbers = np.arange(trace.packets.end)
                times.append(np.interp(numbers, trace.sent[:, 1], trace.sent[:, 0]))
                lost.append(np.isin(numbers, trace.packets.at))
        order = np.argsort(joined := np.concatenate(times), kind="stable")
        self._times, self._is_lost = joined[order], np.concatenate(lost)[order]

    def during(self, routes: Sequence[Route]) -> Mask:
        """Whether each probe was lost that was sent while these routes were probed."""
        spans = np.searchsorted(self._times, [(route.start or 0, route.end or 0) for route in routes])
        return np.concatenate([self._is_lost[first:stop] for first, stop in spans])


def is_paced(is_lost: Mask) -> bool:
    """Whether many probes are lost, while the replies come more evenly than chance would let them."""
    if not len(is_lost) or not _LIMITED_LOSS < (share := float(is_lost.mean())) < 1:
        return False
    size = max(10, round(3 / (1 - share)))
    counts = is_lost[: len(is_lost) // size * size].reshape(-1, size).sum(axis=1)[1:]  # The first has a limit's burst.
    if (freedom := len(counts) - 1) < 4:
        return False
    ratio = counts.var(ddof=1) / (size * share * (1 - share))
    return bool(ratio < _STEADY and special.chdtr(freedom, freedom * ratio) < _BY_CHANCE)


def loss_rate(counts: Sequence[Counts]) -> Estimate:
    """Of them all together."""
    sent, lost = sum(each.sent for each in counts), sum(each.lost for each in counts)
    spread = sum(each.lost * each.dispersion for each in counts) / lost if lost else 1.0
    return intervals.share(lost / spread, sent / spread)


def both_ways(runs: Sequence[Directions]) -> BothWays | None:
    """The runs' losses in each direction."""
    if not runs:
        return None
    forward, back = (
        Direction(sent=sum(way.sent for way in ways), lost=sum(way.lost for way in ways), loss_rate=loss_rate(ways))
        for ways in ([run.forward for run in runs], [run.back for run in runs])
    )
    return BothWays(forward=forward, back=back)
