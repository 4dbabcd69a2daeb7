"""The link carries 10 Mb/s of payload."""

from typing import get_args

import pytest

from lossprint.models.throughput.advice import recommend
from lossprint.models.throughput.against_runs import summarize_throughput
from lossprint.schema.summary.throughput import Basis
from tests.support.synthetic.summaries import ADVICE, diagnosed, run


def advised(runs, path):
    return recommend(summarize_throughput(runs, path).sweep, path)


# The streams, their throughput, and whether it was measured.
EXPECTED = {
    "no data": (None, None, False),
    "policer": (1, 2e6, False),
    "cross traffic": (1, 0.5e6, False),
    "sender": (2, 1e6, True),
    "fills link": (4, 9e6, True),
    "fewest measured fill link": (4, 9e6, True),
    "no gain": (2, 4e6, True),
    "add until full": (5, 9.7e6, False),
    "should add": (4, 8e6, False),
    "large buffer": (1, 9.6e6, False),
    "act as one": (3, 8e6, False),
    "n-socket enough": (3, 9e6, False),
    "n-socket needed": (3, 9e6, False),
    "capacity": (1, 9.5e6, True),
    "no sign": (1, 2e6, True),
}


@pytest.mark.parametrize("basis", get_args(Basis))
def test_every_basis(basis):
    advice = advised(*ADVICE[basis])
    assert advice.basis == basis
    assert (advice.streams, advice.expected_bps.value, advice.measured) == pytest.approx(EXPECTED[basis])


def test_an_extrapolation_widens_the_interval_and_stops_at_the_link():
    free, capped = (advised([run(2e6)], diagnosed(is_bound=bound)).expected_bps for bound in (True, False))
    assert (free.low, free.high) == pytest.approx((4e6 * 0.9 * 0.8, 4e6 * 1.1 * 1.1))
    assert (capped.low, capped.high) == pytest.approx((10e6 * 0.9 * 0.8, 10e6))


def test_no_more_than_32_streams_are_advised():
    advice = advised([run(1e5)], diagnosed())
    assert (advice.streams, advice.utilisation, advice.fills_link) == (32, pytest.approx(0.32), False)


def test_streams_add_up_behind_a_receiver_s_window_even_without_loss():
    assert advised([run(2e6, limit="receiver window")], diagnosed("none")).basis == "add until full"


def test_capped_runs_support_no_advice():
    advice = advised([run(1e6, rate_cap_bps=1e6)], diagnosed())
    assert (advice.streams, advice.streams_reason) == (None, "no run without a rate cap delivered data")


def test_another_congestion_control_s_runs_do_not_enter_the_advice():
    sweep = [run(2e6), run(4e6, 2)]
    assert advised([*sweep, run(9.5e6, 4, control="bbr")], diagnosed()) == advised(sweep, diagnosed())


def test_what_others_lose_is_their_fair_share():
    taken = {row.competing_flows: row.shares[:3] for row in advised([run(2e6)], diagnosed()).taken_when_full}
    assert taken == {n: pytest.approx([0, 1 / (n + 2), 2 / (n + 3)]) for n in (1, 3, 5)}
