"""Senders that react to loss, by a small model of Reno here and by the kernel's own in the live tier."""

from dataclasses import replace

import numpy as np
import pytest

from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.models.loss.file import build_model
from lossprint.models.loss.play.player import play
from lossprint.schema.process import Fixed, LossProcess, Normal, State
from tests.support.loss_models import KNOWN, chosen_model, reno_run, sampled
from tests.support.synthetic import transfers

BURSTS = {"mean_burst_size": 3, "within_mean_s": 0.04, "between_mean_s": 1.5, "between_sd_s": 0.4}
SWEPT = {
    "bursts on the link": build_model("burst_renewal", **BURSTS),
    "bursts on each flow": build_model("burst_renewal", scope="flow", **BURSTS),
    "gilbert on the link": KNOWN["gilbert"],
}


def possible(model):
    return {(case.clock, case.scope) for case in model.evidence.clock_and_scope.cases if case.possible}


@pytest.mark.parametrize("name", SWEPT)
def test_a_sweep_over_streams_and_rate_finds_the_clock_and_scope(name):
    truth = SWEPT[name]
    sweep = [(streams, cap) for streams in (1, 4) for cap in (5, 60)]
    model = chosen_model([reno_run(truth.process(), streams=n, max_window=cap, seed=n + cap) for n, cap in sweep])
    finding = model.evidence.clock_and_scope
    assert (model.family, model.clock, model.scope) == (truth.family, truth.clock, truth.scope)
    assert (finding.clock_known, finding.scope_known, finding.sweep) == (True, True, None)
    assert model.values == pytest.approx(truth.values, rel=0.3)
    assert model.evidence.ranking[0].reproduces
    assert [point.streams for point in finding.points] == [1, 1, 4, 4]


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_chain_on_each_flow_cannot_pass_for_what_the_streams_share(seed):
    truth = build_model("poisson", rate_per_s=3).process()
    sweep = enumerate([(streams, cap) for streams in (1, 4) for cap in (3, 12)])
    model = chosen_model([reno_run(truth, streams=n, max_window=cap, seed=4 * seed + run) for run, (n, cap) in sweep])
    assert possible(model) == {("time", "link")}


@pytest.mark.parametrize("name", ["bernoulli", "poisson"])
def test_the_sawtooth_of_one_stream_shows_the_clock_and_does_not_fake_one(name):
    model = chosen_model([reno_run(KNOWN[name].process(), duration_s=150)])
    assert model.family == name
    assert model.evidence.clock_and_scope.clock_known
    assert model.six_state.rate_matched.summary.losses_per_s.value == pytest.approx(model.evidence.traits.rate)


def on_a_lan(rest_s):
    """A sender of ten packets a millisecond, which loses 1% of them by chance and rests at once after each."""
    lost = np.random.default_rng(0).random(30_000) < 0.01
    time = np.cumsum(np.where(np.roll(lost, 1), rest_s, 0.0001))
    return chosen_model([replace(transfers.transfer(time, lost).trace(), rtt_s=0.0002)])


def test_a_sender_that_slows_within_the_bin_of_its_loss_does_not_fake_a_clock():
    assert on_a_lan(rest_s=0.0015).family == "bernoulli"
    assert ("packets", "link") in possible(on_a_lan(rest_s=0.004))


def test_one_stream_leaves_the_scope_open():
    model = chosen_model([reno_run(SWEPT["bursts on each flow"].process(), duration_s=60, max_window=30)])
    assert possible(model) == {("time", "link"), ("time", "flow")}
    assert "no parallel streams" in model.evidence.clock_and_scope.text
    assert "`lossprint measure --streams 1,4`" in model.evidence.clock_and_scope.sweep


def test_stream_counts_at_one_rate_a_stream_cannot_tell_packets_from_time_on_each_flow():
    model = chosen_model(
        [reno_run(KNOWN["bernoulli"].process(), streams=n, max_window=2, duration_s=100, seed=n) for n in (1, 4)]
    )
    assert possible(model) == {("time", "flow"), ("packets", "link"), ("packets", "flow")}
    assert "--rate-cap 120k,460k" in model.evidence.clock_and_scope.sweep


def test_a_steady_probe_cannot_show_the_clock():
    (run,) = sampled(KNOWN["gilbert"], 300, seed=0)
    model = chosen_model([replace(run, time=Axis(at=run.packets.at * 0.2, start=0, end=run.packets.end * 0.2))])
    assert model.family == "gilbert"
    assert not model.evidence.clock_and_scope.clock_known
    assert "the packet rate never changed" in model.evidence.clock_and_scope.text
    assert model.summary.losses_per_s.value == pytest.approx(5 * model.summary.loss_rate.value)


def test_short_outages_get_a_model_that_gives_their_throughput_at_an_unseen_stream_count():
    quiet = State(sojourn=Normal(mean=0.8, sd=0.2), next=(0, 1))
    outages = LossProcess(
        clock="time", states=(quiet, State(sojourn=Fixed(length=0.05), next=(1, 0), loss_probability=0.2))
    )
    model = chosen_model([reno_run(outages, streams=n, duration_s=120, seed=n) for n in (1, 2)])
    true, replayed = (reno_run(each, streams=4, duration_s=120).packets.end for each in (outages, model.process()))
    assert (model.family, model.clock, model.scope) == ("fade", "time", "link")
    assert "takes whatever any stream sends" in model.evidence.clock_and_scope.text
    assert replayed == pytest.approx(true, rel=0.15)


def test_poisson_strikes_that_pile_up_in_a_senders_pauses_are_not_taken_for_bursts():
    # Ten packets leave back to back in each round trip of 50 ms.
    times = (np.arange(4000)[:, None] * 0.05 + np.arange(10) * 4e-4).ravel()
    lost = play(build_model("poisson", rate_per_s=4).process(), times, seed=0)
    edges = np.arange(0, 200, 0.01)
    run = LossTrace(
        name="clumped",
        time=Axis(at=times[lost], start=0, end=200),
        packets=Axis(at=np.flatnonzero(lost).astype(float), start=0, end=len(times)),
        sent=np.column_stack([edges, np.searchsorted(times, edges)]),
        rtt_s=0.05,
    )
    assert np.mean(np.diff(run.packets.at) == 1) > 0.07
    assert chosen_model([run]).mmpp.rates == pytest.approx([4], rel=0.1)
