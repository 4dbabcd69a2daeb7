"""What Linux has to be talked into, to play the papers' senders."""

import numpy as np
import pytest

from lossprint.collectors.lab.parts import Periodic
from lossprint.collectors.lab.topology import Link, Topology
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.schema.process import Fixed, LossProcess, State
from lossprint.studies.papers.scalable_tcp import STEP_RTTS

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


def test_a_paced_scalable_flow_cuts_for_each_of_three_lossy_steps():
    step = Fixed(length=STEP_RTTS * RTT_S)
    bad = [State(sojourn=step, strike_on_entry=True, next=np.eye(4)[onward].tolist()) for onward in (2, 3, 0)]
    quiet = State(sojourn=Fixed(length=8), next=(0, 1, 0, 0))
    loss = LossProcess(clock="time", states=(quiet, *bad), strike_expiry_s=RTT_S)
    run = played({"tcp": "scalable", "max_window_packets": 200, "paced": True}, 17, loss=loss)
    assert len(run.losses) >= 6
    assert np.min(run.windows_packets[80:]) == pytest.approx(200 * 1.01**-45, rel=0.05)
