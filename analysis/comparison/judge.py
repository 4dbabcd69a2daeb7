"""Turns two sides' tallies into a verdict on loss and one on goodput."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from lossprint.analysis.stats.ratio import Rate, ratio
from lossprint.base.estimate import Estimate
from lossprint.schema.comparison import Change, Verdict
from lossprint.schema.settings import Setting, by_setting
from lossprint.schema.summary.tallies import RunTallies

Figure = Literal["loss", "loss_in_time", "goodput"]

CONFIDENCE = 0.98
"""Two figures at this level call equal paths different at most 4 times in 100."""

NEGLIGIBLE_LOSS = 0.001
"""Two sides that lost nothing are the same once both are known to lose less than this."""

_MARGINS: dict[Figure, float] = {"loss": 0.25, "loss_in_time": 0.25, "goodput": 0.05}
_UNITS: dict[Figure, Literal["per packet", "per second", "bps"]] = {
    "loss": "per packet",
    "loss_in_time": "per second",
    "goodput": "bps",
}
_BURSTS_AGAINST_NONE = 15  # So many on one side and none on the other is a clear difference.


def like_for_like(a: Sequence[RunTallies], b: Sequence[RunTallies]) -> tuple[list[RunTallies], list[RunTallies]]:
    """The runs at the settings that both sides have. If they share none, the setting is what changed, and all stay."""
    shared = {run.setting for run in a} & {run.setting for run in b}
    first, second = ([run for run in runs if run.setting in shared or not shared] for runs in (a, b))
    return first, second


def loss_change(a: Sequence[RunTallies], b: Sequence[RunTallies]) -> Change:
    """For each packet, or for each second if neither side says how many were sent."""
    only_times = not any(run.loss for run in (*a, *b)) and any(run.loss_in_time for run in (*a, *b))
    return _change(a, b, "loss_in_time" if only_times else "loss")


def goodput_change(a: Sequence[RunTallies], b: Sequence[RunTallies]) -> Change:
    """More is better."""
    return _change(a, b, "goodput")


def differs(times: Estimate, margin: float) -> bool:
    """Whether a ratio is surely not 1, and probably beyond the margin."""
    value = math.inf if times.value is None else times.value
    above = (times.low or 0) > 1 and value > 1 + margin
    return above or (times.high is not None and times.high < 1 and value < 1 / (1 + margin))


def _change(a: Sequence[RunTallies], b: Sequence[RunTallies], figure: Figure) -> Change:
    margin = _MARGINS[figure]
    each_a, each_b = (_rates(runs, figure) for runs in like_for_like(*(_having(runs, figure) for runs in (a, b))))
    first, second = (Rate.mean([*each.values()]) if each else None for each in (each_a, each_b))
    change = Change(
        verdict="unknown",
        ratio=Estimate.unknown("a side does not show this figure"),
        margin=margin,
        unit=_UNITS[figure],
        a=_shown(first, figure),
        b=_shown(second, figure),
    )
    if not (first and second):
        return change
    if not (first.value or second.value):
        return _of_nothing(change, figure)
    times = ratio(first, second, CONFIDENCE)
    change.ratio = times if first.value else Estimate(None, times.low, None, "A's figure is zero")
    if len(shared := sorted(each_a.keys() & each_b.keys())) > 1:
        level = 1 - (1 - CONFIDENCE) / len(shared)
        change.differing = [each for each in shared if differs(ratio(each_a[each], each_b[each], level), margin)]
    if differs(times, margin):
        change.verdict = _direction(second.value > first.value, figure)
    elif 1 / (1 + margin) <= (times.low or 0) and (times.high or math.inf) <= 1 + margin:
        change.verdict = "unknown" if change.differing else "same"
    else:
        change.data_needed = _data_needed(times, margin, max(first, second, key=lambda rate: rate.value))
    return change


def _having(runs: Sequence[RunTallies], figure: Figure) -> list[RunTallies]:
    return [run for run in runs if getattr(run, figure)]


def _rates(runs: Sequence[RunTallies], figure: Figure) -> Mapping[Setting, Rate]:
    groups = by_setting(runs, lambda run: run.setting)
    return {setting: Rate.of([getattr(run, figure) for run in group]) for setting, group in groups.items()}


def _shown(rate: Rate | None, figure: Figure) -> Estimate:
    if rate is None:
        return Estimate.unknown("the input does not show it")
    shown = rate.estimate(CONFIDENCE)
    return shown.through(lambda share: min(share, 1)) if figure == "loss" else shown


def _direction(rose: bool, figure: Figure) -> Verdict:
    return "better" if rose == (figure == "goodput") else "worse"


def _of_nothing(change: Change, figure: Figure) -> Change:
    change.ratio = Estimate.unknown("both figures are zero")
    if figure == "loss":
        excess = max(change.a.high or 1, change.b.high or 1) / NEGLIGIBLE_LOSS
        if excess <= 1:
            change.verdict = "same"
        else:
            change.data_needed = max(math.ceil(excess), 2)
    return change


def _data_needed(times: Estimate, margin: float, larger: Rate) -> float:
    """Enough to make the interval well narrower than the change that was seen, or than the margin."""
    if not (times.value and times.low and times.high):
        return max(math.ceil(_BURSTS_AGAINST_NONE * larger.variance / larger.value**2), 2)
    reach, wanted = math.log(times.high / times.low) / 2, max(abs(math.log(times.value)), math.log1p(margin)) / 1.25
    return max(float(f"{math.ceil((reach / wanted) ** 2):.2g}"), 2)
