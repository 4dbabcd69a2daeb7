"""Each path's runs over time: its recent figures, and where its loss process changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from lossprint.analysis.stats.change import Series, can_test, find_changes
from lossprint.base.estimate import CONFIDENCE, Estimate
from lossprint.schema.campaign import PlannedRun, RunFigures
from lossprint.schema.settings import HostPair, Setting

Run = tuple[PlannedRun, RunFigures]

_FIGURES = {"loss_rate": ("lost_segments", "segments"), "losses_per_event": ("lost_segments", "loss_events")}
"""What a change is looked for in, as ratios of counts: how much is lost, and how it clusters."""
_WIDEST = 10
"""An interval that reaches further than this factor says nothing."""


@dataclass(frozen=True)
class Shift:
    """A change of a path's loss process, with the figure that shows it on either side."""

    run: int
    """The first run after it, counted from the path's oldest."""
    time: float
    figure: str
    before: Estimate
    after: Estimate
    p_value: float


@dataclass(frozen=True)
class History:
    """One path's runs, oldest first."""

    runs: Sequence[Run]
    shifts: Sequence[Shift]
    tested: bool
    """Whether there were enough captured runs to look for a change."""

    def current(self, at_most: int) -> Sequence[Run]:
        """The runs that describe the path as it is now: the latest ones since its last change."""
        return self.runs[self.shifts[-1].run if self.shifts else 0 :][-at_most:]


def histories(runs: Mapping[PlannedRun, RunFigures]) -> dict[HostPair, History]:
    """Sort a campaign's runs, given oldest first, by path, and test all paths for changes."""
    by_path: dict[HostPair, list[Run]] = {}
    for run, figures in runs.items():
        by_path.setdefault(run.path, []).append((run, figures))
    captured = {path: [n for n, (_, figures) in enumerate(own) if figures.segments] for path, own in by_path.items()}
    series = [_series([own[n] for n in captured[path]]) for path, own in by_path.items()]
    result = {}
    for (path, own), tested, changes in zip(by_path.items(), series, find_changes(series), strict=True):
        edges = [0, *(captured[path][change.run] for change in changes), len(own)]
        shifts = []
        for change, start, split, stop in zip(changes, edges, edges[1:], edges[2:], strict=False):
            name = list(_FIGURES)[change.figure]
            sides = ratio(own[start:split], name), ratio(own[split:stop], name)
            shifts.append(Shift(split, own[split][1].start, name, *sides, change.p_value))
        result[path] = History(own, shifts, can_test(tested))
    return result


def ratio(runs: Sequence[Run], name: str) -> Estimate:
    """One of the figures over several runs.

    The interval comes from the spread between runs, since losses within one are not independent. It is taken on the
    log scale, where it cannot reach below zero.
    """
    top, bottom = _counts([run for run in runs if run[1].segments], name).T
    if not bottom.sum():
        return Estimate.unknown("no loss" if len(bottom) else "not captured")
    value = float(top.sum() / bottom.sum())
    if len(top) < 2 or not value:
        return Estimate(value, reason="one run" if value else "none seen")
    error = float(np.std(top - value * bottom, ddof=1) * np.sqrt(len(top)) / top.sum())
    spread = float(np.exp(stdtrit(len(top) - 1, (1 + CONFIDENCE) / 2) * error))
    if spread > _WIDEST:
        return Estimate(value, reason="too few runs for how much they differ")
    return Estimate(value, value / spread, min(value * spread, 1.0) if name == "loss_rate" else value * spread)


def setting_of(run: Run) -> Setting:
    """What another run must share to be compared with this one."""
    planned, made = run
    return Setting(
        streams=planned.streams,
        congestion_control=planned.congestion_control,
        rate_cap_bps=made.rate_cap_bps,
        window_bytes=made.window_bytes,
        ipv6=made.ipv6,
    )


def _counts(runs: Sequence[Run], name: str) -> np.ndarray:
    return np.array([[getattr(run[1], count) for count in _FIGURES[name]] for run in runs], dtype=float).reshape(-1, 2)


def _series(runs: Sequence[Run]) -> Series:
    counts = np.stack([_counts(runs, name) for name in _FIGURES], axis=1)
    settings = [(setting_of(run), run[1].duration_s) for run in runs]  # Slow start weighs more in a short run.
    numbers = {setting: number for number, setting in enumerate(dict.fromkeys(settings))}
    values = counts[..., 0] / np.where(counts[..., 1] > 0, counts[..., 1], np.nan)
    return Series(values, np.array([numbers[setting] for setting in settings], dtype=np.int64))
