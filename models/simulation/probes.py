"""Judges a model against probes or series, which have no throughput: its samples meet the very same packets."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.models.loss.play.series import Series
from lossprint.models.loss.select.imitation import Judge
from lossprint.models.simulation.compare import LOSS_MARGIN_FACTOR
from lossprint.schema.process import LossProcess
from lossprint.schema.summary.replay import Comparison, Verdict

MUST_PASS = ("loss_rate", "mean_run")
"""The other figures rest on the rarest events, and need only not fail."""

_SURELY = 0.01
"""So many figures are tried that one fails only if all but this share of the samples are beyond the margin."""
_FEWEST_SAMPLES = 20


def compare_series(
    process: LossProcess, series: Series, *, margin: float, seed: int
) -> tuple[dict[str, Comparison], int]:
    """Each figure beside those of samples as long as the series, and the number of samples."""
    judge = Judge(series, seed)
    count = max(judge.samples_of(process), _FEWEST_SAMPLES)
    sampled, margin = judge.sampled(process, count), LOSS_MARGIN_FACTOR * margin
    names = list(judge.measured) if len(series.lost) else ["loss_rate"]
    return {name: _judge(judge.measured[name], sampled[name], judge.floor(name), margin) for name in names}, count


def series_verdict(figures: dict[str, Comparison]) -> Verdict:
    """Any figure can fail a model."""
    if any(each.verdict == "fail" for each in figures.values()):
        return "fail"
    return (
        "pass" if all(name in figures and figures[name].verdict == "pass" for name in MUST_PASS) else "too little data"
    )


def _judge(measured: float, sampled: Floats, floor: float, margin: float) -> Comparison:
    least, low, median, high, most = map(float, np.quantile(sampled, [_SURELY, 0.05, 0.5, 0.95, 1 - _SURELY]))
    verdict: Verdict = "too little data"
    if least > (measured + floor) * (1 + margin) or most + floor < measured * (1 - margin):
        verdict = "fail"
    elif measured and measured * (1 - margin) <= low and high <= measured * (1 + margin):
        verdict = "pass"
    replayed = Estimate(median, low, high)
    return Comparison(
        measured=Estimate(measured),
        replayed=replayed,
        error=replayed.through(lambda value: value / measured - 1)
        if measured
        else Estimate.unknown("None was measured."),
        margin=margin,
        verdict=verdict,
        in_each_others_intervals=None,
    )
