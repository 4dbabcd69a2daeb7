import numpy as np
import pytest

from lossprint.analysis.diagnosis.competition import view_of
from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.features.loss.background import background
from lossprint.analysis.transfer.timeline import Timeline
from tests.support.synthetic import transfers


@pytest.mark.parametrize(
    ("made", "verdict", "own"),
    [
        (transfers.random_loss, "systemic", False),
        (transfers.full_queue, "congestion", True),
        (lambda: transfers.full_queue(others=True), "congestion", False),
        (transfers.token_bucket, "policer", True),
        (lambda: transfers.dark([3, 9, 15], 0.2), "outage", False),
        (lambda: transfers.random_loss(side="receiver"), "unknown", False),
    ],
    ids=["random", "own queue", "others' queue", "policer", "outages", "at the receiver"],
)
def test_every_loss_gets_its_cause_and_is_the_test_s_own_doing_or_not(made, verdict, own):
    timeline = made()
    found = diagnose([timeline])
    assert (found.cause.verdict, set(found.causes[0]), set(found.own[0])) == (verdict, {verdict}, {own})
    assert (found.cause.counts[verdict], found.cause.shares[verdict]) == (len(timeline.transfer.losses), 1)
    assert sum(found.cause.probabilities.values()) == pytest.approx(1)
    assert found.cause.self_inflicted == (own and verdict == "congestion")
    assert (found.cause.doubt is not None) == (verdict == "unknown")


def test_without_loss_there_is_no_cause():
    cause = diagnose([transfers.random_loss(0)]).cause
    assert (cause.verdict, set(cause.counts.values()), cause.policer, cause.outages) == ("none", {0}, None, None)


@pytest.mark.parametrize(("outage_s", "verdict"), [(0.2, "mixed"), (0.4, "mixed"), (1.5, "outage")])
def test_a_cause_is_the_verdict_from_seven_tenths_of_all_runs_losses(outage_s, verdict):
    cause = diagnose([transfers.random_loss(), transfers.dark([5], outage_s)]).cause
    assert cause.counts["outage"] == outage_s * transfers.PACKETS_PER_S
    assert 90 < cause.counts["systemic"] <= 107
    assert cause.verdict == verdict


def queue_with_a_blackout(retries_s):
    """Sawteeth that overflow a queue. At the top of one the path goes dark, and takes only the timer's copies."""
    leaves = transfers.paced()
    place = np.arange(len(leaves)) % transfers.PACKETS_PER_S
    queue_s = (0.2 + 0.8 * place / transfers.PACKETS_PER_S) * transfers.BUFFER_PACKETS / transfers.PACKETS_PER_S
    time, lost, cut = 1 + leaves - queue_s, place == transfers.PACKETS_PER_S - 2, 10 * transfers.PACKETS_PER_S - 1
    time = np.concatenate([time[:cut], time[cut] + np.array(retries_s), time[cut:] + 2 * retries_s[-1]])
    lost, queue_s = (np.insert(each, cut, [value] * len(retries_s)) for each, value in ((lost, True), (queue_s, 0)))
    return Timeline(transfers.transfer(time, lost, queue_s=queue_s))


def test_timeouts_that_are_lost_again_and_again_are_an_outage_even_at_a_full_queue():
    cause = diagnose([queue_with_a_blackout([0.25, 0.75, 1.75])]).cause
    assert (cause.verdict, cause.counts["congestion"], cause.counts["outage"]) == ("congestion", 19, 4)
    assert cause.outages.mean_length_s.covers(2.5)


def test_a_queues_lone_drops_are_no_part_of_an_outage_that_lost_more():
    found = diagnose([transfers.full_queue(), transfers.dark([5, 12], 1.5)])
    assert found.cause.verdict == "outage"
    assert ("outage" in found.causes[0], set(found.causes[1])) == (False, {"outage"})


def test_outages_are_counted_and_timed_over_all_runs():
    outages = diagnose([transfers.dark([3, 9], 0.1), transfers.dark([5], 0.4)]).cause.outages
    assert (outages.count, outages.mean_length_s.value, outages.longest_s) == pytest.approx((3, 0.2, 0.398))


def test_a_link_that_the_transfer_fills_is_measured():
    link = diagnose([transfers.full_queue()]).bottleneck
    assert link.capacity_bps.value == pytest.approx(transfers.LINK_BPS, rel=0.005)
    assert (link.base_rtt_s.value, link.queue_packets.value) == (transfers.BASE_RTT_S, transfers.BUFFER_PACKETS)
    assert (link.mss_bytes, link.packet_bytes) == (1448, 1500)
    assert (link.capacity_is_lower_bound, link.queue_is_lower_bound) == (False, False)


@pytest.mark.parametrize("made", [transfers.random_loss, lambda: transfers.full_queue(others=True)])
def test_a_link_that_it_never_has_to_itself_is_only_bounded(made):
    link = diagnose([made()]).bottleneck
    assert (link.capacity_is_lower_bound, link.queue_is_lower_bound) == (True, True)
    assert 0.5 < link.capacity_bps.value / transfers.LINK_BPS < 1.001


@pytest.mark.parametrize(("delay_s", "is_bound"), [(0.0035, True), (0.02, False)])
def test_jitter_under_a_fixed_window_is_no_full_link(delay_s, is_bound):
    time = transfers.paced()
    steady = transfers.transfer(time, np.zeros(len(time), dtype=bool), queue_s=delay_s)
    assert diagnose([Timeline(steady)]).bottleneck.capacity_is_lower_bound == is_bound


def test_random_loss_beneath_a_full_queue_is_counted_at_the_top_too():
    timeline = transfers.full_queue(chance=0.0017)
    view = view_of([timeline], [np.zeros(len(timeline.transfer.losses), dtype=bool)])
    assert background(view).sum() == pytest.approx(len(timeline.transfer.losses) - 20, abs=3)


def test_a_queue_alone_has_no_loss_beneath_it():
    timeline = transfers.full_queue()
    assert not background(view_of([timeline], [np.zeros(len(timeline.transfer.losses), dtype=bool)])).any()


def test_one_early_burst_among_several_runs_does_not_size_the_buffer():
    time = transfers.paced()
    lost = (np.random.default_rng(2).random(len(time)) < 0.01) & (time > 2) | ((time > 0.5) & (time < 0.52))
    early = Timeline(transfers.transfer(time, lost, queue_s=0.05 * ((time > 0.4) & (time < 0.6))))
    found = diagnose([early, *(transfers.random_loss(seed=seed) for seed in range(3))])
    assert (found.cause.verdict, found.cause.slow_start_losses) == ("systemic", 10)
    assert "never overflowed" in found.bottleneck.queue_packets.reason


def test_the_burst_that_ends_a_slow_start_is_no_overflow_if_the_path_loses_such_bursts_anyway():
    time = transfers.paced()
    starts = np.append(0.5, np.random.default_rng(0).uniform(2, time[-1], 30))
    lost = ((time > starts[:, None]) & (time < starts[:, None] + 0.01)).any(axis=0)
    cause = diagnose([Timeline(transfers.transfer(time, lost, queue_s=0.05 * ((time > 0.4) & (time < 0.6))))]).cause
    assert (cause.verdict, cause.slow_start_losses, cause.counts["congestion"]) == ("systemic", 0, 0)
