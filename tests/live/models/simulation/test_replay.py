import math

import pytest

from lossprint.base.errors import LossprintError
from lossprint.models.export.network import Network
from lossprint.models.loss.file import build_model
from lossprint.models.simulation.compare import overall_verdict
from lossprint.models.simulation.engine import Outcome, Trial
from lossprint.models.simulation.engines.ns2_replay import NS2
from lossprint.models.simulation.engines.ns3_replay import NS3
from lossprint.models.simulation.replay import replay
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting

NETWORK = Network(capacity_bps=10e6, rtt_s=0.05, queue_packets=40)
LOSSY, CLEAN = LossProcess.independent(0.01), LossProcess.independent(0)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(NS2, marks=pytest.mark.needs("ns")),
        pytest.param(NS3, marks=pytest.mark.needs("g++", "ns3++")),
    ],
    ids=["ns2", "ns3"],
)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def transfer(engine):
    with engine.prepare(NETWORK, [LOSSY, CLEAN]) as run:

        def transfer(process, duration_s, streams=1, congestion_control="reno", **limits):
            load = Setting(streams=streams, congestion_control=congestion_control, **limits)
            return run(Trial(process=process, load=load, duration_s=duration_s, seed=1))

        yield transfer


def test_reno_under_random_loss_follows_the_square_root_law(transfer):
    run = transfer(LOSSY, 30, streams=2, window_bytes=35 * 1448)  # too small for slow start to overflow the queue
    assert run.trace.count / run.segments == pytest.approx(0.01, rel=0.2)
    assert run.goodput_bps == pytest.approx(2 * 1448 * 8 / 0.05 * math.sqrt(1.5 / 0.01), rel=0.2)


def test_without_loss_the_link_fills_and_its_queue_drops_are_counted(transfer):
    run = transfer(CLEAN, 10)
    assert 0.85 < run.goodput_bps / (10e6 * 1448 / 1500) <= 1
    assert run.trace.count > 0


@pytest.mark.parametrize("limit", [{"rate_cap_bps": 2.3e6}, {"window_bytes": 10 * 1448}], ids=str)
def test_a_rate_cap_or_a_window_holds_the_sender_back(limit, transfer):
    assert transfer(CLEAN, 5, **limit).goodput_bps == pytest.approx(2.3e6, rel=0.15)


def test_every_congestion_control_that_is_offered_sends(engine, transfer):
    goodputs = [transfer(LOSSY, 3, congestion_control=name).goodput_bps for name in engine.congestion_controls]
    assert min(goodputs) > 0.5e6
    assert len(set(goodputs)) > len(goodputs) / 2


def test_a_congestion_control_that_the_engine_lacks_is_refused_before_any_work():
    load = Setting(streams=1, congestion_control="bbr")
    measured = [Outcome(load=load, duration_s=10, goodput_bps=1e6, segments=None, trace=None)]
    with pytest.raises(LossprintError, match=r"bbr, which ns-2 lacks.*--engine lab"):
        replay([LOSSY], measured, engine=NS2, network=NETWORK, threshold_s=0.05, margin=0.2)


@pytest.mark.needs("ns")
def test_the_true_model_passes_and_its_rate_without_bursts_fails():
    bursty = build_model("gilbert", loss_after_delivery=0.005, loss_after_loss=0.6)
    load = Setting(streams=2, congestion_control="reno", window_bytes=35 * 1448)
    with NS2.prepare(NETWORK, []) as run:
        measured = [run(Trial(process=bursty.process(), load=load, duration_s=30, seed=seed)) for seed in range(6)]
    processes = [bursty.process(), LossProcess.independent(bursty.summary.loss_rate.value)]
    (load,) = replay(processes, measured, engine=NS2, network=NETWORK, threshold_s=0.05, margin=0.2, repeats=6)
    flat = {name: figure.bernoulli for name, figure in load.figures.items()}
    assert (overall_verdict([load.figures]), overall_verdict([flat])) == ("pass", "fail")
