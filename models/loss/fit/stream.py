"""The packets of one run or one flow, on both clocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.arrays import Floats

_SMOOTHING_S = (0.01, 0.1)
_MAX_KNOTS = 1_000_000
_LOSSES_PER_KNOT = 8


@dataclass(frozen=True)
class WatchedTime:
    """A time axis with its silences cut out. Watched time starts at 0."""

    axis: Axis

    @cached_property
    def silence_lengths(self) -> Floats:
        """How long each silence lasts."""
        return np.asarray(self._silences[:, 1] - self._silences[:, 0])

    @cached_property
    def silence_places(self) -> Floats:
        """Where each silence lies in watched time."""
        return np.asarray(self._silences[:, 1] - self.axis.start - np.cumsum(self.silence_lengths))

    @cached_property
    def length(self) -> float:
        """All the time that was watched."""
        return max(self.axis.end - self.axis.start - float(self.silence_lengths.sum()), 0.0)

    @cached_property
    def _silences(self) -> Floats:
        return np.clip(self.axis.silences, self.axis.start, self.axis.end)

    def watched(self, times: Floats) -> Floats:
        """The watched time up to each of these instants."""
        real = np.concatenate([[self.axis.start], self._silences.ravel(), [self.axis.end]])
        watched = np.concatenate([[0], np.repeat(self.silence_places, 2), [self.length]])
        return np.asarray(np.interp(times, real, watched))


def sending_curve(trace: LossTrace) -> tuple[Floats, Floats]:
    """Ascending times, and the packets sent before each, for a trace that has both clocks."""
    time, packets = trace.time, trace.packets
    assert time is not None
    assert packets is not None
    if trace.sent is not None:
        times, counts = trace.sent[:, 0], trace.sent[:, 1]
    else:
        # A knot at every loss would tell a time model where each loss falls.
        times, counts = time.at[::_LOSSES_PER_KNOT], packets.at[::_LOSSES_PER_KNOT]
    inside = (times > time.start) & (times < time.end)
    counts = np.maximum.accumulate(np.clip(counts[inside], packets.start, packets.end))
    return (
        np.concatenate([[time.start], times[inside], [time.end]]),
        np.concatenate([[packets.start], counts, [packets.end]]),
    )


def slots(trace: LossTrace, watched_time: WatchedTime) -> tuple[Floats, Floats]:
    """The stretch of watched time that belongs to each lost packet: where it ends, and how long it is.

    The packets of each round trip share it evenly. A finer view would credit the clock with how TCP clumps its
    packets. A coarser one would take in the sender's reaction to the very loss that is being judged.
    """
    assert trace.packets is not None
    times, counts = sending_curve(trace)
    knots = watched_time.watched(times)
    if trace.sent is not None:
        step = max(np.clip(trace.rtt_s or 0, *_SMOOTHING_S), watched_time.length / _MAX_KNOTS)
        even = np.append(np.arange(0, watched_time.length, step), watched_time.length)
        knots, counts = even, np.append(np.interp(even[:-1], knots, counts).round(), counts[-1])
    # Time in which nothing was sent belongs to the packets that come next.
    counts, first = np.unique(counts, return_index=True)
    knots = np.append(knots[first[:-1]], watched_time.length)
    lost = trace.packets.at
    inside = np.minimum(lost, counts[-1] - 1)
    widths = np.interp(inside + 1, counts, knots) - np.interp(inside, counts, knots)
    return np.interp(lost + 1, counts, knots), np.maximum(widths, 1e-9)


def reacts_within_a_bin(trace: LossTrace) -> bool:
    """Whether TCP's round trip is so short that it slows within the very bin that holds a loss."""
    return bool(not trace.probed and trace.rtt_s and trace.rtt_s < _SMOOTHING_S[0])


def reaction(trace: LossTrace, watched_time: WatchedTime, widths: Floats) -> float:
    """By how much the lost packets' slots may have been widened by the sender's answer to them, as a logarithm.

    Loss by packet too then seems to favour the slow moments, so that is no evidence for time. The difference between
    runs still is.
    """
    assert trace.packets is not None
    if not (reacts_within_a_bin(trace) and len(widths) and watched_time.length):
        return 0.0
    return max(float(np.log(widths * trace.packets.exposure / watched_time.length).mean()), 0.0)
