import numpy as np
import pytest

from lossprint.analysis.diagnosis.findings.bufferbloat import find
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic.columns import having
from tests.support.synthetic.transfers import BASE_RTT_S, paced, transfer

TIME = paced(20, 100)


def run(queue_s, time=TIME, **options):
    return Timeline(transfer(time, np.zeros(len(time), dtype=bool), queue_s=queue_s, **options))


def test_it_gives_the_round_trip_under_load():
    found = find([run(np.minimum(TIME / 2, 1))], None)
    assert (found.rtt_s, found.base_rtt_s) == (1 + BASE_RTT_S, BASE_RTT_S)
    assert 0.4 < found.weight < 0.5


def test_a_short_queue_is_none():
    assert find([run(0.15)], None) is None


def test_nor_is_a_buffer_of_one_round_trip_on_a_long_path():
    assert find([having(run(1.2), flows={"rtt_min_s": 0.62})], None) is None


def test_nor_are_stalls_however_much_of_the_time_they_take():
    assert find([run(np.maximum(1.5 - TIME % 2, 0))], None) is None


@pytest.mark.parametrize("time", [paced(20, 5), TIME[TIME % 5 < 0.5]], ids=["one at a time", "in bursts"])
def test_nor_is_a_wait_with_no_queue_of_the_senders_own(time):
    assert find([run(0.25, time)], None) is None


def test_it_needs_a_good_part_of_all_runs():
    bloated, plain = run(1.0), run(0.0)
    assert find([plain, bloated], None).share == 0.5
    assert find([bloated, *[plain] * 4], None) is None


def test_the_receiver_cannot_see_it():
    assert find([run(1.0, side="receiver")], None) is None
