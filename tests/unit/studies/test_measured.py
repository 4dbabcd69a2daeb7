import math

import numpy as np
import pytest
from scipy import stats

from lossprint.studies.measured import Measured


def test_a_mean_has_students_interval():
    samples = [1.0, 2.0, 4.0, 8.0]
    estimate = Measured.of([*samples, math.nan]).estimate()
    assert (estimate.low, estimate.high) == pytest.approx(stats.ttest_1samp(samples, 0).confidence_interval(0.9))


def test_a_difference_has_welchs_interval():
    first, second = [1.0, 2.0, 4.0], [7.0, 7.5, 9.0, 20.0, 3.0]
    estimate = (Measured.of(first) - Measured.of(second)).estimate()
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval(0.9)
    assert (estimate.low, estimate.high) == pytest.approx(welch)


def test_the_interval_of_a_mean_of_ratios_covers_the_truth_nine_times_in_ten():
    rng = np.random.default_rng(0)

    def ratio(top, bottom):
        return Measured.of(rng.normal(top, 0.2 * top, 4)) / Measured.of(rng.normal(bottom, 0.15 * bottom, 4))

    covered = [(1 - Measured.mean([ratio(1, 2), ratio(9, 10)])).estimate().covers(0.3) for _ in range(1000)]
    assert np.mean(covered) == pytest.approx(0.9, abs=0.03)


def test_what_cannot_be_measured_says_why():
    assert Measured.of([3.0]).estimate().reason == "only one sample"
    assert (Measured.of([1.0, 2.0]) / Measured.of([0.0, 0.0])).estimate().value is None


def test_a_figure_is_marked_if_any_part_of_it_fell_behind():
    assert (1 - Measured(1.0) / Measured(1.5, fell_behind=True)).fell_behind
