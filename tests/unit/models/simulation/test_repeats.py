import numpy as np
import pytest

from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.repeats import mean_goodput, pooled_loss_rate


def runs(*goodputs_bps):
    return [Outcome.of_transfer(8, goodput_bps) for goodput_bps in goodputs_bps]


def losing(*counts, of=1000):
    return [Outcome.of_transfer(1, 1e6, of, [0.5] * count) for count in counts]


def test_nine_in_ten_intervals_hold_the_truth_though_losses_come_in_bursts():
    rng = np.random.default_rng(1)
    rates = [pooled_loss_rate(losing(*5 * rng.poisson(4, 10))).covers(0.02) for _ in range(300)]
    goodputs = [mean_goodput(runs(*rng.gamma(16, 1e6 / 16, 10)), rate_bps=1e9).covers(1e6) for _ in range(300)]
    assert [np.mean(rates), np.mean(goodputs)] == pytest.approx([0.9, 0.9], abs=0.05)


def test_the_loss_rate_weighs_runs_by_their_segments():
    assert pooled_loss_rate(losing(10, of=100) + losing(0, 0, of=450)).value == 0.01


def test_the_models_own_uncertainty_widens_an_interval_and_leaves_its_figure():
    alone, widened = (mean_goodput(runs(99, 100, 101), moved, rate_bps=1e9) for moved in ([], runs(80, 80, 80)))
    assert (alone.value, widened.value) == (100, 100)
    assert (alone.low, alone.high) == pytest.approx((98.3, 101.7), abs=0.1)
    assert (widened.low, widened.high) == pytest.approx((80, 125), abs=0.1)


def test_no_interval_reaches_beyond_what_is_possible():
    assert mean_goodput(runs(50, 90, 95), rate_bps=100).high == 100
    assert pooled_loss_rate(losing(900, 500, 1000), losing(100, 100, 100)).high == 1
    assert pooled_loss_rate(losing(0, of=1)).high == 1


def test_no_loss_gives_an_upper_bound_and_no_traffic_gives_a_reason():
    clean = pooled_loss_rate(losing(0, 0, 0))
    assert (clean.value, clean.high) == (0, pytest.approx(0.001, rel=0.01))
    assert pooled_loss_rate(runs(0, 0, 0)).reason == "nothing was observed"
    assert mean_goodput(runs(0, 0, 0), rate_bps=100).reason == "nothing arrived"


def test_two_repeats_give_no_interval():
    for figure in (mean_goodput(runs(1, 2), runs(3, 4), rate_bps=100), pooled_loss_rate(losing(1, 2))):
        assert (figure.low, figure.reason) == (None, "too few repeats for an interval")
