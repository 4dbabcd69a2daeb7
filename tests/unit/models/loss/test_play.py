import numpy as np
import pytest

from lossprint.base.errors import LossprintError
from lossprint.models.loss.file import build_model
from lossprint.models.loss.play.player import play, sample_losses
from lossprint.models.loss.play.shares import loss_rate, time_shares
from lossprint.schema.process import Exponential, LossProcess, State
from tests.support.loss_models import KNOWN, play_flows

FADES = LossProcess(
    clock="time",
    states=(
        State(sojourn=Exponential(mean=0.9), next=(0, 1)),
        State(sojourn=Exponential(mean=0.1), next=(1, 0), loss_probability=0.5),
    ),
)


@pytest.mark.parametrize("name", KNOWN)
def test_a_model_plays_the_rate_and_bursts_that_its_summary_states(name):
    model = KNOWN[name]
    family, values = model.definition(), list(model.values.values())
    figures = family.summary(values)
    length = round(40_000 / figures.rate)
    gaps = np.diff(sample_losses(model.process(), length, seed=1))
    between = gaps[gaps > figures.threshold]
    assert len(gaps) / length == pytest.approx(figures.rate, rel=0.03)
    assert len(gaps) / len(between) == pytest.approx(figures.mean_burst_size, rel=0.03)
    assert between.mean() == pytest.approx(figures.between_bursts, rel=0.03)
    assert loss_rate(model.process(), packet_rate_per_s=1000) == pytest.approx(
        figures.rate / (1000 if model.clock == "time" else 1), rel=1e-4
    )


def test_short_runs_are_as_lossy_as_long_ones():
    process, rng = KNOWN["periodic"].process(), np.random.default_rng(0)
    counts = [len(sample_losses(process, 0.5, seed=rng)) for _ in range(1500)]
    assert np.mean(counts) == pytest.approx(0.25, abs=0.03)


def test_strikes_lapse_while_the_sender_is_silent():
    times = np.concatenate([np.arange(100) / 1000, 60 + np.arange(100) / 1000])
    lost = play(build_model("periodic", period_s=1, jitter_s=0).process(), times)
    assert lost[100:].sum() <= 1


def test_close_strikes_take_consecutive_packets():
    process = build_model("burst_renewal", mean_burst_size=5, within_mean_s=1e-6, between_mean_s=1, between_sd_s=0)
    lost = play(process.process(), np.arange(1_000_000) / 1000)
    assert lost.sum() == pytest.approx(5000, rel=0.1)


@pytest.mark.parametrize(("scope", "losses"), [("link", 100), ("flow", 400)])
def test_scope_flow_gives_each_flow_its_own_machine(scope, losses):
    process = build_model("periodic", scope=scope, period_s=1, jitter_s=0).process()
    packets = np.arange(100_000)
    assert play_flows(process, packets / 1000, flows=packets % 4).sum() == pytest.approx(losses, abs=4)


def test_a_chance_of_loss_on_the_time_clock_follows_the_traffic():
    assert time_shares(FADES) == pytest.approx([0.9, 0.1])
    assert loss_rate(FADES) == pytest.approx(0.05)
    assert play(FADES, np.arange(1_000_000) / 100).mean() == pytest.approx(0.05, rel=0.05)


def test_the_loss_rate_of_strikes_needs_a_packet_rate():
    with pytest.raises(LossprintError, match="needs a packet rate"):
        loss_rate(KNOWN["poisson"].process())
