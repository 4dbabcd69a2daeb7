"""One short run of Linux's own TCP for each limit, in virtual time."""

from dataclasses import replace

import pytest

from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.limits.judge import find_limits
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.collectors.lab.parts import Periodic, Policer, Reordering
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.virtual_time.plan import Downloads, Pace, Scenario, Stream
from lossprint.collectors.lab.virtual_time.run import playing
from lossprint.schema.process import LossProcess
from lossprint.workflows.path.inputs import load_transfers

pytestmark = pytest.mark.virtual

RATE_BPS = 10e6
PATHS = {
    "capacity": ({"queue_packets": 40}, {}),
    "loss": ({"loss": LossProcess.independent(0.03)}, {}),
    "policer": ({"policer": Policer(rate_bps=3e6, bucket_bytes=30_000)}, {}),
    "reordering": (
        {"reordering": Reordering(probability=0.1, delay_s=0.06), "rate_bps": 1e8},
        {"congestion_control": "reno"},
    ),
    "receiver_window": ({}, {"window_bytes": 30_000}),
    "receiver_application": ({}, {"reading": Pace(20_000, 0.1), "receive_buffer_bytes": 60_000}),
    "send_buffer": ({}, {"send_buffer_bytes": 12_000}),
    "sender_application": ({}, {"writing": Pace(8000, 0.03)}),
    "round_trips": ({}, {"downloads": Downloads(30_000, 0.1, keep_alive=False)}),
    "stalled": ({"outages": Periodic(period_s=3, length_s=1.8)}, {"window_bytes": 30_000}),
}


@pytest.mark.parametrize("name", PATHS)
def test_the_limit_is_named(name):
    link, sender = PATHS[name]
    topology = LabPath(rtt_s=0.04, seed=1, **{"rate_bps": RATE_BPS, "queue_packets": 300} | link).topology()
    stream = replace(Stream(source=SENDER, destination=RECEIVER, congestion_control="cubic"), **sender)
    scenario = Scenario(
        topology=topology.model_copy(update={"traffic": ()}), streams=(stream,), duration_s=8, captured=(SENDER,)
    )
    with playing(scenario) as played:
        timelines = [Timeline(transfer) for transfer in load_transfers(played.capture(SENDER))]
    limit = find_limits(timelines, diagnose(timelines)).summary()
    assert limit.verdict == name, limit.shares
    if name in ("capacity", "receiver_window", "send_buffer"):
        assert limit.available_bps.covers(RATE_BPS * 1448 / 1500)
