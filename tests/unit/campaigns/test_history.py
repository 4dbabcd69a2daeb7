import numpy as np
import pytest

from lossprint.campaigns.history import histories, ratio
from tests.support.campaigns import bursty_run, made_up_run

UNCAPTURED = {"segments": None, "lost_segments": None, "loss_events": None}


def test_the_loss_rates_interval_holds_the_truth_nine_times_in_ten_though_losses_cluster():
    rng = np.random.default_rng(1)
    covered = [ratio([bursty_run(rng, 15) for _ in range(6)], "loss_rate").covers(0.006) for _ in range(1000)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_figures_without_support_say_why():
    assert ratio([made_up_run(**UNCAPTURED)], "loss_rate").reason == "not captured"
    assert ratio([made_up_run(lost_segments=0, loss_events=0)] * 2, "losses_per_event").reason == "no loss"
    assert ratio([made_up_run()], "loss_rate").low is None
    assert "too few runs" in ratio([made_up_run(lost_segments=n) for n in (5, 50)], "loss_rate").reason


def test_the_current_runs_begin_at_the_change_even_with_uncaptured_runs_before_it():
    rng = np.random.default_rng(2)
    runs = [made_up_run(cycle=cycle, **UNCAPTURED) for cycle in range(1, 6)]
    runs += [bursty_run(rng, 20 if cycle < 26 else 200, cycle=cycle) for cycle in range(6, 46)]
    [history] = histories(dict(runs)).values()
    [shift] = history.shifts
    assert shift.figure == "loss_rate"
    assert (shift.before.value, shift.after.value) == pytest.approx((0.008, 0.08), rel=0.15)
    assert [run.cycle for run, _ in history.current(100)] == list(range(26, 46))
    assert [run.cycle for run, _ in history.current(2)] == [44, 45]
