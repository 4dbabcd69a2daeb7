"""Finds runs that are about to be pooled although they differ clearly."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from lossprint.analysis.comparison.judge import Figure, differs
from lossprint.analysis.stats.ratio import Rate, ratio
from lossprint.schema.settings import by_setting
from lossprint.schema.summary.tallies import RunTallies, Tally

_FALSE_ALARMS = 0.01
"""For each figure, shared among the settings and all the ways of parting their runs that are tried."""
_MARGINS: dict[Figure, float] = {"loss": 0.5, "loss_in_time": 0.5, "goodput": 0.2}
"""Wider than those of `compare`, since pooling runs that differ by less does no harm."""
_MOST_CUTS = 10
_RTT_FACTOR, _RTT_STEP_S = 1.25, 0.005


class Group(NamedTuple):
    """Some runs, and their figure when pooled."""

    runs: Sequence[RunTallies]
    value: float


class Unlike(NamedTuple):
    """Two groups of runs that differ in one figure."""

    figure: Figure | Literal["base_rtt_s"]
    first: Group
    second: Group


def other_round_trip(first_s: float, second_s: float) -> bool:
    """Whether two shortest round trips are too far apart for one route."""
    return max(first_s, second_s) > _RTT_FACTOR * min(first_s, second_s) + _RTT_STEP_S


def unlike_runs(runs: Sequence[RunTallies]) -> Iterator[Unlike]:
    """At most one parting for each figure. Loss and goodput are held only against runs of the same setting."""
    settings = [group for group in by_setting(runs, lambda run: run.setting).values() if len(group) > 1]
    for figure in _MARGINS:
        for group in settings:
            having = [run for run in group if getattr(run, figure)]
            if len(having) > 1 and (parts := _parted(having, figure, _FALSE_ALARMS / len(settings))):
                yield Unlike(figure, *(Group(part, _rate(part, figure).value) for part in parts))
                break
    yield from _by_round_trip([run for run in runs if run.base_rtt_s])


def _rate(runs: Sequence[RunTallies], figure: Figure) -> Rate:
    return Rate.of([getattr(run, figure) for run in runs])


def _parted(runs: list[RunTallies], figure: Figure, chance: float) -> tuple[list[RunTallies], list[RunTallies]] | None:
    if len(runs) == 2:
        return _before_and_after(runs, figure, chance)
    return _before_and_after(runs, figure, chance / 2) or _low_and_high(runs, figure, chance / 2)


def _before_and_after(
    runs: list[RunTallies], figure: Figure, chance: float
) -> tuple[list[RunTallies], list[RunTallies]] | None:
    """A change at some point of their order. It is placed where the running total strays furthest from its line."""
    tallies: list[Tally] = [getattr(run, figure) for run in runs]
    amounts, exposures = np.cumsum([(each.amount, each.exposure) for each in tallies], axis=0).T
    cut = 1 + int(np.argmax(np.abs(amounts - exposures * amounts[-1] / exposures[-1])[:-1]))
    level = 1 - chance / min(len(runs) - 1, _MOST_CUTS)
    times = ratio(_rate(runs[:cut], figure), _rate(runs[cut:], figure), level)
    return (runs[:cut], runs[cut:]) if differs(times, _MARGINS[figure]) else None


def _low_and_high(
    runs: list[RunTallies], figure: Figure, chance: float
) -> tuple[list[RunTallies], list[RunTallies]] | None:
    """The surest low run against the surest high one. Among many runs some stray, so the whole interval must be out."""
    rates = [_rate([run], figure) for run in runs]
    bounds = [rate.estimate(1 - chance / len(runs)) for rate in rates]
    low = rates[int(np.argmin([each.high or math.inf for each in bounds]))]
    high = rates[int(np.argmax([each.low or 0 for each in bounds]))]
    if (ratio(low, high, 1 - chance / math.comb(len(runs), 2)).low or 0) <= 1 + _MARGINS[figure]:
        return None
    middle = ((math.sqrt(low.value) + math.sqrt(high.value)) / 2) ** 2
    above = [rate.value > middle for rate in rates]
    lower, higher = ([run for run, up in zip(runs, above, strict=True) if up == side] for side in (False, True))
    return lower, higher


def _by_round_trip(runs: Sequence[RunTallies]) -> Iterator[Unlike]:
    """Routes leave a gap between the runs' shortest round trips, which queues do not."""
    runs = sorted(runs, key=lambda run: run.base_rtt_s or 0)
    rtts_s = [run.base_rtt_s or 0 for run in runs]
    cuts = [cut for cut in range(1, len(runs)) if other_round_trip(rtts_s[cut - 1], rtts_s[cut])]
    for cut in cuts[:1]:
        yield Unlike("base_rtt_s", Group(runs[:cut], rtts_s[0]), Group(runs[cut:], rtts_s[cut]))
