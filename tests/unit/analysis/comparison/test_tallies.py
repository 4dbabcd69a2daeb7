import numpy as np
import pytest

from lossprint.analysis.comparison.judge import goodput_change, loss_change
from lossprint.analysis.comparison.tallies import of_transfer, tally, thinned
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers
from tests.support.synthetic.tallies import tallied


def run(lost_while):
    time = transfers.paced()
    return of_transfer(Timeline(transfers.transfer(time, lost_while(time))))


def test_the_overflow_of_slow_start_is_left_out():
    found = run(lambda time: (time > 0.05) & (time < 0.1))
    assert found.loss.amount == 0
    assert found.goodput.amount / found.goodput.exposure == pytest.approx(500 * 1448 * 8, rel=0.002)


def test_one_outage_against_none_proves_nothing():
    clean, cut = [run(lambda time: time < 0)], [run(lambda time: (time > 8) & (time < 9))]
    assert (loss_change(clean, cut).verdict, goodput_change(clean, cut).verdict) == ("unknown", "unknown")


def test_a_change_of_regime_counts_for_more_than_the_same_scatter_in_turns():
    step, turns = (tally(np.array(each), np.ones(8)) for each in ([100.0] * 4 + [300.0] * 4, [100.0, 300.0] * 4))
    assert step.variance > 2 * turns.variance


def test_a_bare_total_is_not_taken_for_independent_losses():
    total = tally(np.array([100.0]), np.array([1e4]))
    assert (total.assumed, total.variance) == (True, 1400)


def test_joining_many_runs_keeps_their_sums():
    runs = thinned([tallied(lost=3)] * 1001)
    assert (len(runs), sum(each.runs for each in runs), sum(each.loss.amount for each in runs)) == (334, 1001, 3003)
