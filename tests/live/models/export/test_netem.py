"""netem draws its own random numbers, so each tolerance is about five times the spread between its runs."""

import pytest

import lossprint
from lossprint.models.export.network import network_of
from lossprint.models.loss.file import build_model
from lossprint.models.simulation.compare import compare
from lossprint.models.simulation.trial import Trial
from lossprint.schema.model import PathFacts
from lossprint.schema.settings import Setting
from tests.support import netem

pytestmark = [pytest.mark.virtual, pytest.mark.needs("tc", "ethtool")]

PATH = PathFacts(capacity_bps=20e6, base_rtt_s=0.05, queue_packets=100, packet_rate_per_s=800)
MODELS = {
    "bernoulli": {"loss_probability": 0.04},
    "gilbert": {"loss_after_delivery": 0.025, "loss_after_loss": 0.4},
    "gilbert_elliott": {"good_to_bad": 0.02, "bad_to_good": 0.3, "loss_when_bad": 0.6, "loss_when_good": 0.003},
    "burst_renewal": {"mean_burst_size": 2, "within_mean_s": 0.002, "between_mean_s": 0.06, "between_sd_s": 0.015},
}


def errors(model, folder, *, streams, duration_s):
    """Of TCP through the script, against TCP over a link that plays the model or its stated substitute."""
    exact = lossprint.export(model, to="netem", out=folder).exact
    loss = model.process() if exact else netem.stated_process(folder)
    setting = Setting(streams=streams, congestion_control="reno")
    trial = Trial.replay("virtual", network_of(model.path), loss, setting, duration_s=duration_s, seed=1)
    figures = compare([netem.through_link(trial)], [netem.through_netem(trial, folder)], threshold_s=0.003, margin=0.1)
    return {name: abs(figure.error.value) for name, figure in figures.items()}


@pytest.mark.parametrize("family", MODELS)
def test_tcp_through_the_script_meets_the_models_loss(family, tmp_path):
    error = errors(build_model(family, path=PATH, **MODELS[family]), tmp_path, streams=8, duration_s=100)
    assert error["goodput_bps"] < 0.15
    assert error["loss_rate"] < 0.2
    assert error["mean_burst_size"] < 0.1


def test_the_script_gives_the_paths_rate_and_queue(tmp_path):
    path = PathFacts(capacity_bps=4e6, base_rtt_s=0.06, queue_packets=20)
    error = errors(build_model("bernoulli", path=path, loss_probability=1e-9), tmp_path, streams=1, duration_s=100)
    assert error["goodput_bps"] < 0.005
    assert error["loss_rate"] < 0.15


@pytest.mark.needs("iperf3")
def test_the_example_builds_its_network_and_fills_the_path(tmp_path):
    path = PathFacts(capacity_bps=8e6, base_rtt_s=0.001, queue_packets=100)
    export = lossprint.export(build_model("bernoulli", path=path, loss_probability=1e-9), to="netem", out=tmp_path)
    assert netem.example_goodput_bps(export, 2) == pytest.approx(8e6 * 1448 / 1500, rel=0.15)
