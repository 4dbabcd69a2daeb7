import numpy as np
import pytest

from lossprint.analysis.bursts.rates import rates_of_counts
from lossprint.analysis.inputs.trace import LossCounts


@pytest.mark.parametrize("intervals", [10, 200])
@pytest.mark.parametrize(("bursts", "size"), [(20, 1), (300, 1), (15, 10), (60, 10), (300, 5)])
def test_the_interval_of_counts_covers_the_rate_about_nine_times_in_ten(intervals, bursts, size):
    rng, sent, covered = np.random.default_rng(1), np.full(intervals, 5000.0), []
    for _ in range(300):
        lost = np.zeros(intervals)
        count = rng.poisson(bursts)
        np.add.at(lost, rng.integers(intervals, size=count), rng.geometric(1 / size, count))
        rate, _ = rates_of_counts([LossCounts(name="x", sent=sent, lost=lost, watched_s=None)])
        covered.append(rate.covers(bursts * size / sent.sum()))
    assert 0.86 <= np.mean(covered) <= 0.98
