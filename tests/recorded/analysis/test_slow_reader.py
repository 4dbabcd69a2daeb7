"""`curl --limit-rate 5M` over a lab path of 200 Mb/s and 5 ms, which has a drop-tail queue and no policer.

The receiver's window stays wide. Its ACKs wait for curl, and each releases a burst that may overflow the queue.
"""

import pytest

import lossprint
from tests.support import FIXTURES


@pytest.fixture(scope="module")
def summary():
    return lossprint.analyze(FIXTURES / "hosts/slow-reader.pcap.xz").summary


def test_the_reader_is_the_limit(summary):
    assert summary["limit"]["verdict"] == "receiver_application"
    assert summary["limit"]["available_from"] == "bound"


def test_its_bursts_are_not_taken_for_a_policer_s_work(summary):
    assert summary["cause"]["verdict"] == "unknown"
    assert "late ACKs" in summary["cause"]["verdict_reason"]
