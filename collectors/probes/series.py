"""What became of each probe of a run, whichever program sent them."""

import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lossprint.base.arrays import Floats, Mask
from lossprint.schema.probe import Directions


@dataclass(frozen=True)
class Series:
    """One entry a probe, in the order of sending."""

    is_lost: Mask
    times: Floats
    """When each was sent, in epoch seconds on the source."""
    rtts_s: Floats
    """Of those that were answered, if the program measures it."""
    directions: Directions | None = None

    def outcomes(self) -> tuple[int, ...]:
        """The lengths of the stretches that were answered and lost, in turn."""
        lengths = [sum(1 for _ in stretch) for _, stretch in groupby(self.is_lost.tolist())]
        return (0, *lengths) if self.is_lost[0] else tuple(lengths)

    def schedule(self, tolerance_s: float) -> tuple[tuple[int, float], ...]:
        """The fewest probes, or nearly, between which straight lines give every time to within the tolerance."""
        times = self.times - self.times[0]
        kept, open_spans = {0, len(times) - 1}, [(0, len(times) - 1)]
        while open_spans:
            first, last = open_spans.pop()
            errors = np.abs(times[first : last + 1] - np.linspace(times[first], times[last], last - first + 1))
            if errors.max() > tolerance_s:
                kept.add(worst := first + int(errors.argmax()))
                open_spans += [(first, worst), (worst, last)]
        return tuple((number, round(float(times[number]), 4)) for number in sorted(kept))


def clustering(is_lost: Mask) -> float:
    """The variance of the number of losses over that of independent ones, going by how many come in a row."""
    edges = np.flatnonzero(np.diff(is_lost, prepend=False, append=False))
    sizes, share = edges[1::2] - edges[::2], is_lost.sum() / max(len(is_lost), 1)
    return round(max(float(sizes @ sizes / sizes.sum() * (1 - share) / (1 + share)), 1.0), 2) if len(sizes) else 1.0


def in_flight(longest_rtt_s: float, interval_s: float) -> int:
    """How many of the last probes may have had no time to be answered, when a program is stopped.

    They are left out whether or not they were answered. Leaving out only the unanswered would hide loss.
    """
    return 1 + math.floor(2 * longest_rtt_s / interval_s)
