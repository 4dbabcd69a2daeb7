from dataclasses import replace

import numpy as np
import pytest

from lossprint.analysis.diagnosis.causes.policer import find_policer
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers


@pytest.mark.parametrize(("rate_per_s", "bucket_packets"), [(250, 20), (100, 60)])
def test_a_token_bucket_s_rate_and_size_are_found(rate_per_s, bucket_packets):
    policer = find_policer(transfers.token_bucket(rate_per_s=rate_per_s, bucket_packets=bucket_packets))
    assert policer.rate_bps.value == pytest.approx(rate_per_s * 1500 * 8, rel=0.002)
    assert policer.rate_bps.covers(rate_per_s * 1500 * 8)
    assert policer.bucket_bytes.covers(bucket_packets * 1500)
    assert policer.agreeing_share == 1


def test_the_same_drops_with_a_queue_before_them_are_no_policer():
    assert find_policer(transfers.token_bucket(queued=True)) is None


def test_random_loss_from_a_sender_that_paces_itself_is_no_policer():
    assert find_policer(transfers.random_loss(0.02)) is None


def test_periodic_loss_is_no_policer_though_it_agrees_with_one_rate():
    time = transfers.paced()
    assert find_policer(Timeline(transfers.transfer(time, np.arange(len(time)) % 50 == 49))) is None


def test_a_few_drops_are_not_enough():
    run = transfers.token_bucket().transfer
    assert find_policer(Timeline(replace(run, losses=run.losses.head(14)))) is None
