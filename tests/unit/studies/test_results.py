import pytest

from lossprint.models.simulation.outcome import Outcome, Period
from lossprint.studies.measured import Measured
from lossprint.studies.study import Results


def one_run(*delivered, fell_behind=None):
    periods = [Period(duration_s=8, delivered_bytes=each, links={}) for each in delivered]
    return Results({"cell": [Outcome(periods=periods, fell_behind=fell_behind)]})


def test_one_runs_goodput_has_the_interval_of_its_periods_mean():
    measured = one_run([1], [2], [4], [8], fell_behind="late").measure("cell", Period.goodput_bps)
    expected = Measured.of([1, 2, 4, 8]).estimate()
    assert (measured.value, measured.estimate().high) == pytest.approx((expected.value, expected.high))
    assert measured.fell_behind


def test_flows_that_take_turns_are_fair_over_the_whole_run():
    def evenness(period):
        return min(period.delivered_bytes) / max(period.delivered_bytes)

    measured = one_run([9, 1], [1, 9], [9, 1], [1, 9]).measure("cell", evenness)
    assert measured.value == 1


def test_one_period_gives_no_interval():
    assert one_run([5]).measure("cell", Period.goodput_bps).estimate().reason == "only one sample"
