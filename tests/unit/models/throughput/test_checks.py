import inspect
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lossprint import LossprintError
from lossprint import formulas as f
from tests.support import ROOT

PATH = {"mss_bytes": 1460, "rtt_s": 0.1, "loss_event_rate": 1e-4}


@pytest.mark.parametrize("name", f.__all__)
def test_each_formula_is_keyword_only_and_in_the_manual(name):
    parameters = inspect.signature(getattr(f, name)).parameters.values()
    assert {parameter.kind for parameter in parameters} == {inspect.Parameter.KEYWORD_ONLY}
    assert f"`{name}`" in (ROOT / "docs/methods/formulas.md").read_text()


@pytest.mark.parametrize(
    ("name", "value"),
    [("loss_event_rate", 0), ("loss_event_rate", 1), ("rtt_s", -1), ("rtt_s", math.nan), ("mss_bytes", "large")],
)
def test_an_argument_out_of_range_is_named(name, value):
    with pytest.raises(LossprintError, match=f"mathis_bps: {name} cannot be"):
        f.mathis_bps(**PATH | {name: value})


def test_a_misspelt_argument_is_a_type_error():
    with pytest.raises(TypeError, match="rtt_ms"):
        f.mathis_bps(**PATH, rtt_ms=1)


def test_arrays_and_columns_serve_as_lists():
    assert f.jain_index(rates=np.array([1, 0, 0, 0])) == 0.25
    assert f.link_utilisation(rates_bps=pd.Series([2e6, 3e6]), capacity_bps=1e7) == 0.5
    assert f.utilisation(streams=np.int64(3)) == 0.9


@given(st.floats(1e-30, 1, exclude_max=True), st.floats(1e-30, 1e30), st.none() | st.floats(1, 1e30), st.booleans())
def test_padhye_is_positive_and_finite_over_its_whole_range(rate, rtt_s, cap, short_form):
    bps = f.padhye_bps(
        mss_bytes=1460, rtt_s=rtt_s, loss_event_rate=rate, rto_s=1, max_window_packets=cap, short_form=short_form
    )
    assert 0 < bps < math.inf
