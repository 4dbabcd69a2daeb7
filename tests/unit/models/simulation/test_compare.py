import numpy as np
import pytest

from lossprint.models.simulation.compare import compare, overall_verdict
from lossprint.models.simulation.outcome import Outcome


def runs(seed, count=12, *, goodput_bps=1e7, spread=0.05, bursts=100, size=3, captured=True):
    rng = np.random.default_rng(seed)

    def run():
        starts_s = 0.1 * rng.choice(5000, rng.poisson(bursts), replace=False)
        losses_s = np.add.outer(starts_s, 0.001 * np.arange(size)).ravel()
        delivered_bytes = goodput_bps * rng.lognormal(sigma=spread) * 500 / 8
        return Outcome.of_transfer(500, delivered_bytes, *((50_000, losses_s) if captured else ()))

    return [run() for _ in range(count)]


def judged(measured, replayed):
    figures = compare(measured, replayed, threshold_s=0.05, margin=0.2)
    return overall_verdict([figures]), figures


def test_like_runs_pass_on_every_figure():
    verdict, figures = judged(runs(1), runs(2))
    assert verdict == "pass"
    assert {figure.verdict for figure in figures.values()} == {"pass"}
    assert figures["mean_burst_size"].measured.value == 3
    assert figures["loss_rate"].measured.covers(0.006)
    assert figures["time_between_bursts_s"].measured.covers(5)


@pytest.mark.parametrize(
    ("wrong", "failing"),
    [
        ({"goodput_bps": 7e6}, {"goodput_bps"}),
        ({"bursts": 300}, {"loss_rate", "time_between_bursts_s"}),
        ({"bursts": 300, "size": 1}, {"mean_burst_size", "time_between_bursts_s"}),
        ({"bursts": 0}, {"loss_rate"}),
    ],
)
def test_any_figure_that_is_far_off_fails_the_model(wrong, failing):
    verdict, figures = judged(runs(1), runs(2, **wrong))
    assert verdict == "fail"
    assert {name for name, figure in figures.items() if figure.verdict == "fail"} == failing


def test_noise_often_meets_the_papers_criterion_for_a_wrong_model_but_never_passes():
    noisy = {"spread": 1, "captured": False}
    trials = [judged(runs(seed, **noisy), runs(seed + 99, goodput_bps=1.3e7, **noisy)) for seed in range(30)]
    assert sum(figures["goodput_bps"].in_each_others_intervals for _, figures in trials) >= 12
    assert "pass" not in [verdict for verdict, _ in trials]


def test_precise_runs_miss_the_papers_criterion_over_a_harmless_difference_but_pass():
    verdict, figures = judged(runs(1, spread=0.002), runs(2, spread=0.002, goodput_bps=1.02e7))
    assert figures["goodput_bps"].in_each_others_intervals is False
    assert verdict == "pass"


def test_four_runs_show_the_error_but_give_no_verdict():
    verdict, figures = judged(runs(1, 4), runs(2, goodput_bps=2e7))
    assert verdict == "too little data"
    assert figures["goodput_bps"].error.value == pytest.approx(1, abs=0.2)
    assert "needs 5 runs" in figures["goodput_bps"].error.reason


def test_runs_without_captures_are_judged_by_throughput_alone():
    verdict, figures = judged(runs(1, captured=False), runs(2))
    assert verdict == "pass"
    assert figures["loss_rate"].measured.reason == "No run was captured."


def test_runs_without_loss_cannot_pass_a_model_that_loses():
    assert judged(runs(1, bursts=0), runs(2))[0] == "too little data"


@pytest.mark.parametrize("count", [5, 15])
def test_a_model_just_outside_the_margin_seldom_passes(count):
    def verdict(seed):
        measured, replayed = runs(seed, count, captured=False), runs(seed + 999, count, goodput_bps=8e6, captured=False)
        return judged(measured, replayed)[0]

    verdicts = [verdict(seed) for seed in range(60)]
    assert verdicts.count("pass") <= 6
    assert verdicts.count("fail") <= 6
