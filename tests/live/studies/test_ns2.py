"""What stock ns-2 has to be talked into: the queues and congestion controls that the lab has built in."""

import numpy as np
import pytest

from lossprint import formulas
from lossprint.collectors.lab.parts import Queue
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.simulation.engines import ns2
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.schema.process import LossProcess
from lossprint.studies.papers.parallel_sockets.experiment import BOTTLENECK, Cell
from lossprint.workflows.study import choose_study

pytestmark = pytest.mark.needs("ns")


def through_one_link(flows, measured_s, **link):
    """Runs flows from the hosts on one router to the hosts on another."""
    sources, sinks = (sorted({getattr(flow, end) for flow in flows}) for end in ("source", "destination"))
    links = [Link(nodes=("a", "b"), delay_s=0.01, **link)]
    links += [Link(nodes=(host, router)) for router, hosts in (("a", sources), ("b", sinks)) for host in hosts]
    network = Topology(hosts=[Host(name=name) for name in sources + sinks], routers=("a", "b"), links=links)
    trial = Trial(
        engine="ns2",
        network=network,
        flows=flows,
        start_within_s=1,
        warm_up_s=5,
        measured_s=measured_s,
        trace_every_s=0.1,
    )
    return ns2.run(trial).whole


@pytest.mark.parametrize(("queue", "first_source"), [("per-source", 1 / 2), ("per-pair", 18 / 19)])
def test_round_robin_keeps_every_class_apart(queue, first_source):
    pairs = [*(("s0", f"t{n}") for n in range(18)), *[("s1", "t0")] * 3]
    flows = [Flow(source=a, destination=b, max_window_packets=4) for a, b in pairs]
    run = through_one_link(flows, 10, rate_bps=2e6, queue=Queue.of(queue), queue_packets=500)
    assert run.goodput_bps(slice(18)) / run.goodput_bps() == pytest.approx(first_source, abs=0.01)
    if queue == "per-pair":
        assert max(run.delivered_bytes[:18]) < 1.05 * min(run.delivered_bytes[:18])


@pytest.mark.parametrize("streams", [1, 2, 3, 5, 10])
def test_the_threshold_dropper_meets_the_formula(streams):
    study = choose_study("parallel-sockets", engine="ns2", preset="quick", model=None, seed=0)
    cell = Cell("largest-rate", streams)
    run = ns2.run(study.plan()[cell]).whole
    used = run.utilisation(BOTTLENECK, study.path_of(cell).capacity_bps)
    assert used == pytest.approx(formulas.utilisation(streams=streams), abs=0.04)
    assert np.diff([time_s for time_s, _ in run.losses]).min() >= 0.24 - 1e-3


def test_a_biased_dropper_picks_flows_by_their_weights():
    study = choose_study("parallel-sockets", engine="ns2", preset="quick", model=None, seed=0)
    run = ns2.run(study.plan()[Cell("rate-independent", 4, bias=1 / 8)]).whole
    assert np.mean([flow < 2 for _, flow in run.losses]) == pytest.approx(1 / 8, abs=0.06)


def test_a_fractional_flow_gets_the_square_root_of_its_growth():
    flows = [Flow(source="s", destination="t", rtts_per_packet=n, max_window_packets=500) for n in (1, 4)]
    run = through_one_link(flows, 100, loss=LossProcess.independent(0.002).model_copy(update={"scope": "flow"}))
    assert run.goodput_bps([1]) / run.goodput_bps([0]) == pytest.approx(0.5, rel=0.15)


def test_scalable_tcp_follows_its_chain():
    flows = [Flow(source="s", destination="t", tcp="scalable", max_window_packets=60)]
    run = through_one_link(flows, 40, loss=LossProcess.independent(1e-3).model_copy(update={"scope": "flow"}))
    chain = formulas.scalable_window_packets(packet_loss_probability=1e-3, max_window_packets=60)
    assert np.mean(run.windows_packets) == pytest.approx(chain, rel=0.1)
