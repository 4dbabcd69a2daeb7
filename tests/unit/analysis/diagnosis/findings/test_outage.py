import numpy as np
import pandas as pd
import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.findings import outage
from tests.support.synthetic import transfers


def found(*timelines):
    return outage.find(timelines, diagnose(timelines))


def test_outages_come_with_their_starts_length_and_period():
    finding = found(transfers.dark([3, 7, 11, 15], 0.5))
    assert (finding.count, finding.period_s) == (4, pytest.approx(4, abs=0.01))
    assert finding.starts + finding.evidence.times == pytest.approx([3, 7, 11, 15] * 2, abs=0.003)
    assert finding.mean_length_s.covers(0.5)
    assert finding.weight == pytest.approx(0.1, abs=0.005)


def test_irregular_ones_have_a_period_of_null():
    assert dict(found(transfers.dark([3, 5, 12, 15], 0.5)))["period_s"] is None


def test_random_loss_is_none():
    assert found(transfers.random_loss()) is None


def test_a_period_survives_an_outage_that_was_slept_through():
    assert outage.period_s([pd.DataFrame({"time": [1, 6.02, 11, 21.01, 26, 30.98]})]) == pytest.approx(5, abs=0.01)


@pytest.mark.parametrize("count", [3, 4, 8, 30])
def test_outages_at_random_times_are_rarely_called_periodic(count):
    starts = np.random.default_rng(1).uniform(0, 100, (300, count))
    assert np.mean([outage.period_s([pd.DataFrame({"time": np.sort(row)})]) is not None for row in starts]) <= 0.02
