"""Plays a model over the measured runs, to see whether it gives their loss rate, burst size and dispersion."""

import math
from typing import NamedTuple

import numpy as np

from lossprint.analysis.trace import Floats
from lossprint.models.loss.file import Traits
from lossprint.models.loss.footing import Observations
from lossprint.models.loss.play import expected_visits, sample_losses
from lossprint.models.loss.process import Clock, LossProcess, Scope
from lossprint.models.loss.stream import sending_curve

_PLAYED_LOSSES = 5000
_MOST_PLAYS = 30
_MOST_EXCESS = 4
_VISITS_PER_LOSS = 3
_BURSTS_PER_WINDOW = 2
_FEWEST_WINDOWS = 8
_TOLERANCE = 0.1
_DISPERSION_TOLERANCE = 0.3
_STANDARD_ERRORS = 3


class _Route(NamedTuple):
    """All streams end to end on a model's clock, and where each knot of that lies on the track."""

    own: Floats
    track: Floats


class Track:
    """The runs end to end on one clock, time if they have it, and far enough apart that no burst spans two."""

    def __init__(self, seen: Observations) -> None:
        self._seen = seen
        self._clock = seen.clocks[0]
        self._exposure = seen.exposure(self._clock) or math.inf
        found = seen.thresholds[self._clock]
        self.threshold = found.value
        if self._clock == "time" and not found.two_scales and found.source != "given":
            # An arbitrary threshold near the usual gap would make the burst size hang on rounding.
            self.threshold = min(found.value, self._exposure / seen.losses / 4)
        axes = [axis for run in seen.runs if (axis := run.axis(self._clock))]
        lengths = np.array([axis.end - axis.start for axis in axes])
        begins = np.append(0, np.cumsum(lengths + 2 * self.threshold)[:-1])
        self._shifts = begins - [axis.start for axis in axes]
        losses = np.concatenate([axis.at + shift for axis, shift in zip(axes, self._shifts, strict=True)])
        self.bursts = self._bursts(losses)

        self.window = min(_BURSTS_PER_WINDOW * lengths.sum() / self.bursts, lengths.max())
        starts = [
            begin + self.window * np.arange(length // self.window)
            for begin, length in zip(begins, lengths, strict=True)
        ]
        self._windows = np.concatenate(starts)
        self._routes: dict[tuple[Clock, Scope], tuple[_Route, Floats]] = {}
        self.measured = self._traits([losses])

    def play(self, process: LossProcess, rate: float, seed: int) -> Traits:
        """The traits of a process whose losses come at `rate` on its own clock, when it meets the packets as sent.

        A process that would lose or change state far more often than the path lost is not played, and gets only a rate.
        """
        route, silences = self._route(process.clock, process.scope)
        length = route.own[-1]
        work = max(rate * length, expected_visits(process, length) / _VISITS_PER_LOSS)
        if work > _PLAYED_LOSSES + _MOST_EXCESS * self._seen.losses:
            return Traits(rate=rate * length / self._exposure)
        plays = int(np.clip(_PLAYED_LOSSES / work, 1, _MOST_PLAYS))
        rng = np.random.default_rng(seed)
        played = []
        for _ in range(plays):
            losses = sample_losses(process, length, seed=rng)
            losses = losses[np.searchsorted(silences, losses) % 2 == 0]
            played.append(np.sort(np.interp(losses, *route)))
        return self._traits(played)

    def agrees(self, traits: Traits) -> bool:
        """Whether a model's traits are the measured ones, but for a tolerance and the measurement's own noise."""
        measured, noise = self.measured, _STANDARD_ERRORS / math.sqrt(self.bursts)
        window_noise = _STANDARD_ERRORS * math.sqrt(3 / max(len(self._windows), 1))
        pairs = (
            (traits.rate, measured.rate, _TOLERANCE + noise),
            (traits.mean_burst_size, measured.mean_burst_size, _TOLERANCE + noise),
            # Counts in a window vary a little even when losses are perfectly regular.
            (
                _plus_rounding(traits.dispersion),
                _plus_rounding(measured.dispersion),
                _DISPERSION_TOLERANCE + window_noise,
            ),
        )
        return all(theirs is None or (ours and abs(math.log(ours / theirs)) <= slack) for ours, theirs, slack in pairs)

    def _bursts(self, losses: Floats) -> int:
        return int(np.sum(np.diff(losses) >= self.threshold)) + bool(len(losses))

    def _traits(self, plays: list[Floats]) -> Traits:
        losses, bursts = sum(map(len, plays)), sum(map(self._bursts, plays))
        windows = self._windows
        counts = np.concatenate(
            [np.searchsorted(at, windows + self.window) - np.searchsorted(at, windows) for at in plays]
        )
        enough = len(windows) >= _FEWEST_WINDOWS and counts.any()
        return Traits(
            rate=losses / (len(plays) * self._exposure),
            mean_burst_size=losses / bursts if bursts else None,
            dispersion=counts.var(ddof=1) / counts.mean() if enough else None,
        )

    def _route(self, clock: Clock, scope: Scope) -> tuple[_Route, Floats]:
        """The route, and the edges of the silences on it."""
        if (clock, scope) not in self._routes:
            own, track, silences, reached = [], [], [], 0.0
            for number, stream in self._seen.streams(scope):
                axis = stream.axis(clock)
                assert axis is not None
                ends = np.array([axis.start, axis.end])
                places, knots = (ends, ends) if clock == self._clock else sending_curve(stream)
                own.append(knots - axis.start + reached)
                track.append(places + self._shifts[number])
                silences.append(axis.silences.ravel() - axis.start + reached)
                reached = own[-1][-1]
            self._routes[clock, scope] = _Route(np.concatenate(own), np.concatenate(track)), np.concatenate(silences)
        return self._routes[clock, scope]


def _plus_rounding(dispersion: float | None) -> float | None:
    return None if dispersion is None else dispersion + 0.25
