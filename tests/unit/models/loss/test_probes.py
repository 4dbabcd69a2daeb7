"""Choosing a model for a probe, by what users will see of it."""

import numpy as np
import pytest

from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.errors import LossprintError
from lossprint.models.loss.play.series import Series
from lossprint.models.loss.select.imitation import Judge
from tests.support import links
from tests.support.loss_models import SPELLS, chosen_model, probed

pytestmark = pytest.mark.filterwarnings("error")


def made(link, **options):
    return link(np.random.default_rng(1), **options)


def test_the_figures_are_those_counted_by_hand():
    lost = np.zeros(96, dtype=bool)
    lost[[3, 20, 21, 22, 23, 50, 52, 95]] = True
    windows = np.array([1, 0, 4, 0, 0, 2, 0, 0, 0])
    assert Judge(Series([links.probes(lost)]), 0).measured == pytest.approx(
        {
            "loss_rate": 8 / 96,
            "mean_run": 8 / 5,
            "lone_share": 4 / 5,
            "longest_run": 4,
            "dispersion_10": windows.var(ddof=1) / windows.mean(),
            "loss_after_fec": 2 / 80,  # Of the four in the second block, two are its repair packets.
        }
    )


@pytest.mark.parametrize(
    ("link", "family", "clock"), [(links.independent, "bernoulli", "packets"), (links.gilbert, "gilbert", "time")]
)
def test_a_simple_link_gets_a_simple_model_and_no_claim_about_the_clock(link, family, clock):
    lost = made(link)
    jittered = np.arange(len(lost)) * 0.1 + np.random.default_rng(0).uniform(0, 0.04, len(lost))
    model = chosen_model([LossTrace.of_probes("ping", lost, jittered)])
    assert (model.family, model.clock) == (family, clock)
    assert not model.evidence.clock_and_scope.clock_known
    assert all(figure.agrees for figure in model.evidence.imitation)
    assert model.evidence.burst_threshold > 0.1


@pytest.mark.parametrize("link", [links.pareto_outages, links.step, links.satellite])
def test_a_link_that_no_family_describes_is_imitated_and_keeps_its_loss_rate(link):
    lost = made(link)
    model = chosen_model([links.probes(lost)])
    assert model.evidence.ranking[0].reproduces
    assert all(figure.held_out is not None for figure in model.evidence.imitation)
    assert model.sample(200 * len(lost)).mean() == pytest.approx(lost.mean(), rel=0.15)
    assert len(model.parameters) <= 30
    ranked = {row.family: row for row in model.evidence.ranking}
    assert ranked["bernoulli"].misses
    assert ranked["mmpp"].held_out_per_loss < 0
    assert model.mmpp.model().process()


@pytest.mark.parametrize("chance", [0.6, 0.95])
def test_heavy_independent_loss_is_given_no_outages(chance):
    assert chosen_model([links.probes(made(links.independent, packets=3000, chance=chance))]).family == "bernoulli"


def test_a_cycle_is_not_fitted_where_there_is_none():
    model = chosen_model([links.probes(made(links.gilbert, packets=5000))], family="cycle")
    assert (model.family, model.advice[0]) == (None, "The cycle family cannot be fitted: the losses show no cycle.")


def test_a_model_that_fails_names_the_figures():
    model = chosen_model([links.probes(made(links.gilbert))], family="bernoulli")
    (warning,) = (line for line in model.advice if "does not reproduce" in line)
    assert "its mean run of losses is 1.01 for a measured 2.91" in warning
    assert model.evidence.ranking[0].reproduces is False


def test_the_clock_can_be_given_and_a_series_without_times_gets_spells_by_packet():
    lost = SPELLS["outage"].sample(20_000, rate_per_s=10)
    told = chosen_model([links.probes(lost)], clock="packets")
    untimed = chosen_model([LossTrace.of_probes("series", lost, None)])
    assert (told.family, told.clock) == (untimed.family, untimed.clock) == ("outage", "packets")
    assert told.values["outage_1_packets"] == pytest.approx(6, rel=0.15)
    with pytest.raises(LossprintError, match="has no times"):
        chosen_model([LossTrace.of_probes("series", lost, None)], clock="time")


def test_a_named_family_keeps_its_usual_clock_unless_told():
    traces = [links.probes(made(links.gilbert, packets=5000))]
    by_packets, by_time = (chosen_model(traces, family="gilbert", clock=clock) for clock in (None, "time"))
    assert (by_packets.clock, by_time.clock) == ("packets", "time")
    assert by_time.values == pytest.approx({**by_packets.values, "step_s": 0.1}, rel=0.01)


@pytest.mark.parametrize("clock", ["time", "packets"])
def test_probes_at_two_intervals_show_the_clock(clock):
    truth = SPELLS["gilbert by time"]
    runs = [
        links.probes(truth.sample(6000, rate_per_s=rate if clock == "time" else 10, seed=rate), 1 / rate)
        for rate in (5, 40)
    ]
    model = chosen_model(runs)
    assert (model.clock, model.evidence.clock_and_scope.clock_known) == (clock, True)


def test_a_prober_that_waits_out_each_loss_still_gives_the_outages_their_length():
    down, now, times, lost = np.repeat(SPELLS["outage"].sample(12_000, rate_per_s=10), 20), 0, [], []
    while now < len(down):  # In tenths of a second, with outages of 12 s.
        times.append(now / 10)
        lost.append(down[now])
        now += 30 if down[now] else 10
    model = chosen_model([LossTrace.of_probes("ping", np.array(lost), np.array(times))])
    assert model.summary.loss_rate.value == pytest.approx(down.mean(), rel=0.2)
    assert model.summary.loss_rate.value > 2 * np.mean(lost)
    assert any("waited 3 s after each loss" in line for line in model.advice)


@pytest.mark.parametrize("clock", [None, "packets"])
def test_a_replay_is_the_trace_again_and_again(clock):
    lost = made(links.satellite)
    lost[[0, -1]] = True
    model = chosen_model([links.probes(lost)], family="replay", clock=clock)
    assert model.clock == (clock or "time")
    assert np.array_equal(model.sample(2 * len(lost), seed=9), np.tile(lost, 2))
    assert model.summary.loss_rate.value == pytest.approx(lost.mean(), rel=0.01)


def test_a_replay_is_never_chosen():
    model = chosen_model(probed(SPELLS["outage"], 5000, seed=0))
    assert "replay" not in [row.family for row in model.evidence.ranking]
