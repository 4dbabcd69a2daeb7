import numpy as np
import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from tests.support.synthetic import transfers


@pytest.mark.parametrize(("rate_per_s", "bucket_packets"), [(250, 20), (100, 60), (50, 2)])
def test_a_token_bucket_s_rate_and_size_are_found(rate_per_s, bucket_packets):
    cause = diagnose([transfers.token_bucket(rate_per_s=rate_per_s, bucket_packets=bucket_packets)]).cause
    assert cause.probabilities["policer"] > 0.95
    assert cause.policer.rate_bps.value == pytest.approx(rate_per_s * 1500 * 8, rel=0.005)
    assert cause.policer.rate_bps.covers(rate_per_s * 1500 * 8)
    assert cause.policer.bucket_bytes.covers(bucket_packets * 1500)
    assert cause.policer.agreeing_share == 1


def test_the_same_drops_with_a_queue_before_them_are_congestion():
    cause = diagnose([transfers.token_bucket(queued=True)]).cause
    assert (cause.verdict, cause.policer) == ("congestion", None)


def test_a_bucket_that_unseen_traffic_shares_is_named_and_its_rate_only_bounded():
    cause = diagnose([transfers.token_bucket(ours=0.5, packets=12_000)]).cause
    assert cause.verdict == "policer"
    assert (cause.policer.rate_bps.high, cause.policer.bucket_bytes.value) == (None, None)
    assert 0.4 < cause.policer.rate_bps.value / (250 * 1500 * 8) < 1


def test_every_loss_is_labelled_though_the_fit_takes_only_the_first(monkeypatch):
    monkeypatch.setattr("lossprint.analysis.diagnosis.competition._MOST_LOSSES", 200)
    timeline = transfers.token_bucket()
    assert np.count_nonzero(diagnose([timeline]).causes[0] == "policer") == len(timeline.transfer.losses) > 500
