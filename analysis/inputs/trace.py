"""The losses of one run together with the stretch in which they could have been seen.

This is all that bursts, tests and models know about a measurement, whether it came from a capture or a user's table.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.schema.settings import Setting

Unit = Literal["time", "packets", "bytes"]

_PAUSE = 3
"""A wait of this many intervals between two probes is a pause."""
_WAITED = 1.5


@dataclass(frozen=True, kw_only=True)
class Axis:
    """Where the losses fell on one scale: seconds, or packets or bytes sent."""

    at: Floats
    """Each loss's place, ascending. On the packet scale the first packet sent is 0."""
    start: float
    end: float
    """Watching began at `start` and stopped at `end`. On the packet scale these are 0 and the packets sent."""
    edges_known: bool = True
    """False if the source lists only losses, so that `start` and `end` are merely the first and the last."""
    silences: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Sorted (from, to) rows of seconds in which nothing was sent, so that no loss could have been seen."""

    @property
    def exposure(self) -> float:
        """How long losses could have been seen."""
        return self.end - self.start - float(np.sum(self.silences[:, 1] - self.silences[:, 0]))


@dataclass(frozen=True, kw_only=True)
class LossTrace:
    """One run on one path, or one flow of such a run. Its axes list the same losses in the same order."""

    name: str
    time: Axis | None = None
    packets: Axis | None = None
    bytes: Axis | None = None
    flows: tuple["LossTrace", ...] = ()
    """The same run flow by flow, flows without loss included. Empty if the source does not tell flows apart."""
    sent: Floats | None = None
    """Ascending rows of a time and the packets sent before it, which tie the two clocks together."""
    rtt_s: float | None = None
    """The shortest round trip."""
    rtts_s: Floats | None = None
    """Each probe's round trip, in the order of sending. NaN where it was lost, or where the source does not say."""
    declared: Setting = field(default_factory=Setting)
    """What a run's record, iperf or the user says of the sender."""
    probed: bool = False
    """True if every packet is listed, and was sent whatever became of the others."""

    def axis(self, unit: Unit) -> Axis | None:
        """The losses on one scale, if the source has it."""
        return {"time": self.time, "packets": self.packets, "bytes": self.bytes}[unit]

    @property
    def count(self) -> int:
        """The number of losses."""
        return next((len(axis.at) for axis in (self.time, self.packets, self.bytes) if axis), 0)

    @property
    def streams(self) -> int:
        """The number of parallel flows."""
        return max(len(self.flows), 1)

    @property
    def setting(self) -> Setting:
        """What was declared, with the flows that the trace has."""
        return replace(self.declared, streams=self.streams)

    @property
    def fingerprint(self) -> str:
        """The same for the same losses among as many packets, whatever the file was called."""
        places = np.append(self.packets.at, self.packets.end) if self.packets else np.empty(0)
        return hashlib.sha256(places.tobytes()).hexdigest()[:16]

    @cached_property
    def loss_runs(self) -> tuple[Ints, Ints]:
        """Which loss begins each run of consecutive ones, and the runs' sizes. Without packet numbers all are lone."""
        return runs_among(self.packets.at) if self.packets else (np.arange(self.count), np.ones(self.count, np.int64))

    @cached_property
    def interval_s(self) -> float | None:
        """The usual time between probes, pauses aside."""
        if not self.probed or self.sent is None:
            return None
        waits = self._waits_s[0] if len(self._waits_s[0]) else self._waits_s[1]
        # Stamps that are coarser than the interval make most waits 0.
        usual = waits[waits <= _PAUSE * np.median(waits[waits > 0])] if waits.any() else waits
        return float(usual.mean()) if usual.any() else None

    @cached_property
    def timeout_s(self) -> float | None:
        """The time from a lost probe to the next, if the prober waits for each reply before it goes on."""
        if not self.interval_s or not len(waits := self._waits_s[1]):
            return None
        return float(np.median(waits)) if np.quantile(waits, 0.2) > _WAITED * self.interval_s else None

    @cached_property
    def _waits_s(self) -> tuple[Floats, Floats]:
        """Until the next probe, after those that were answered and after those that were lost."""
        assert self.sent is not None
        assert self.packets is not None
        waits = np.diff(self.sent[:-1, 0])
        lost = self.packets.at[self.packets.at < len(waits)].astype(np.intp)
        return np.delete(waits, lost), waits[lost]

    @cached_property
    def pauses(self) -> Floats:
        """Sorted (from, to) rows of seconds in which nothing was sent."""
        if not self.interval_s or self.sent is None:
            return self.time.silences if self.time else np.empty((0, 2))
        times = self.sent[:-1, 0]
        before = np.flatnonzero(np.diff(times) > _PAUSE * self.interval_s)
        return np.column_stack([times[before] + self.interval_s, times[before + 1]])

    @classmethod
    def of_probes(cls, name: str, is_lost: Mask, times: Floats | None, *, rtts_s: Floats | None = None) -> Self:
        """The trace of packets that were sent at these ascending times, if those are known."""
        count = len(is_lost)
        packets = Axis(at=np.flatnonzero(is_lost).astype(np.float64), start=0.0, end=float(count))
        trace = cls(name=name, packets=packets, probed=True)
        if rtts_s is not None:
            rtts_s = np.where(is_lost, np.nan, rtts_s)
            trace = replace(trace, rtts_s=rtts_s, rtt_s=float(rtts_s[rtts_s > 0].min()) if (rtts_s > 0).any() else None)
        if times is None or count < 2:
            return trace
        # Each packet stands for the time until the next, and so does the last.
        end = float(times[-1] + (times[-1] - times[0]) / (count - 1))
        sent = np.column_stack([np.append(times, end), np.arange(count + 1.0)])
        return replace(trace, time=Axis(at=times[is_lost], start=float(times[0]), end=end), sent=sent)


@dataclass(frozen=True, kw_only=True)
class LossCounts:
    """One run that tells how many packets each interval lost, but not which."""

    name: str
    sent: Floats
    lost: Floats
    """One entry an interval, in order. A late packet may make an interval's loss negative, but not the sum."""
    watched_s: float | None = None
    rtt_s: float | None = None
    """The shortest round trip."""


def runs_among(lost: Floats) -> tuple[Ints, Ints]:
    """Which of these ascending packet numbers begins each run of consecutive ones, and the runs' sizes."""
    first = np.flatnonzero(np.diff(lost, prepend=-np.inf) > 1)
    return first, np.diff(first, append=len(lost))


def end_to_end(axes: Sequence[Axis]) -> tuple[Floats, Floats]:
    """The losses of runs that are laid one after another from 0, and where each run begins and the last ends."""
    edges = np.cumsum([0, *(axis.end - axis.start for axis in axes)])
    return np.concatenate([axis.at - axis.start + begin for axis, begin in zip(axes, edges[:-1], strict=True)]), edges


def evenly(count: int, interval_s: float | None) -> Floats | None:
    """The times of packets sent at a fixed interval, if one is given."""
    return None if interval_s is None else np.asarray(np.arange(count) * interval_s, dtype=np.float64)
