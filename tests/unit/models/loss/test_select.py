import numpy as np
import pytest

from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.errors import LossprintError
from lossprint.models.loss.families import FAMILIES
from tests.support.loss_models import KNOWN, chosen_model, sampled, sampled_runs, trace

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def papers_trace():
    return sampled(KNOWN["burst_renewal"], 9263, seed=0)


@pytest.fixture(scope="module")
def papers_model(papers_trace):
    return chosen_model(papers_trace, threshold_s=1)


@pytest.mark.parametrize("name", KNOWN)
def test_the_generating_family_is_chosen(name):
    model = chosen_model(sampled(KNOWN[name], 500, seed=1, runs=2))
    assert (model.family, model.clock) == (KNOWN[name].family, KNOWN[name].clock)
    assert model.evidence.ranking[0].reproduces
    assert sorted(row.family for row in model.evidence.ranking) == sorted(set(FAMILIES) - {"replay"})
    assert model.mmpp.model().process()


def test_the_published_six_states_miss_the_loss_rate_and_the_matched_ones_keep_it(papers_trace, papers_model):
    measured = papers_trace[0].count / papers_trace[0].time.end
    published, matched = papers_model.six_state.as_published, papers_model.six_state.rate_matched
    assert published.values["loss_state_s"] == pytest.approx(0.315, rel=0.08)
    assert published.summary.losses_per_s.value == pytest.approx(1.78 * measured, rel=0.06)
    assert matched.summary.losses_per_s.value == pytest.approx(measured, rel=1e-3)
    assert matched.summary.mean_burst_size.value == pytest.approx(4, rel=0.05)
    assert len(matched.process().states) == 6


def test_the_mmpp_is_given_although_it_loses(papers_model):
    ranked = {row.family: row for row in papers_model.evidence.ranking}
    assert papers_model.family == "burst_renewal"
    assert ranked["mmpp"].verdict == "worse"
    assert ranked["mmpp"].traits.dispersion > 1.3 * papers_model.evidence.traits.dispersion
    assert np.sum(papers_model.mmpp.generator, axis=1) == pytest.approx(0, abs=1e-9)
    assert max(papers_model.mmpp.rates) == pytest.approx(15.3, rel=0.1)
    assert papers_model.mmpp.model().summary.losses_per_s.value == pytest.approx(0.199, rel=0.05)


def test_the_same_input_and_seed_give_the_same_model():
    runs = sampled(KNOWN["gilbert_elliott"], 200, seed=0)
    assert chosen_model(runs, seed=3).model_dump_json() == chosen_model(runs, seed=3).model_dump_json()


def test_a_family_and_its_states_can_be_asked_for():
    model = chosen_model(sampled(KNOWN["burst_renewal"], 200, seed=0), family="k_state", states=9)
    assert len(model.process().states) == 9
    assert len(model.six_state.rate_matched.process().states) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gauss"}, "no loss family 'gauss'"),
        ({"family": "gilbert"}, "which this data lacks"),
        ({"family": "poisson", "states": 3}, r"mmpp \(2 to 6\)"),
    ],
)
def test_a_request_that_cannot_be_met_names_the_choices(options, message):
    with pytest.raises(LossprintError, match=message):
        chosen_model(sampled(KNOWN["poisson"], 50, seed=0), **options)


@pytest.mark.parametrize(("length_s", "too_short"), [(30, False), (10, True)])
def test_runs_shorter_than_the_gaps_are_called_too_short(length_s, too_short):
    model = chosen_model(sampled_runs(KNOWN["burst_renewal"], runs=400, length=length_s, seed=0))
    assert ("Measure longer, with runs of at least" in " ".join(model.advice)) == too_short


@pytest.mark.parametrize(
    ("at", "advice"),
    [
        ([], "at least 10 min more"),
        ([7], "about 29 min more"),
        ([3, 11, 20, 41, 55], "about 300 s more"),
        ([7] * 40, "about 29 min more"),
        (7 + np.arange(40) / 1000, "about 29 min more"),
        (7 + np.arange(12) / 1000, "about 29 min more"),
    ],
    ids=["none", "one", "five", "all tied", "one burst", "one small burst"],
)
def test_too_little_data_gives_a_rate_and_advice_but_no_parameter(at, advice):
    model = chosen_model([trace(at, 60)])
    assert (model.family, model.parameters, model.mmpp, model.six_state) == (None, {}, None, None)
    assert model.summary.losses_per_s.value == len(at) / 60
    assert model.summary.losses_per_s.high > max(len(at), 1) * 1.9 / 60
    assert advice in model.advice[0]
    with pytest.raises(LossprintError, match="too little data"):
        model.process()


@pytest.mark.parametrize("at", [[], [5.0], [5.0] * 30], ids=["none", "one", "all tied"])
def test_a_bare_list_of_losses_that_spans_no_time_gives_no_rate(at):
    axis = Axis(at=np.array(at), start=5, end=5, edges_known=False)
    model = chosen_model([LossTrace(name="table", time=axis)])
    assert model.family is None
    assert model.summary.losses_per_s.value is None
    assert "Measure longer" in model.advice[0]


def test_no_runs_at_all_give_no_model():
    assert chosen_model([]).family is None


def test_times_rounded_to_seconds_do_not_make_bursts_of_ties():
    (run,) = sampled(KNOWN["poisson"], 500, seed=0)
    model = chosen_model([trace(np.floor(run.time.at), run.time.end)])
    assert model.family == "poisson"
    assert "ticks only every 1 s" in model.advice[0]


@pytest.mark.parametrize("clock", ["time", "packets"])
def test_constant_gaps_are_periodic(clock):
    model = chosen_model([trace(np.arange(60) * 10 + 3, 600, clock=clock)])
    assert (model.family, list(model.values.values())) == ("periodic", pytest.approx([10, 0], abs=1e-3))
    assert model.advice == ()
    assert (model.mmpp.generator, model.mmpp_reason) == (((0,),), "the data supports only one state")
    assert model.six_state is None


def test_a_path_that_loses_every_packet_is_not_given_a_pattern():
    model = chosen_model([trace(np.arange(100), 100, clock="packets")])
    assert (model.family, model.summary.loss_rate.value) == (None, 1)


def test_a_run_on_another_clock_is_left_out_and_named():
    model = chosen_model([*sampled(KNOWN["poisson"], 100, seed=0), trace([1, 5], 50, clock="packets", name="series")])
    assert model.family == "poisson"
    assert model.provenance.left_out[0].startswith("series:")


def test_a_recipe_that_would_lose_millions_is_not_played():
    # Mostly back-to-back losses make the paper's median gap tiny, and a few slower ones make its loss state long.
    burst = [0, 1e-6, 2e-6, 3e-6, 0.5]
    starts = np.cumsum(np.random.default_rng(0).normal(20, 3, 40))
    model = chosen_model([trace((starts[:, None] + burst).ravel(), starts[-1] + 5)], threshold_s=1)
    (published,) = (row for row in model.evidence.ranking if row.family == "k_state_published")
    assert published.traits.rate > 10_000 * model.evidence.traits.rate
    assert (published.traits.mean_burst_size, published.reproduces) == (None, False)
