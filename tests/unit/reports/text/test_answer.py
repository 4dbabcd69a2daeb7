import pytest

from lossprint.analysis.transfer.steady import counters_only
from lossprint.base.estimate import Estimate
from lossprint.schema.model import ModelSummary
from lossprint.schema.settings import Setting
from lossprint.schema.summary.losses import Gaps
from tests.support.synthetic.summaries import UNKNOWN, diagnosed, run, summary

LOST = {"count": 1200, "segments": 40_000, "rate": Estimate(0.03, 0.02, 0.04)}
BURSTS = {
    "two_scales": True,
    "threshold_s": 0.2,
    "count": 300,
    "mean_size": Estimate(4),
    "between": Gaps(mean_s=Estimate(2.5)),
}
NO_CAUSE = diagnosed("none")


def model(burst_size, **fields):
    figures = ModelSummary.unknown("").model_copy(update={"mean_burst_size": Estimate(burst_size)})
    return {"family": "gilbert", "scope": "link", "description": "Two states.", "summary": figures} | fields


def test_the_whole_answer():
    assert summary([run(3e6), run(9e6, 4)], losses=LOST, bursts=BURSTS, model=model(4.1)).answer == [
        "The path lost 1,200 of 40,000 packets, 3% (2% to 4%), in 300 bursts of 4 on average, 2.5 s apart. "
        "The loss is systemic: it does not come from a filling queue, a policer or an outage.",
        "After slow start, one stream got 3 Mb/s (2.7 to 3.3 Mb/s) and 4 got 9 Mb/s, on a link of 12 Mb/s. "
        "Use 4 streams, for 9 Mb/s: that nearly fills the link. The link is then full, so compared with one stream "
        "they would take 60% of one competing flow's throughput, or 33% of five flows'.",
        "Model: Two states.",
    ]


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
    answer = summary(path=NO_CAUSE, losses=LOST, bursts=BURSTS | fields, model=model(9)).answer
    assert answer == ["The path lost 1,200 of 40,000 packets, 3% (2% to 4%).", "Model: Two states."]


def test_iperf_s_counters_give_no_losses_and_include_slow_start():
    runs = [counters_only("run", Setting(streams=2), goodput_bps=5e6, retransmissions=7)]
    lost, cost = summary(runs, NO_CAUSE).answer
    assert lost == "Losses are unknown: nothing was captured. TCP retransmitted 7 segments, needlessly or not."
    assert cost.startswith("2 streams got 5 Mb/s, on a link of 12 Mb/s. Use 2 streams: ")


@pytest.mark.parametrize(
    ("steady", "path", "text"),
    [
        (
            run(2e6),
            diagnosed(is_bound=True),
            ", on a link of at least 12 Mb/s. Use 2 streams, for an expected 4 Mb/s (",
        ),
        (run(2e6), diagnosed("policer"), ". Use 1 stream: the policer"),
        (run(2e6, limit="sender"), NO_CAUSE, ", on a link of 12 Mb/s. The sender itself is the limit: it sent less"),
        (run(2e6, limit="receiver window"), NO_CAUSE, ", on a link of 12 Mb/s. The receiver's window is the limit, so"),
    ],
    ids=["unfilled link", "policer", "sender", "window"],
)
def test_the_cost_names_the_link_and_the_limit(steady, path, text):
    cost = summary([steady], path, losses=LOST).answer[1]
    assert cost.startswith(f"After slow start, one stream got 2 Mb/s (1.8 to 2.2 Mb/s){text}")


def test_totals_over_unlike_settings_say_so():
    assert summary([run(2e6), run(4e6, 2)], losses=LOST).answer[0].startswith("The path lost")
    assert summary([run(2e6), run(4e6, control="bbr")], losses=LOST).answer[0].startswith("Over 2 settings, the path")


def test_the_answer_keeps_to_one_congestion_control_and_names_it():
    cost = summary([run(2e6), run(4e6, 2), run(9.9e6, 4, control="bbr")], losses=LOST).answer[1]
    assert cost.startswith(
        "After slow start, 1 reno stream got 2 Mb/s (1.8 to 2.2 Mb/s) and 2 got 4 Mb/s, on a link of 12 Mb/s. "
        "Use 5 streams, for an expected 9.7 Mb/s"
    )


@pytest.mark.parametrize(
    ("changes", "reasons"),
    [
        (
            {},
            "that figure joins all losses that are under 200 ms apart, while the model's is the mean of its own bursts",
        ),
        ({"model": model(2, scope="flow")}, "it counts each flow's bursts apart"),
        ({"provenance": {"runs": 4, "held_out": ["a"]}}, "it was fitted to only 3 of the 4 runs"),
        ({"model": model(2, left_out="Some are left out.")}, "that figure counts every loss"),
    ],
)
def test_a_model_s_burst_size_that_differs_from_the_measured_one_is_explained(changes, reasons):
    assert (
        summary(**{"losses": LOST, "bursts": BURSTS, "model": model(2)} | changes)
        .answer[-1]
        .endswith(f". Its burst size differs from the measured 4: {reasons}.")
    )


def test_bursts_without_times_are_explained_by_packets():
    answer = summary(losses=LOST, bursts=BURSTS | {"threshold_s": None}, model=model(2)).answer
    assert "that figure joins all losses that are close in packets, while" in answer[-1]


@pytest.mark.parametrize(
    ("count", "left_out", "text"),
    [
        (
            0,
            None,
            "There is no loss to model. To find rarer loss, measure longer: a rough model needs about 30 losses.",
        ),
        (3, None, "Too few. Measure longer."),
        (3, "All were its own.", "All were its own."),
    ],
)
def test_the_lack_of_a_model_is_explained(count, left_out, text):
    unfitted = {"description": "Too few.", "advice": ("Measure longer.", "Or faster."), "left_out": left_out}
    assert summary(losses={"count": count}, model=unfitted).answer[-1] == text
