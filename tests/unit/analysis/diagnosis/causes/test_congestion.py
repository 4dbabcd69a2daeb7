from dataclasses import replace

import numpy as np
import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers

FULL_S = transfers.BUFFER_PACKETS / transfers.PACKETS_PER_S


def under_a_queue(queue_s, lost):
    return diagnose([Timeline(transfers.transfer(transfers.paced(), lost, queue_s=queue_s))])


def test_losses_at_a_full_buffer_are_congestion_and_show_its_delay():
    cause = diagnose([transfers.full_queue()]).cause
    assert cause.probabilities["congestion"] > 0.95
    assert cause.queue == pytest.approx((0.6 * FULL_S, 20, FULL_S, False, 0, 0, 1), abs=0.001)
    assert [band.rate.value > 0 for band in cause.loss_by_queue] == [False, False, True]


def test_random_losses_are_not_though_the_queue_rises_and_falls():
    queue_s = FULL_S * (transfers.paced() % 1)
    cause = under_a_queue(queue_s, np.random.default_rng(1).random(len(queue_s)) < 0.01).cause
    assert cause.verdict == "systemic"
    assert cause.queue.share_delayed_more == pytest.approx(0.5, abs=0.1)


def test_overflows_are_picked_out_from_random_losses():
    timeline = transfers.full_queue(chance=0.003)
    overflowed = (timeline.transfer.losses["path_segment_index"] % transfers.PACKETS_PER_S == 498).to_numpy()
    marked = diagnose([timeline]).causes[0] == "congestion"
    assert marked[overflowed].sum() >= 19
    assert marked[~overflowed].mean() < 0.3


def test_even_drops_from_a_standing_queue_are_active_queue_management():
    rng, lost = np.random.default_rng(1), np.zeros(len(transfers.paced()), dtype=bool)
    lost[np.cumsum(rng.integers(40, 60, 190))] = True
    cause = under_a_queue(0.02 + 0.005 * np.sin(transfers.paced() * 7), lost).cause
    assert (cause.verdict, cause.queue.managed) == ("congestion", True)


def test_a_queue_that_overflows_for_long_is_no_outage():
    time = transfers.paced(40, 100)
    run = transfers.transfer(time, (time > 30) & (time < 33), queue_s=time / 3 * (time < 33))
    cause = diagnose([Timeline(replace(run, flows=run.flows.assign(acks=len(time))))]).cause
    assert (cause.verdict, cause.outages) == ("congestion", None)


def test_slow_start_s_overflow_does_not_hide_the_path_s_own_loss():
    time = transfers.paced()
    overflow = (time > 0.4) & (time < 0.7) & (np.arange(len(time)) % 2 == 0)
    later = (time > 2) & (np.random.default_rng(1).random(len(time)) < 0.003)
    cause = under_a_queue(np.minimum(time / 4, 0.1) * (time < 0.75), overflow | later).cause
    assert (cause.verdict, cause.bursty, cause.slow_start_losses) == ("systemic", False, overflow.sum())
    assert cause.counts["congestion"] > 2 * cause.counts["systemic"]
