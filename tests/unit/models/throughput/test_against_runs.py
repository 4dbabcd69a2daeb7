import math
from typing import get_args

import pytest

from lossprint.models.throughput.against_runs import summarize_throughput
from lossprint.schema.summary.throughput import Objection
from tests.support.synthetic.summaries import OBJECTIONS, check, diagnosed, run

MATHIS_BPS = 8 * 1250 / 0.1 * math.sqrt(1.5 / (100 / 40_000))


@pytest.mark.parametrize("objection", get_args(Objection))
def test_every_broken_assumption_keeps_its_formula_from_applying(objection):
    found, _ = check(*OBJECTIONS[objection])
    assert (found.verdict, found.objections) == ("does not apply", (objection,))


@pytest.mark.parametrize("fields", [{"events": 10}, {"events": 400}, {"timeouts": 10}, {"window_limited_share": 0.1}])
def test_a_run_at_the_edge_of_an_assumption_meets_it(fields):
    assert check("mathis", run(MATHIS_BPS, **fields), diagnosed())[0].objections == ()


@pytest.mark.parametrize("objection", ["window", "heavy loss", "timeouts"])
def test_padhye_allows_for_what_mathis_does_not(objection):
    assert check("padhye", *OBJECTIONS[objection][1:])[0].objections == ()


@pytest.mark.parametrize(("error", "verdict"), [(0, "holds"), (0.19, "holds"), (0.21, "fails"), (-0.21, "fails")])
def test_mathis_is_summed_over_the_streams_and_holds_within_a_fifth(error, verdict):
    found, _ = check("mathis", run(2 * MATHIS_BPS / (1 + error), 2), diagnosed())
    assert (found.predicted_bps.value, found.error.value) == pytest.approx((2 * MATHIS_BPS, error))
    assert found.verdict == verdict


@pytest.mark.parametrize(("formula", "together", "share"), [("n_socket", False, 12 / 13), ("synchronized", True, 0.75)])
def test_sockets_that_fill_a_small_buffer_get_their_share_of_the_link(formula, together, share):
    path = diagnosed("congestion", own=True, synchronized=together)
    near, far = (check(formula, run(factor * share * 10e6, 4), path)[0] for factor in (0.95, 0.9))
    assert (near.predicted_bps.value, near.verdict, far.verdict) == (pytest.approx(share * 10e6), "holds", "fails")


def test_only_runs_of_one_congestion_control_and_window_are_pooled():
    runs = [run(2e6), run(6e6, control="cubic"), run(1e6, window_bytes=16384), run(3e6)]
    settings = summarize_throughput(runs, diagnosed()).settings
    assert [(row.congestion_control, row.window_bytes, row.runs, row.goodput_bps.value) for row in settings] == [
        ("cubic", None, 1, 6e6),
        ("reno", None, 2, 2.5e6),
        ("reno", 16384, 1, 1e6),
    ]


def test_a_guessed_congestion_control_is_marked_and_not_pooled_with_a_named_one():
    found = summarize_throughput([run(2e6, control=None, behaves_like="reno"), run(3e6)], diagnosed())
    for rows in (found.runs, found.settings):
        assert [(row.congestion_control, row.congestion_control_inferred) for row in rows] == [
            ("reno", True),
            ("reno", False),
        ]
    assert found.runs[0].setting.congestion_control is None


def test_a_formula_fails_a_sweep_if_it_fails_one_of_the_settings_to_which_it_applies():
    runs = [run(MATHIS_BPS), run(2 * MATHIS_BPS / 1.5, 2), run(9.5e6, 8)]
    mathis, _, cubic, *_ = summarize_throughput(runs, diagnosed()).formulas
    assert (mathis.verdict, mathis.mean_error.value, cubic.verdict) == ("fails", pytest.approx(0.25), "does not apply")
