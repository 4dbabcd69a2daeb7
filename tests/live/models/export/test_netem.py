"""netem draws its own random numbers, so each tolerance is about five times the spread between its runs."""

import pytest

import lossprint
from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.variation.capacity import capacity_over_time
from lossprint.analysis.variation.delay import delay_of_transfers
from lossprint.collectors.lab.path import SENDER, CrossTraffic
from lossprint.collectors.lab.virtual_time.run import playing, run_script
from lossprint.models.export.network import network_of
from lossprint.models.loss.file import build_model
from lossprint.models.simulation.compare import compare
from lossprint.models.simulation.trial import Trial
from lossprint.schema.model import PathFacts
from lossprint.schema.settings import Setting
from lossprint.workflows.path.inputs import load_transfers
from tests.support import steady
from tests.support.live import netem, virtual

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


def replay(model, duration_s, control="reno"):
    setting = Setting(streams=1, congestion_control=control)
    return Trial.replay("virtual", network_of(model.path), model.process(), setting, duration_s=duration_s, seed=1)


def test_an_outage_lasts_for_its_time_however_tcp_backs_off(tmp_path):
    path = PathFacts(capacity_bps=4e6, base_rtt_s=0.04, queue_packets=30, packet_rate_per_s=100)
    lengths = {"between_s": 4, "between_spread": 0.05, "fade_s": 0.5, "fade_spread": 0.05}
    model = build_model("fade", path=path, **lengths, loss_in_fade=1, loss_between=0)
    lossprint.export(model, to="netem", out=tmp_path)
    trial = replay(model, 60)
    through_link = netem.through_link(trial).whole.goodput_bps()
    assert netem.through_netem(trial, tmp_path).whole.goodput_bps() == pytest.approx(through_link, rel=0.08)


def test_the_player_ends_when_its_qdisc_is_deleted_or_replaced(tmp_path):
    lossprint.export(steady.MODELS["outage, by time"], to="netem", out=tmp_path / "timed")
    lossprint.export(steady.MODELS["bernoulli"], to="netem", out=tmp_path / "plain")
    script = f"""
        ip link add near type veth peer far
        running() {{ sleep 2.1; grep -sl 'player[.]py' /proc/[0-9]*/cmdline | wc -l; }}
        sh {tmp_path}/timed/netem.sh near far; running
        tc qdisc del dev near root; running
        sh {tmp_path}/timed/netem.sh near far; sh {tmp_path}/plain/netem.sh near far; running
        tc qdisc show dev near
    """
    *running, qdisc = run_script(script, limit_s=300).splitlines()
    assert running == ["1", "0", "0"]
    assert "loss 3%" in qdisc


def measured_through(model, folder, duration_s):
    lossprint.export(model, to="netem", out=folder, duration_s=duration_s)
    with netem.playing_through_netem(replay(model, duration_s), folder, captured=(SENDER,)) as played:
        return lossprint.analyze(played.capture(SENDER)).model.path


def test_a_capacity_that_is_played_is_measured_again(tmp_path):
    path = measured_through(steady.varying(capacity_over_time=steady.CAPACITY, queue_packets=40), tmp_path, 40)
    assert path.capacity_over_time.rate_bps.values[1:-1] == pytest.approx([2e6, 3e6, 4e6, 5e6, 6e6], rel=0.15)
    assert 1 < path.capacity_over_time.persistence_s.value < 9
    assert path.delay is None


@pytest.mark.parametrize(("control", "others"), [("cubic", "reno"), ("cubic", "bbr"), ("bbr", "cubic")])
def test_a_changing_share_of_a_steady_link_is_neither_capacity_nor_delay(control, others):
    path = {"rate_bps": 6e6, "queue_packets": 80, "cross_traffic": CrossTraffic(tcp_flows=1, congestion_control=others)}
    stream = virtual.stream(congestion_control=control)
    with playing(virtual.on_path(stream, duration_s=30, more={"captured": (SENDER,)}, **path)) as played:
        timelines = [Timeline(transfer) for transfer in load_transfers(played.capture(SENDER))]
    assert capacity_over_time(timelines) is None
    assert delay_of_transfers(timelines, diagnose(timelines).bottleneck) is None


def test_a_delay_that_is_played_is_measured_again(tmp_path):
    # Longer bursts can stall TCP in timeouts for most of a run, which leaves too few round trips to judge.
    model = build_model("gilbert", path=steady.MODELS["gilbert"].path, loss_after_delivery=0.012, loss_after_loss=0.25)
    path = measured_through(steady.varying(model, delay=steady.DELAY), tmp_path, 80)
    assert path.delay.rtt_s.values[1:-2] == pytest.approx(steady.DELAY.rtt_s.values[1:-2], rel=0.15)
    assert path.capacity_over_time is None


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
