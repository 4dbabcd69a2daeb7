"""Each path's transfers over time, and where its loss process changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lossprint.analysis.stats.change import Series, find_changes
from lossprint.analysis.stats.jumps import FALSE_JUMP_RATE, Counts
from lossprint.base.arrays import Floats
from lossprint.schema.campaign import PlannedRun, RunFigures
from lossprint.schema.present import Shift
from lossprint.schema.settings import HostPair, Setting

Run = tuple[PlannedRun, RunFigures]

_FIGURES = ("loss_rate", "losses_per_event")
"""What a change is looked for in: how much is lost, and how it clusters."""


@dataclass(frozen=True)
class History:
    """One path's runs, oldest first."""

    runs: Sequence[Run]
    shifts: tuple[Shift, ...]

    def current(self, at_most: int) -> Sequence[Run]:
        """The runs that describe the path as it is now: the latest ones since its last change."""
        return [run for run in self.runs[-at_most:] if not self.shifts or run[1].start >= self.shifts[-1].time]


def histories(runs: Mapping[PlannedRun, RunFigures]) -> dict[HostPair, History]:
    """Sort a campaign's runs, given oldest first, by path, and test all paths for changes."""
    by_path: dict[HostPair, list[Run]] = {}
    for run, figures in runs.items():
        by_path.setdefault(run.path, []).append((run, figures))
    captured = [[run for run in own if run[1].segments] for own in by_path.values()]
    counts = list(map(_counts, captured))
    jumps = [each["loss_rate"].jumps(FALSE_JUMP_RATE / len(counts)) for each in counts]
    steps = find_changes(list(map(_series, counts)), known=jumps)
    result = {}
    for (path, own), kept, seen, jumped, stepped in zip(by_path.items(), captured, counts, jumps, steps, strict=True):
        changes = dict.fromkeys(jumped, "loss_rate") | {step.run: _FIGURES[step.figure] for step in stepped}
        result[path] = History(own, shifts_at(changes, seen, np.array([run[1].start for run in kept])))
    return result


def shifts_at(changes: Mapping[int, str], figures: Mapping[str, Counts], starts: Floats) -> tuple[Shift, ...]:
    """`changes` gives the first run after each, with the figure that shows it."""
    edges, shifts = [0, *sorted(changes), len(starts)], []
    for start, split, stop in zip(edges, edges[1:-1], edges[2:], strict=False):
        counts = figures[changes[split]]
        shifts.append(
            Shift(
                time=float(starts[split]),
                figure=changes[split],
                before=counts.pooled(start, split),
                after=counts.pooled(split, stop),
                factor=counts.factor(start, split, stop),
            )
        )
    return tuple(shifts)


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


def _counts(runs: Sequence[Run]) -> dict[str, Counts]:
    rows = [(made.lost_segments, made.segments, made.loss_events) for _, made in runs]
    lost, segments, events = np.array(rows, dtype=float).reshape(-1, 3).T
    settings = [(setting_of(run), run[1].duration_s) for run in runs]  # Slow start weighs more in a short run.
    numbers = {setting: number for number, setting in enumerate(dict.fromkeys(settings))}
    groups = np.array([numbers[setting] for setting in settings], dtype=np.int64)
    size = np.maximum(lost / np.maximum(events, 1), 1)  # The sizes of loss events are taken to be geometric.
    return {
        "loss_rate": Counts(lost, segments, 2 * size - 1, groups),
        "losses_per_event": Counts(lost, events, size, groups),
    }


def _series(figures: Mapping[str, Counts]) -> Series:
    values = [each.amounts / np.where(each.exposures > 0, each.exposures, np.nan) for each in figures.values()]
    return Series(np.column_stack(values), figures["loss_rate"].groups)
