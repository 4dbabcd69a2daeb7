import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from tests.support.synthetic import transfers


def test_each_outage_covers_its_losses_and_lies_between_the_packets_that_passed():
    found = diagnose([transfers.dark([3, 9, 15], 0.2)])
    assert found.causes[0].tolist() == ["outage"] * 300
    assert found.outages[0]["time"].tolist() == pytest.approx([3, 9, 15], abs=0.002)
    assert found.cause.outages.mean_length_s.covers(0.2)
    assert found.cause.outages.mean_length_s.high - found.cause.outages.mean_length_s.low < 0.01


def test_an_outage_shows_at_the_receiver_too():
    assert diagnose([transfers.dark([3, 9], 0.5, side="receiver")]).cause.verdict == "outage"


def test_brief_runs_after_which_packets_pass_at_once_are_no_outage():
    assert diagnose([transfers.dark([2, 3.3, 5, 8.1, 9, 12.7, 16, 18.2], 0.008)]).cause.outages is None


def test_heavy_random_loss_holds_no_outage():
    assert diagnose([transfers.random_loss(0.2)]).cause.outages is None
