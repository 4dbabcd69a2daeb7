"""The link carries 10 Mb/s of payload."""

import json
from typing import get_args

import pytest

from lossprint.models.throughput.advice import ERRORS_FILE, choose, recommend
from lossprint.models.throughput.against_runs import summarize_throughput
from lossprint.schema.summary.throughput import Basis
from tests.support.synthetic.summaries import ADVICE, diagnosed, run


def advised(runs, path):
    return recommend(summarize_throughput(runs, path).sweep, path)


# The streams, and their throughput as measured or as forecast before its correction.
EXPECTED = {
    "policer": (1, 2e6, False),
    "cross traffic": (1, 1e6, False),
    "sender": (2, 1e6, True),
    "reader": (2, 1e6, True),
    "waits": (1, 1e6, True),
    "fills link": (4, 9e6, True),
    "fewest measured fill link": (4, 9e6, True),
    "no gain": (2, 4e6, True),
    "add until full": (5, 10e6, False),
    "should add": (4, 8e6, False),
    "large buffer": (1, 9.9e6, False),
    "act as one": (3, 8e6, False),
    "n-socket enough": (3, 9.6e6, False),
    "n-socket needed": (3, 9e6, False),
    "capacity": (1, 9.5e6, True),
    "no sign": (1, 2e6, True),
}


@pytest.mark.parametrize("basis", [basis for basis in get_args(Basis) if basis != "no data"])
def test_every_basis(basis):
    runs, path = ADVICE[basis]
    advice, choice = advised(runs, path), choose(summarize_throughput(runs, path).sweep, path)
    rate_bps = advice.expected_bps.value if advice.measured else choice.forecast_bps
    assert advice.basis == basis
    assert (advice.streams, rate_bps, advice.measured) == pytest.approx(EXPECTED[basis])


def test_a_forecast_s_interval_is_the_measured_one():
    error = json.loads(ERRORS_FILE.read_text())["more without a known capacity"]
    expected = advised([run(2e6)], diagnosed(is_bound=True)).expected_bps
    assert [expected.low, expected.value, expected.high] == [4e6 * error[key] for key in ("low", "median", "high")]


@pytest.mark.parametrize(
    ("steady", "path", "most_bps"),
    [
        (run(8e6), diagnosed(), 10e6),
        (run(6.5e6), diagnosed("policer"), 5e6),
        (run(6.5e6, 4), diagnosed("policer"), 5e6),
        (run(4e6, held_by="receiver_window"), diagnosed("policer"), 5e6),
    ],
    ids=["link", "a bucket's savings", "several through a policer", "a window behind a policer"],
)
def test_nothing_is_expected_beyond_the_link_or_the_policer(steady, path, most_bps):
    expected = advised([steady], path).expected_bps
    assert expected.low <= expected.value <= most_bps
    assert expected.value <= expected.high <= 1.02 * most_bps


def test_more_streams_do_not_pass_a_full_link_whatever_the_cause_of_loss():
    assert advised([run(2e6, held_by="capacity")], diagnosed(is_bound=True)).streams == 1


def test_nor_beyond_what_a_link_of_unknown_capacity_is_known_to_carry():
    expected = advised([run(4.5e6)], diagnosed(is_bound=True)).expected_bps
    assert expected.low <= expected.value == 5e6 < expected.high


def test_streams_that_random_loss_needs_are_not_taken_away():
    path = diagnosed("policer")
    path.cause.counts = {"policer": 1000, "systemic": 30}
    assert advised([run(4.9e6, 4)], path).streams == 4


def test_a_run_with_long_pauses_is_not_extrapolated():
    assert advised([run(2e6, held_by="loss", idle_share=0.6)], diagnosed()).basis == "waits"


def test_no_more_than_32_streams_are_advised():
    advice = advised([run(1e5)], diagnosed())
    assert (advice.streams, advice.fills_link) == (32, False)


def test_streams_add_up_behind_a_receiver_s_window_even_without_loss():
    assert advised([run(2e6, held_by="receiver_window")], diagnosed("none")).basis == "add until full"


def test_capped_runs_support_no_advice():
    advice = advised([run(1e6, rate_cap_bps=1e6)], diagnosed())
    assert (advice.streams, advice.streams_reason) == (None, "no run without a rate cap delivered data")


def test_another_congestion_control_s_runs_do_not_enter_the_advice():
    sweep = [run(2e6), run(4e6, 2)]
    assert advised([*sweep, run(9.5e6, 4, control="bbr")], diagnosed()) == advised(sweep, diagnosed())


def test_what_others_lose_is_their_fair_share():
    taken = {row.competing_flows: row.shares[:3] for row in advised([run(2e6)], diagnosed()).taken_when_full}
    assert taken == {n: pytest.approx([0, 1 / (n + 2), 2 / (n + 3)]) for n in (1, 3, 5)}
