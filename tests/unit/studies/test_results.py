import pytest

from lossprint.models.simulation.outcome import Outcome, Period
from lossprint.studies.measured import Measured
from lossprint.studies.study import Results


def run(*delivered, fell_behind=None):
    periods = [Period(duration_s=8, delivered_bytes=[each], links={}) for each in delivered]
    return Outcome(periods=periods, fell_behind=fell_behind)


def test_each_repeat_is_one_sample():
    results = Results({"cell": [run(1), run(1, 3), run(8, fell_behind="late")]})
    measured, expected = results.measure("cell", Period.goodput_bps), Measured.of([1, 2, 8]).estimate()
    assert (measured.value, measured.estimate().high) == pytest.approx((expected.value, expected.high))
    assert measured.fell_behind


def test_one_run_gives_no_interval():
    assert Results({"cell": [run(5, 6, 7)]}).measure("cell", Period.goodput_bps).estimate().reason == "only one sample"
