"""Puts the same losses before every family, so that likelihoods compare across clocks and scopes.

A density of times and a probability of packet counts cannot be compared. Under TCP each also hides a trap: the
sender slows after a loss, so independent loss by packet looks regular in time, and loss by time looks clustered in
packets. Here every model answers one question instead: given when the packets were sent, how likely was it that just
these were lost? A time model's answer is its density over the slot of time that belongs to each lost packet.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.bursts.grouping import axes, find_threshold, resolution, split
from lossprint.analysis.bursts.rates import counted_rate
from lossprint.analysis.inputs.trace import Axis, LossTrace, end_to_end
from lossprint.base.arrays import Floats, Mask
from lossprint.base.estimate import Estimate
from lossprint.models.loss.fit.gaps import FOLDS, HELD_OUT_BLOCKS, Gaps
from lossprint.models.loss.fit.pieces import Sending
from lossprint.models.loss.fit.stream import WatchedTime, reaction, slots
from lossprint.schema.process import Clock, Scope

_FINEST_TICK_S = 1e-6
_SHARPEST = 0.4  # A normal law with an sd of this many slots puts just about all its weight on one.
_STEADY = 0.05  # A packet rate that varies by less than this share tells nothing about the clock.
_OTHER_INTERVAL = 1.8
_PROBES_AN_INTERVAL = 25


class Observations:
    """The runs of one path, and the clocks and scopes on which all of them can be read."""

    def __init__(self, traces: Sequence[LossTrace], threshold_s: float | None = None, seed: int = 0) -> None:
        timed = [trace for trace in traces if _watched(trace.time)]
        counted = [trace for trace in traces if _watched(trace.packets)]
        self.runs = max(timed, counted, key=lambda runs: (sum(run.count for run in runs), len(runs)))
        kept = set(map(id, self.runs))
        self.left_out = tuple(trace.name for trace in traces if id(trace) not in kept)
        self.clocks: list[Clock] = [
            clock for clock in ("time", "packets") if self.runs and all(_watched(run.axis(clock)) for run in self.runs)
        ]
        self.first_clock: Clock = self.clocks[0] if self.clocks else "time"
        self.losses = sum(run.count for run in self.runs)
        self.thresholds = {
            clock: find_threshold(self.runs, clock, threshold_s if clock == "time" else None) for clock in self.clocks
        }
        self.tick_s = self._tick_of_ties() if "time" in self.clocks else 0.0
        """The step of a clock that gave several losses the same time, or 0."""
        self.sending = {clock: Sending(self.runs, clock, seed) for clock in self.clocks}
        self._read: dict[tuple[Clock, Scope, bool], Gaps] = {}
        self._spells: dict[Clock, Gaps] = {}

    @cached_property
    def open_loop(self) -> bool:
        """Whether the packets, as far as the data tells, were sent whatever became of the others."""
        return self.clocks == ["packets"] or ("packets" in self.clocks and all(run.probed for run in self.runs))

    @cached_property
    def scopes(self) -> list[Scope]:
        """Scope `flow` needs parallel flows, and to know when each was sending."""
        axes = [flow.axis(clock) for run in self.runs for flow in run.flows for clock in self.clocks]
        whole = all(sum(flow.count for flow in run.flows) == run.count for run in self.runs if run.flows)
        known = whole and all(axis and axis.edges_known for axis in axes)
        return ["link", "flow"] if known and any(run.streams > 1 for run in self.runs) else ["link"]

    @cached_property
    def rate_varies(self) -> bool:
        """Whether the packet rate changed enough for time and packets to be two clocks."""
        if len(self.clocks) < 2:
            return False
        if self.open_loop:  # Stamps jitter, so only a lasting difference counts.
            low, high = np.quantile(np.concatenate([_intervals_s(run) for run in self.runs]), [0.1, 0.9])
            return bool(high > _OTHER_INTERVAL * low)
        weights = [self.comparable("time", scope) for scope in self.scopes]
        return any(np.std(gaps.log_weight[gaps.to_loss]) > _STEADY for gaps in weights)

    @cached_property
    def usable_losses(self) -> int:
        """A bare list of losses starts at its first, which therefore tells nothing."""
        found = axes(self.runs, self.first_clock) if self.clocks else []
        return self.losses - sum(not axis.edges_known and len(axis.at) > 0 for axis in found)

    def only(self, runs: Sequence[LossTrace]) -> "Observations":
        """Some of the runs, with the same burst threshold."""
        return Observations(runs, self.thresholds["time"].value if "time" in self.clocks else None)

    def exposure(self, clock: Clock) -> float | None:
        """The seconds or packets in which a loss could have been seen."""
        return sum(axis.exposure for run in self.runs if (axis := run.axis(clock))) if clock in self.clocks else None

    def counted_rate(self, clock: Clock, runs: Sequence[LossTrace]) -> Estimate:
        """The losses a second or a packet in some of the runs, without any model."""
        threshold = self.thresholds[clock].value if clock in self.clocks else 0.0
        return counted_rate(runs, clock, split(runs, clock, threshold))

    def packet_rate_per_s(self, scope: Scope) -> float | None:
        """The mean rate of the packets that met one copy of a model. A probe's pauses do not count."""
        if self.open_loop and "time" in self.clocks:
            return 1 / self.sending["time"].unit
        both = [(s.packets.exposure, s.time.exposure) for _, s in self.streams(scope) if s.time and s.packets]
        packets, seconds = np.sum(both, axis=0) if both else (0, 0)
        return float(packets / seconds) if packets > 0 and seconds > 0 else None

    def streams(self, scope: Scope) -> Iterator[tuple[int, LossTrace]]:
        """Each sequence of packets that meets its own copy of a model, with the number of its run."""
        for number, run in enumerate(self.runs):
            for stream in run.flows if scope == "flow" and run.streams > 1 else (run,):
                if all(_watched(stream.axis(clock)) for clock in self.clocks):
                    yield number, stream

    def gaps(self, clock: Clock, scope: Scope = "link") -> Gaps:
        """The gaps as they were measured, for estimating parameters."""
        return self._gaps(clock, scope, in_slots=False)

    def comparable(self, clock: Clock, scope: Scope) -> Gaps:
        """The gaps for the likelihood given the sending times, by which families are compared."""
        return self._gaps(clock, scope, in_slots=clock == "time" and len(self.clocks) == 2)

    def spell_gaps(self, clock: Clock) -> Gaps:
        """The link's gaps for a family of spells on this clock, both for estimating and for comparing."""
        if clock not in self._spells:
            self._spells[clock] = replace(self.gaps("packets"), sending=self.sending[clock])
        return self._spells[clock]

    def _gaps(self, clock: Clock, scope: Scope, *, in_slots: bool) -> Gaps:
        if (clock, scope, in_slots) not in self._read:
            self._read[clock, scope, in_slots] = self._build(clock, scope, in_slots=in_slots)
        return self._read[clock, scope, in_slots]

    def _build(self, clock: Clock, scope: Scope, *, in_slots: bool) -> Gaps:
        earlier = np.cumsum([0, *(run.count for run in self.runs)])
        rng = np.random.default_rng(0)
        parts: defaultdict[str, list[Any]] = defaultdict(list)
        for number, stream in self.streams(scope):
            run, axis = self.runs[number], stream.axis(clock)
            assert axis is not None
            if clock == "time" and stream.probed:
                axis = replace(axis, silences=stream.pauses)
            weight = np.broadcast_to(0.0, stream.count + 1)
            if clock == "packets":
                length = np.maximum(np.diff(axis.at, prepend=axis.start - 1, append=axis.end) - 1.0, 0)
                is_silent, silences = np.zeros(len(length), bool), np.empty((0, 3))
            elif in_slots:
                watched_time = WatchedTime(axis)
                ends, widths = slots(stream, watched_time)
                length, is_silent, silences = _timed(watched_time, ends, np.append(widths / 2, 0))
                weight = np.append(np.log(widths) - reaction(stream, watched_time, widths), 0)
            else:
                watched_time = WatchedTime(self.untied(axis, rng))
                length, is_silent, silences = _timed(watched_time, watched_time.watched(watched_time.axis.at), 0.0)
            if len(self.clocks) == 1 and scope == "link" and "flow" in self.scopes:
                # A link model must also say which flow was struck.
                weight = np.append(np.full(stream.count, -np.log(run.streams)), 0)
            keep = slice(None) if axis.edges_known else slice(1, -1)
            kept, follows, from_loss, to_loss = np.zeros(len(length), bool), *np.ones((3, len(length)), bool)
            kept[keep], follows[keep][:1], from_loss[0], to_loss[-1] = True, False, False, False
            rank = np.minimum(earlier[number] + self._ranks(run, stream), self.losses - 1).astype(np.int32)
            own = {"length": length, "follows": follows, "from_loss": from_loss, "to_loss": to_loss}
            for name, column in (own | {"is_silent": is_silent, "log_weight": weight, "rank": rank}).items():
                parts[name].append(column[keep])
            parts["silences"].append(silences[kept[is_silent]])
        columns: dict[str, Any] = {
            name: each[0] if len(each) == 1 else np.concatenate(each) for name, each in parts.items()
        }
        slot = self.tick_s or _FINEST_TICK_S
        if in_slots:
            slot = float(np.exp(columns["log_weight"][columns["to_loss"]]).mean())
        opener = self._openers[columns.pop("rank")]
        return Gaps(
            clock=clock,
            place=(opener + 0.5) / self.losses,
            fold=self._folds[opener],
            row=np.arange(len(opener), dtype=np.int32),
            threshold=self.thresholds[clock].value,
            resolution=_SHARPEST * (slot if clock == "time" else 1),
            **columns,
        )

    @cached_property
    def _openers(self) -> NDArray[np.int32]:
        """For each loss, the one that began its run of consecutive losses."""
        sizes = np.concatenate([run.loss_runs[1] for run in self.runs], dtype=np.int32)
        return np.repeat(np.cumsum(sizes, dtype=np.int32) - sizes, sizes)

    @cached_property
    def _folds(self) -> NDArray[np.int8]:
        """For each loss, the fold of its block of the measurement."""
        at, edges = end_to_end(axes(self.runs, self.clocks[-1]))
        return np.asarray(np.minimum(at * HELD_OUT_BLOCKS / edges[-1], HELD_OUT_BLOCKS - 1).astype(np.int8) % FOLDS)

    def _ranks(self, run: LossTrace, stream: LossTrace) -> Floats:
        """For each of a stream's gaps, the number among its run's losses of the one that ends it, or of the last."""
        last = max(run.count - 1, 0)
        path, own = run.time, stream.time
        if stream is not run and path and own:
            return np.append(np.searchsorted(path.at, own.at), last).astype(float)
        return np.append(np.linspace(0, last, stream.count), last)

    def _tick_of_ties(self) -> float:
        steps = np.concatenate([np.diff(run.time.at) for run in self.runs if run.time])
        return 0.0 if steps.all() else resolution(steps) or _FINEST_TICK_S

    def untied(self, axis: Axis, rng: np.random.Generator) -> Axis:
        """Spread times over their tick: a gap of 0 would give a time model an infinite likelihood."""
        if not self.tick_s:
            return axis
        # From the run's start, as epoch seconds have no digits to spare below a microsecond.
        at = np.sort(axis.at - axis.start + self.tick_s * rng.random(len(axis.at)))
        end = axis.end - axis.start + self.tick_s
        return replace(axis, at=at, start=0.0, end=end, silences=axis.silences - axis.start)


def _watched(axis: Axis | None) -> bool:
    return axis is not None and (axis.end > axis.start or len(axis.at) > 0)


def _intervals_s(run: LossTrace) -> Floats:
    """The usual interval in each stretch of a probe."""
    assert run.sent is not None
    waits = np.diff(run.sent[:, 0])
    count = min(_PROBES_AN_INTERVAL, len(waits))
    return np.asarray(np.median(waits[: len(waits) // count * count].reshape(-1, count), axis=1))


def _timed(watched_time: WatchedTime, at: Floats, shortened_by: Floats | float) -> tuple[Floats, Mask, Floats]:
    """The gaps around losses at these watched times, which of them hold a silence, and those silences.

    The silences in one gap act as one, at their centre of weight.
    """
    begins, lengths, places = np.append(0, at), watched_time.silence_lengths, watched_time.silence_places
    length = np.maximum(np.diff(begins, append=watched_time.length) - shortened_by, 0)
    lengths, places = lengths[lengths > 0], places[lengths > 0]
    rows, own = np.unique(np.searchsorted(at, places, side="right"), return_inverse=True)
    silent = np.bincount(own, lengths)
    before = np.minimum(np.bincount(own, lengths * (places - begins[rows][own])) / silent, length[rows])
    silences, is_silent = np.column_stack([before, silent, length[rows] - before]), np.zeros(len(length), bool)
    length[rows], is_silent[rows] = silences.sum(axis=1), True
    return length, is_silent, silences
