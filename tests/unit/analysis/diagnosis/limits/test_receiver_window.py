import pytest

from tests.support.synthetic.rounds import MSS, PATH_SEGMENTS, Round, judged


@pytest.mark.parametrize("handshake", [True, False])
def test_a_constant_window_with_what_it_needs(handshake):
    limit = judged([Round(20, window=20)] * 40, handshake=handshake)
    assert (limit.verdict, limit.window_bytes) == ("receiver_window", 20 * MSS)
    assert limit.needed_window_bytes.value == pytest.approx(PATH_SEGMENTS * MSS)


def test_streams_share_the_need():
    flow = [Round(20, window=20)] * 40
    assert judged(flow, flow).needed_window_bytes.value == pytest.approx(PATH_SEGMENTS * MSS / 2)


def test_a_scale_is_not_made_up_to_fit():
    assert judged([Round(24, window=128)] * 40, handshake=False).verdict == "send_buffer"


def test_a_clamp_below_the_handshake_s_offer_is_no_slow_reader():
    assert judged([Round(10, window=45), *[Round(20, window=20)] * 40]).verdict == "receiver_window"


def test_a_window_that_takes_many_round_trips_to_turn_over_is_not_blamed():
    limit = judged([Round(20, window=20, held_s=0.15)] * 40)
    assert limit.verdict == "unknown"
    assert "a full link or a slow reader" in limit.verdict_reason
