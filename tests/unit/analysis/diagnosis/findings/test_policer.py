from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.findings import policer
from tests.support.synthetic import transfers


def test_a_policer_comes_with_its_rate_its_bucket_and_its_first_drops():
    timeline = transfers.token_bucket(rate_per_s=250, bucket_packets=20)
    finding = policer.find([timeline], diagnose([timeline]))
    assert finding.rate_bps.covers(250 * 1500 * 8)
    assert finding.bucket_bytes.covers(20 * 1500)
    assert finding.evidence.times == timeline.transfer.losses["time"][:10].round(6).tolist()


def test_a_queue_is_none():
    assert policer.find([transfers.full_queue()], diagnose([transfers.full_queue()])) is None
