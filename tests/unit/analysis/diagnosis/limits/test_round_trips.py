import pytest

from tests.support.synthetic.rounds import Round, judged


def answers(pause_s):
    return [Round(10, asked=True), Round(20), Round(7, short=True, pause_s=pause_s)] * 20


def test_short_answers():
    assert judged(answers(0.01)).shares["round_trips"] == 1


def test_a_pause_that_a_request_ends_counts_for_one_round_trip():
    brief, long = judged(answers(0.05)), judged(answers(5))
    assert long.verdict == "round_trips"
    assert long.goodput_bps.value == pytest.approx(brief.goodput_bps.value, rel=0.01)
    assert (brief.idle_share, long.idle_share) == pytest.approx((0, 0.96), abs=0.02)


def test_a_window_that_is_still_opening():
    assert judged([Round(n) for n in range(10, 50)]).shares["round_trips"] == 1
