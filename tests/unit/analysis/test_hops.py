from itertools import count

import numpy as np
import pytest

from lossprint.analysis.hops.locate import locate, traced
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.collectors.light.hops import pace_of_limiters
from lossprint.collectors.probes.mtr import Request, routes_in
from lossprint.reports.text.diagnosis.hops import sentences
from lossprint.schema.probe import HopCounts, Route

START = 1e9


def route(*lost, sent=600, **fields):
    hops = [HopCounts(addresses=(f"10.0.0.{n}",) * (x < sent), sent=sent, lost=x) for n, x in enumerate(lost, 1)]
    return Route(hops=hops, **{"reached": True} | fields)


def drawn(rng, lossy, share, sent, *, length=5, decoys=()):
    """Each decoy leaves out its own share of replies."""
    own = np.array([rng.uniform(0.1, 1) if hop in decoys else 0 for hop in range(1, length + 1)])
    path = np.where(np.arange(1, length + 1) >= lossy, share, 0)
    return route(*rng.binomial(sent, 1 - (1 - path) * (1 - own)).tolist(), sent=sent)


@pytest.mark.parametrize(
    ("lost", "verdict", "lossy", "span"),
    [
        ((0, 0, 30, 28, 33), "located", 3, (3, 3)),
        ((25, 31, 30, 28, 33), "located", 1, (1, 1)),
        ((0, 0, 0, 0, 33), "located", 5, (5, 5)),
        ((540, 0, 30, 600, 33), "located", 3, (3, 3)),
        ((30, 0, 0, 28, 33), "located", 4, (4, 4)),  # Hop 1 loses as much as the path, but hop 2 nothing.
        ((0, 540, 30, 28, 33), "range", 3, (2, 3)),
        ((0, 600, 600, 28, 33), "range", 4, (2, 4)),
        ((540, 540, 540, 540, 33), "unknown", None, None),
        ((0, 0, 1, 0, 1), "unknown", None, None),
        ((540, 30, 600, 200, 0), "none", None, None),
    ],
)
def test_verdicts(lost, verdict, lossy, span):
    hops = locate([route(*lost)])
    assert (hops.verdict, hops.lossy, hops.range) == (verdict, lossy, span)


@pytest.mark.parametrize(
    ("lost", "needs_s", "advice"),
    [
        ((0, 540, 12, 12, 12), 780, "A probe of about 13 minutes may narrow that down."),  # 15 / (2% of 1 a second)
        ((540, 0, 1, 1, 1), 960, "A probe of about 16 minutes may tell."),  # 1 in 600, of under 10 a second
        ((0, 600, 30, 30, 30), None, "A longer probe will not tell more."),
        ((540, 0, 30, 30, 30), None, None),
        ((540, 0, 0, 0, 0), None, None),
    ],
)
def test_an_open_verdict_says_how_long_to_probe(lost, needs_s, advice):
    hops = locate([route(*lost, start=START, end=START + 60)])
    assert hops.needs_s == needs_s
    assert [each for each in sentences(hops) if each.startswith("A ")] == [advice] * bool(advice)


def test_a_second_lossy_hop_is_named_too():
    hops = locate([route(0, 30, 28, 150, 140)])
    assert (hops.lossy, hops.further) == (2, (4,))
    assert "it grows to 25% at hop 4 (10.0.0.4)" in sentences(hops)[0]


def test_a_month_s_trifle_at_the_first_hop_is_not_the_lossy_hop():
    assert locate([route(1, 1, 300, 305, 290, sent=6000)] * 4000).lossy == 3


@pytest.mark.parametrize(("share", "sent", "length"), [(0.005, 600, 5), (0.05, 60, 12), (0.03, 600, 5), (0.3, 600, 12)])
def test_ranges_hold_the_lossy_hop_as_often_as_they_say(share, sent, length):
    rng, held = np.random.default_rng(0), []
    for _ in range(100):
        lossy, decoys = rng.integers(1, length + 1), rng.choice(np.arange(1, length), length // 3)
        if span := locate([drawn(rng, lossy, share, sent, length=length, decoys=decoys)]).range:
            held.append(span[0] <= lossy <= span[1])
    assert len(held) > 40
    assert np.mean(held) >= 0.9


def test_decoys_away_from_the_loss_do_not_hide_it():
    rng = np.random.default_rng(1)
    found = [locate([drawn(rng, 3, 0.05, 600, decoys=(1, 4))]).lossy for _ in range(200)]
    assert found.count(3) >= 190


def test_slow_probes_settle_what_a_limiter_hid():
    fast = route(0, 270, 15, 14, 16, sent=300, interval_s=0.1)
    for slow_lost, lossy in (((0, 0, 9, 7, 8), 3), ((0, 8, 9, 7, 8), 2)):
        hops = locate([fast, route(*slow_lost, sent=150, interval_s=1.2)])
        assert (hops.verdict, hops.lossy, hops.list[1].replies) == ("located", lossy, "limited")


def test_the_probes_slow_down_only_for_a_limiter_at_the_start_of_the_loss():
    def pace(limiter):
        def answers(cycle, hop):
            return not (hop >= 2 and cycle % 10 == 5) and (hop != limiter or cycle % 10 == 0)

        cycles = [[Request(h, None, str(h), 0.01 if answers(c, h) else None) for h in range(5)] for c in range(300)]
        return pace_of_limiters(cycles, "4", 30, 15)

    assert [pace(limiter) for limiter in (0, 3)] == [None, None]
    assert pace(1) == pace(2) == pytest.approx(1 / 0.85, rel=0.01)


@pytest.mark.parametrize(("paced", "verdict"), [(True, "limited"), (False, "located")])
def test_a_destination_that_limits_its_replies_is_not_lossy(paced, verdict):
    is_lost = np.arange(600) % 5 >= 2 if paced else np.random.default_rng(0).random(600) < 0.6
    trace = LossTrace.of_probes("ping", is_lost, START + 0.1 * np.arange(600))
    assert locate([route(0, 0, 0, 0, 360, start=START, end=START + 60)], [trace]).verdict == verdict


def cycles_of(second_hops, lossy):
    """Three hops. Every fifth probe through the `lossy` second hop is lost."""
    through = count()

    def request(hop, second):
        lost = hop > 0 and second == lossy and next(through) % 5 == 4
        return Request(hop, None, ("gateway", second, "target")[hop], None if lost else 0.01)

    return [[request(hop, second) for hop in range(3)] for second in second_hops]


def test_a_route_that_changes_is_judged_in_two_parts():
    hops = locate(routes_in(cycles_of("a" * 300 + "b" * 100, lossy="b"), "target", START, 0.1))
    assert (hops.lossy, hops.list[1].addresses, hops.changes, hops.last_change) == (2, ("b",), 1, START + 30)
    assert [(other.verdict, other.list[1].addresses) for other in hops.other_routes] == [("none", ("a",))]


def test_routes_that_share_the_traffic_are_no_change():
    seconds = np.random.default_rng(0).choice(["a", "b"], 3000).tolist()
    hops = locate(routes_in(cycles_of(seconds, lossy="b"), "target", START, 0.1))
    assert (hops.lossy, set(hops.list[1].addresses), hops.changes) == (2, {"a", "b"}, 0)
    assert "Several routes share the traffic at hop 2" in sentences(hops)[-1]


def test_a_run_that_was_all_outage_counts_against_the_hop_where_it_ended():
    hops = locate([route(0, 0, 0, 0, 0), route(0, 0, reached=False)])
    assert (hops.lossy, hops.other_routes) == (3, ())
    assert "mtr heard nothing beyond hop 2 (10.0.0.2)" in sentences(locate([route(0, 0, reached=False)]))[0]


def test_a_transfer_s_hops_are_shown_without_a_verdict():
    hops = locate([traced(["a", None, "c"], START), traced(["a", "b", "c"], START + 1)])
    assert (hops.lossy, hops.changes) == (None, 0)
    assert sentences(hops) == ("The route from the client has 3 hops: a, b, c.",)
