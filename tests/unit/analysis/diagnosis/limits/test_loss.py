import pytest

from tests.support.synthetic.rounds import PATH_SEGMENTS, UNFILLED, Round, judged, sawtooth


def test_random_loss_costs_what_the_link_could_have_carried():
    limit = judged(sawtooth(lost="systemic", teeth=16))
    assert limit.shares["loss"] > 0.95
    assert limit.loss_cost.value == pytest.approx(1 - 15 / PATH_SEGMENTS, abs=0.01)
    assert limit.loss_cost.low < limit.loss_cost.value < limit.loss_cost.high < 1


def test_without_a_capacity_the_cost_is_a_bound():
    cost = judged(sawtooth(lost="systemic", teeth=16), available=UNFILLED).loss_cost
    assert (cost.value, cost.high, cost.low) == (None, None, pytest.approx(0.68, abs=0.03))


def test_loss_that_leaves_the_link_full_is_no_limit():
    limit = judged([Round(120, queue_s=0.01, lost="systemic"), *[Round(120, queue_s=0.01)] * 9] * 5)
    assert (limit.verdict, limit.loss_cost.value) == ("capacity", pytest.approx(0, abs=0.05))


def test_its_timeouts_are_its_own():
    assert judged(sawtooth(lost="systemic", silent_s=1.5)).shares["loss"] > 0.95


def test_losses_of_unknown_cause_name_no_limit():
    limit = judged(sawtooth(lost="unknown"))
    assert (limit.verdict, limit.verdict_reason) == ("unknown", "losses held it back, and their cause is unknown")
