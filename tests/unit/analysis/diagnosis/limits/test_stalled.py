import pytest

from tests.support.synthetic.rounds import Round, judged, sawtooth


def test_waiting_out_an_outage_is_a_stall_and_the_climb_back_is_loss():
    shares = judged(sawtooth(lost="outage", silent_s=2.2)).shares
    assert (shares["stalled"], shares["loss"]) == pytest.approx((0.82, 0.18), abs=0.02)


@pytest.mark.parametrize("cause", ["unknown", "systemic", "congestion"])
def test_a_flow_that_hangs_for_good_whatever_its_losses_are_put_down_to(cause):
    assert judged([Round(1), Round(10, lost=cause, silent_s=15)]).verdict == "stalled"


def test_a_cut_on_the_way_back_loses_no_data():
    assert judged([Round(20, window=20, silent_s=2), *[Round(20, window=20)] * 9] * 4).verdict == "stalled"


def test_a_loss_that_was_mended_long_ago_does_not_excuse_a_stall():
    rounds = [Round(20, lost="systemic"), *[Round(20)] * 12, Round(20, silent_s=1.5), Round(20)]
    assert judged(rounds * 4).verdict == "stalled"
