"""What Linux has to be talked into, to play the papers' senders."""

import numpy as np
import pytest

from lossprint.collectors.lab.parts import Periodic
from lossprint.collectors.lab.topology import Link, Topology
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.schema.process import LossProcess

pytestmark = pytest.mark.virtual

RTT_S = 0.1


def played(flow, measured_s, *, loss=None, outages=None):
    forward = Link(
        nodes=("a", "b"), two_way=False, rate_bps=1e8, delay_s=RTT_S, queue_packets=1000, loss=loss, outages=outages
    )
    trial = Trial(
        engine="virtual",
        network=Topology(hosts=("a", "b"), links=(forward, Link(nodes=("b", "a"), two_way=False))),
        flows=[Flow(source="a", destination="b", **flow)],
        watched=["a>b"],
        start_within_s=0.01,
        warm_up_s=1,
        measured_s=measured_s,
        trace_every_s=RTT_S,
        trace_process=True,
    )
    outcomes = []
    ENGINES["virtual"].run([trial], lambda _, outcome: outcomes.append(outcome), jobs=1)
    return outcomes[0].whole


def test_a_fractional_flow_ends_slow_start_at_its_cap():
    assert np.max(played({"rtts_per_packet": 4, "max_window_packets": 50}, 1).windows_packets) == 50


@pytest.mark.parametrize(("tcp", "waits_a_second"), [("sack", False), ("bsd", True)])
def test_the_old_stack_waits_a_second_before_it_times_out(tcp, waits_a_second):
    run = played({"tcp": tcp, "max_window_packets": 11}, 9, outages=Periodic(period_s=3, length_s=0.15))
    assert (run.goodput_bps() < 0.65 * 11 * 1448 * 8 / RTT_S) == waits_a_second


def test_the_losses_of_a_process_are_traced():
    run = played({"max_window_packets": 50, "paced": True}, 5, loss=LossProcess.independent(0.02))
    assert len(run.losses) == pytest.approx(run.links["a>b"].dropped_packets, abs=1)
    assert run.losses
