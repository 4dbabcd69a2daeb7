import numpy as np
import pytest

from lossprint.analysis.diagnosis.causes.congestion import find_congestion
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers

FULL_S = transfers.BUFFER_PACKETS / transfers.PACKETS_PER_S


def judged(timeline):
    return find_congestion([timeline], [np.ones(len(timeline.transfer.losses), dtype=bool)], shared=False)


def under_a_queue(queue_s, lost):
    return Timeline(transfers.transfer(transfers.paced(), lost, queue_s=queue_s))


def test_losses_at_a_full_buffer_are_congestion_and_show_its_delay():
    found = judged(transfers.full_queue())
    assert found.congested[0].tolist() == [True] * 20
    assert found.ceilings_s == pytest.approx([FULL_S], abs=0.0002)
    assert found.evidence == pytest.approx((0.6 * FULL_S, 20, FULL_S, False, 0, 0, 1), abs=0.001)
    assert [band.rate.value > 0 for band in found.loss_by_queue] == [False, False, True]


def test_random_losses_are_not_though_the_queue_rises_and_falls():
    queue_s = FULL_S * (transfers.paced() % 1)
    found = judged(under_a_queue(queue_s, np.random.default_rng(1).random(len(queue_s)) < 0.01))
    assert (found.congested[0].sum(), found.ceilings_s) == (0, [])
    assert found.evidence.share_delayed_more == pytest.approx(0.5, abs=0.1)


def test_overflows_are_picked_out_from_random_losses():
    timeline = transfers.full_queue(chance=0.003)
    overflowed = timeline.transfer.losses["path_segment_index"] % transfers.PACKETS_PER_S == 498
    [marked] = judged(timeline).congested
    assert marked[overflowed].sum() >= 19
    assert marked[~overflowed].mean() < 0.1


@pytest.mark.parametrize(("even", "standing_s"), [(True, 0.02), (False, 0.02), (True, 0)])
def test_active_queue_management_needs_both_a_standing_queue_and_even_drops(even, standing_s):
    rng, lost = np.random.default_rng(1), np.zeros(len(transfers.paced()), dtype=bool)
    lost[np.cumsum(rng.integers(40, 60, 150) if even else rng.geometric(1 / 50, 150))] = True
    found, managed = judged(under_a_queue(standing_s, lost)), even and standing_s > 0
    assert (found.evidence.managed, set(found.congested[0])) == (managed, {managed})


def test_losses_that_are_not_to_be_judged_are_never_marked():
    marks = np.arange(20) >= 5
    assert find_congestion([transfers.full_queue()], [marks], shared=False).congested[0].tolist() == marks.tolist()
