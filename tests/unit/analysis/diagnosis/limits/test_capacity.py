import pytest

from tests.support.synthetic.rounds import PATH_SEGMENTS, Round, judged, sawtooth


def test_a_standing_queue_beats_a_full_window():
    assert judged([Round(200, window=200, queue_s=0.05)] * 40).shares["capacity"] > 0.9


def test_delivery_at_the_link_s_rate_needs_no_queue():
    assert judged([Round(PATH_SEGMENTS, prompted=False)] * 40).verdict == "capacity"


def test_flows_fill_the_link_together():
    flow = [Round(PATH_SEGMENTS // 2, window=PATH_SEGMENTS // 2)] * 40
    assert (judged(flow).verdict, judged(flow, flow).verdict) == ("receiver_window", "capacity")


@pytest.mark.parametrize(("queue_s", "verdict"), [(0.02, "receiver_window"), (0.06, "capacity")])
def test_others_queue_beats_a_small_window_only_once_it_doubles_the_round_trip(queue_s, verdict):
    assert judged([Round(10, window=10, queue_s=queue_s)] * 40).verdict == verdict


def test_a_window_that_the_queue_s_drops_hold_down():
    assert judged(sawtooth(lost="congestion")).shares["capacity"] > 0.95


def test_delayed_acks_are_no_queue():
    assert judged([Round(1, window=1, queue_s=0.2)] * 40).verdict == "receiver_window"


def test_marks_hold_a_window_down_as_drops_do():
    assert judged([Round(n) for n in range(10, 50)], ecn_marks=20).verdict == "capacity"
