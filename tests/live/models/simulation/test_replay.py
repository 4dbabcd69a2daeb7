import math
import threading

import pytest

from lossprint.base.errors import LossprintError
from lossprint.models.export.network import Network
from lossprint.models.loss.file import build_model
from lossprint.models.simulation.compare import overall_verdict
from lossprint.models.simulation.engines import ENGINES, lab, ns2, ns3
from lossprint.models.simulation.outcome import WHOLE_PATH, Outcome
from lossprint.models.simulation.replay import MeasuredRun, replay
from lossprint.models.simulation.trial import Trial
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting

NETWORK = Network(capacity_bps=10e6, rtt_s=0.05, queue_packets=40)
LOSSY, CLEAN = LossProcess.independent(0.01), LossProcess.independent(0)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("virtual", marks=pytest.mark.virtual),
        pytest.param("ns2", marks=pytest.mark.needs("ns")),
        pytest.param("ns3", marks=pytest.mark.needs("g++", "ns3++")),
    ],
)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def transfer(engine):
    def trial(process, duration_s=1, streams=1, congestion_control="reno", **limits):
        setting = Setting(streams=streams, congestion_control=congestion_control, **limits)
        return Trial.replay(engine, NETWORK, process, setting, duration_s=duration_s, seed=1)

    with ENGINES[engine].prepare([trial(LOSSY), trial(CLEAN)], threading.Event()) as run:
        yield lambda *arguments, **options: run(trial(*arguments, **options)).whole


def test_reno_under_random_loss_follows_the_square_root_law(transfer):
    run = transfer(LOSSY, 30, streams=2, window_bytes=35 * 1448)  # too small for slow start to overflow the queue
    assert run.drop_rate(WHOLE_PATH) == pytest.approx(0.01, rel=0.2)
    assert run.goodput_bps() == pytest.approx(2 * 1448 * 8 / 0.05 * math.sqrt(1.5 / 0.01), rel=0.2)


def test_without_loss_the_link_fills_and_its_queue_drops_are_counted(transfer):
    run = transfer(CLEAN, 10)
    assert 0.85 < run.goodput_bps() / (10e6 * 1448 / 1500) <= 1
    assert run.losses


@pytest.mark.parametrize("limit", [{"rate_cap_bps": 2.3e6}, {"window_bytes": 10 * 1448}], ids=str)
def test_a_rate_cap_or_a_window_holds_the_sender_back(limit, transfer):
    assert transfer(CLEAN, 5, **limit).goodput_bps() == pytest.approx(2.3e6, rel=0.15)


def test_every_congestion_control_that_is_offered_sends(engine, transfer):
    offered = {"ns2": ns2.CONGESTION_CONTROLS, "ns3": ns3.CONGESTION_CONTROLS}.get(engine, ("bbr", "multtcp:2"))
    goodputs = [transfer(LOSSY, 3, congestion_control=name).goodput_bps() for name in offered]
    assert min(goodputs) > 0.5e6
    assert len(set(goodputs)) > len(goodputs) / 2


def test_a_congestion_control_that_the_engine_lacks_is_refused_before_any_work():
    measured = [MeasuredRun(Setting(congestion_control="bbr"), Outcome.of_transfer(10, 1e6))]
    with pytest.raises(LossprintError, match=r"bbr, which ns-2 lacks.*--engine virtual"):
        replay([LOSSY], measured, engine="ns2", network=NETWORK, threshold_s=0.05, margin=0.2)


@pytest.mark.needs("ns")
def test_the_true_model_passes_and_its_rate_without_bursts_fails():
    bursty = build_model("gilbert", loss_after_delivery=0.005, loss_after_loss=0.6)
    setting = Setting(streams=2, congestion_control="reno", window_bytes=35 * 1448)
    trials = [Trial.replay("ns2", NETWORK, bursty.process(), setting, duration_s=30, seed=seed) for seed in range(6)]
    measured = [MeasuredRun(setting, ns2.run(trial)) for trial in trials]
    processes = [bursty.process(), LossProcess.independent(bursty.summary.loss_rate.value)]
    (row,) = replay(processes, measured, engine="ns2", network=NETWORK, threshold_s=0.05, margin=0.2, repeats=6)
    flat = {name: figure.bernoulli for name, figure in row.figures.items()}
    assert (overall_verdict([row.figures]), overall_verdict([flat])) == ("pass", "fail")


def test_packets_too_large_for_the_lab_are_refused_there_alone(monkeypatch):
    jumbo = Network(capacity_bps=10e6, rtt_s=0.05, mss_bytes=16_000)
    trial = Trial.replay("lab", jumbo, LOSSY, Setting(congestion_control="reno"), duration_s=1, seed=1)
    assert trial.bottleneck == jumbo
    ENGINES["ns3"].check([trial])
    monkeypatch.setattr(lab, "why_no_lab", lambda: None)
    with pytest.raises(LossprintError, match=r"mtu 16052.*--engine ns2"):
        ENGINES["lab"].check([trial])
