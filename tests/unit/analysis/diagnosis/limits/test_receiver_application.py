import pytest

from tests.support.synthetic.rounds import Round, judged


@pytest.mark.parametrize("handshake", [True, False])
def test_a_window_that_closes(handshake):
    limit = judged([Round(20, window=20, pause_s=0.2, closed=True)] * 20, handshake=handshake)
    assert limit.shares["receiver_application"] > 0.9
    assert limit.needed_window_bytes is None


def test_a_window_that_swings_well_below_its_widest():
    rounds = [Round(60, window=60), *[Round(12, window=12), Round(16, window=16)] * 20]
    assert judged(rounds).shares["receiver_application"] > 0.9


def test_a_shrunken_window_that_one_late_ack_answers():
    rounds = [Round(24, window=24), *[Round(20, window=20, held_s=0.15)] * 40]
    assert judged(rounds).shares["receiver_application"] > 0.9
