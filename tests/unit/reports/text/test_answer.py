import re
from typing import get_args

import pytest

from lossprint.analysis.transfer.steady import counters_only
from lossprint.base.estimate import Estimate
from lossprint.reports.text.diagnosis import cause
from lossprint.schema.settings import Setting
from lossprint.schema.summary.limit import LimitKind
from tests.support.synthetic.summaries import BURSTS, LOST, UNKNOWN, diagnosed, finding, run, summary, with_findings

NO_CAUSE = diagnosed("none")


def held(name, verdict="none", **limit):
    return summary([run(2e6, held_by=name)], diagnosed(verdict, held=name), losses=LOST, limit=limit)


def test_the_whole_answer():
    found = summary(
        [run(3e6), run(9e6, 4)],
        diagnosed(held="loss"),
        losses=LOST,
        bursts=BURSTS,
        cause={"probabilities": {"systemic": 0.96}, "bursty": True},
        limit={"shares": {"loss": 0.8, "capacity": 0.2}, "loss_cost": Estimate(0.7, 0.65, 0.75)},
    )
    why = cause.verdict(found.cause, found.path)
    assert found.answer == [
        "Packet loss is the limit: it keeps TCP's window too small to fill the link. The path lost 1,200 of 40,000 "
        f"packets, 3% (2% to 4%), in 300 bursts of 4 on average, 2.5 s apart; {why[0].lower()}{why[1:]} "
        "One stream got 2 Mb/s (1.8 to 2.2 Mb/s), where the link can carry 10 Mb/s of payload, so loss costs 70% "
        "(65% to 75%) of that.",
        "Find and mend the link that drops packets, by its error counters or with mtr; until then, use 4 streams, "
        "which got 9 Mb/s (8.1 to 9.9 Mb/s). The limit held for 80% of the time (the link's capacity for 20%), and "
        "the cause is 96% likely.",
    ]


@pytest.mark.parametrize(("cause", "mend"), [("systemic", True), ("congestion", False)])
def test_a_full_link_that_also_loses_at_random_is_to_be_mended(cause, mend):
    text = held("capacity", cause, shares={"capacity": 0.9, "loss": 0.1}).answer[1]
    assert text.startswith("Find and mend the link") == mend


@pytest.mark.parametrize("name", get_args(LimitKind))
def test_every_limit_gets_five_sentences_at_most_and_streams_only_where_they_help(name):
    text = " ".join(held(name).answer)
    assert len(re.findall(r"\.(?: |$)", text)) == (4 if name == "unknown" else 5)
    assert ("streams" in text) == (name in ("loss", "reordering", "receiver_window", "send_buffer"))


@pytest.mark.parametrize(
    ("needed", "text"),
    [
        (Estimate(256_000), "window is 250 KiB, or use 5 streams"),
        (Estimate(None, 256_000), "window is at least 250 KiB,"),
        (Estimate(None), "window is 128 KiB or more"),
    ],
)
def test_a_small_window_is_told_with_its_numbers(needed, text):
    wrong, remedy = held("receiver_window", window_bytes=65_536, rtt_s=0.04, needed_window_bytes=needed).answer
    assert wrong.startswith("The receiver's window is the limit: its 64 KiB allow 13.1 Mb/s at a round trip of 40 ms.")
    assert text in remedy


def test_the_cost_on_a_link_that_was_never_full_is_a_bound():
    bound = {"available_bps": Estimate(None, 8e6), "available_from": "bound", "loss_cost": Estimate(None, 0.7)}
    assert held("loss", **bound).answer[0].endswith("can carry at least 8 Mb/s, so loss costs at least 70% of that.")


@pytest.mark.parametrize(
    ("name", "kind", "is_remedy"),
    [
        ("capacity", "bufferbloat", True),
        ("receiver_window", "bufferbloat", True),
        ("receiver_application", "bufferbloat", False),
        ("stalled", "outage", True),
        ("loss", "outage", False),
        ("policer", "policer", True),
        ("reordering", "reordering", True),
        ("capacity", "reordering", False),
        ("round_trips", "mtu_black_hole", True),
    ],
)
def test_a_finding_gives_the_remedy_if_it_is_the_real_trouble(name, kind, is_remedy):
    assert with_findings(held(name), finding(kind)).answer[1].startswith(f"Mend the {kind}.") == is_remedy


def test_a_black_hole_takes_the_place_of_the_cause():
    assert (
        "4%); there is mtu_black_hole. "
        in with_findings(held("stalled", "systemic"), finding("mtu_black_hole")).answer[0]
    )


@pytest.mark.parametrize(
    ("losses", "text"),
    [
        ({"count": 0}, "Nothing was lost."),
        (
            {"count": 0, "segments": 3000, "rate": Estimate(0, 0, 0.001)},
            "Nothing was lost of 3,000 packets, so the loss rate is at most 0.1%.",
        ),
        ({"count": 1, "per_s": UNKNOWN}, "There was 1 loss."),
        ({"count": 50, "per_s": Estimate(2, 1.5, 2.5)}, "There were 50 losses, 2 (1.5 to 2.5) a second."),
    ],
)
def test_how_much_was_lost(losses, text):
    assert summary(path=NO_CAUSE, losses=losses).answer[0] == text


@pytest.mark.parametrize("fields", [{"two_scales": False}, {"mean_size": Estimate(1.4)}])
def test_bursts_that_the_data_does_not_show_are_not_named(fields):
    assert summary(path=NO_CAUSE, losses=LOST, bursts=BURSTS | fields).answer == [
        "The path lost 1,200 of 40,000 packets, 3% (2% to 4%).",
        "To learn the cause and what it costs, capture a TCP transfer at its sender.",
    ]


def test_iperf_s_counters_give_a_goodput_but_no_losses_and_no_limit():
    runs = [counters_only("run", Setting(streams=2), goodput_bps=5e6, retransmissions=7)]
    assert summary(runs, NO_CAUSE).answer[0] == (
        "The limit is unknown: nothing shows it. Losses are unknown: nothing was captured, though TCP retransmitted "
        "7 segments, needlessly or not. 2 streams got 5 Mb/s."
    )


def test_unlike_settings_are_named():
    assert ". The path lost" in summary([run(2e6), run(4e6, 2)], losses=LOST).answer[0]
    wrong = summary([run(2e6), run(4e6, 2), run(9.9e6, 4, control="bbr")], losses=LOST).answer[0]
    assert ". Over 3 settings, the path lost" in wrong
    assert wrong.endswith("1 reno stream got 2 Mb/s (1.8 to 2.2 Mb/s) and 2 got 4 Mb/s.")
