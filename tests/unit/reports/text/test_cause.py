import pytest

from lossprint.base.estimate import Estimate
from lossprint.reports.text.diagnosis.cause import evidence, left_out, verdict, why_unknown
from lossprint.schema.summary.path import Outages, Policer, QueueEvidence
from tests.support.synthetic.summaries import cause, link

POLICED = cause(
    "policer", policer=Policer(rate_bps=Estimate(2e6, 1.98e6, 2.02e6), bucket_bytes=Estimate(3e4), agreeing_share=0.9)
)
DARK = cause("outage", outages=Outages(count=3, mean_length_s=Estimate(0.25, 0.2, 0.3), longest_s=0.4))
OWN = cause("congestion", self_inflicted=True)


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (cause("systemic", counts={"systemic": 95}), "The cause is random loss, which ignores the load."),
        (
            cause("systemic", counts={"systemic": 80, "outage": 20}),
            "The main cause is random loss, which ignores the load.",
        ),
        (
            cause("systemic", counts={"systemic": 30, "congestion": 300}, slow_start_losses=300),
            "The cause is random loss, which ignores the load, "
            "apart from 300 lost when slow start overflowed the queue.",
        ),
        (
            OWN,
            "The cause is congestion of the transfer's own making: it fills the bottleneck's queue until that drops.",
        ),
        (cause("congestion"), "The cause is congestion, at a queue that other traffic helps to fill."),
        (POLICED, "The cause is a policer that passes 2 Mb/s (1.98 to 2.02 Mb/s) and drops the rest."),
        (DARK, "The cause is 3 outages of 200 ms to 300 ms on average."),
        (
            cause("mixed", shares={"systemic": 0.36, "congestion": 0.6, "outage": 0.04}),
            "The causes are mixed: 60% congestion, 36% random loss.",
        ),
        (cause("unknown", verdict_reason="no delay shows"), "The cause is unknown: no delay shows."),
        (cause("none"), ""),
    ],
    ids=lambda value: getattr(value, "verdict", ""),
)
def test_each_verdict(found, text):
    assert verdict(found, link()) == text


def test_bursts_are_not_called_random():
    assert verdict(cause("systemic", bursty=True), link()) == "The cause is bursty loss, not from a queue."


def test_a_close_contest_names_both_causes_and_the_measurement_that_settles_it():
    chances = {"systemic": 0.4, "congestion": 0.05, "policer": 0.55, "outage": 0}
    assert why_unknown(cause("unknown", doubt="close", probabilities=chances)) == (
        "it may be a policer or random loss; to tell, measure at half the rate, where a policer loses nothing"
    )


def test_own_congestion_on_a_link_that_never_stayed_full_is_put_down_to_surges():
    assert verdict(OWN, link(is_bound=True)).endswith("making: it overflows the bottleneck's queue in brief surges.")


def test_the_evidence_of_a_policer_and_of_outages():
    assert [*evidence(POLICED), *evidence(DARK)] == [
        "A token bucket of 30 kB that fills at 2 Mb/s would have been empty at 90% of the losses.",
        "Every packet was lost during 3 stretches of time, the longest of at least 400 ms.",
    ]


def test_the_evidence_of_a_queue():
    met = QueueEvidence(0.02, 1500, 0.06, False, 40, 0.015, 0.55)
    assert list(evidence(cause("congestion", self_inflicted=True, queue=met))) == [
        "Loss comes with the queue: 1,500 losses met a median queueing delay of 60 ms, and all packets one of 20 ms.",
        "This transfer's own packets account for the queue at those losses, so it filled the queue itself.",
        "40 losses took no notice of the queue, at a median queueing delay of 15 ms; "
        "55% of all packets got through a longer one.",
    ]
    main, lesser = evidence(cause("systemic", queue=met._replace(at_queue=17, others=150)))
    assert main.startswith("150 losses took no notice")
    assert lesser.startswith("Some loss comes with the queue: 17 losses")
    managed, shared = evidence(cause("congestion", queue=met._replace(managed=True, others=0)))
    assert managed.startswith("Loss comes evenly from a standing queue, as under active queue management: 1,500 ")
    assert shared.endswith("held more than this transfer had put into it, so others were using the link.")
    [unqueued] = evidence(cause("systemic", queue=met._replace(at_queue=0)))
    assert unqueued.startswith("40 losses took no notice")


def test_what_the_model_leaves_out():
    assert left_out(cause("mixed", counts={"congestion": 1200, "systemic": 800}), 1200) == (
        "The model leaves out the 1,200 of 2,000 losses that the test caused itself, by filling the queue."
    )
    assert left_out(cause("policer", counts={"policer": 50}), 50) == (
        "No loss model is fitted: the test caused every loss itself, by overrunning the policer, and a simulator's own "
        "link will do the same. To model those losses anyway, use --include-congestion."
    )
