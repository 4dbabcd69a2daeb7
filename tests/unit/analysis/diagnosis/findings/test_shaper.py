import numpy as np
import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.findings import shaper
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers


def behind_a_bucket(bucket_packets):
    """The sender runs at twice the rate until 60 packets wait, and then at the rate."""
    number = np.arange(8000)
    ahead = np.minimum(number / 2, bucket_packets + 60)
    time, waiting = (number - ahead + 0.25) / transfers.PACKETS_PER_S, np.maximum(ahead - bucket_packets, 0)
    timelines = [Timeline(transfers.transfer(time, number < 0, queue_s=waiting / transfers.PACKETS_PER_S))]
    return shaper.find(timelines, diagnose(timelines))


def test_a_burst_that_passed_without_waiting_shows_a_shaper_s_bucket():
    finding = behind_a_bucket(200)
    assert finding.rate_bps.covers(transfers.LINK_BPS)
    assert finding.bucket_bytes.value == pytest.approx(200 * 1500, rel=0.02)
    assert finding.bucket_bytes.covers(200 * 1500)


def test_a_plain_link_has_none():
    assert behind_a_bucket(0) is None
