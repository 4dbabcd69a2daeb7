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


def limit_of(link, sender, duration_s):
    topology = LabPath(seed=1, **{"rtt_s": 0.04, "rate_bps": RATE_BPS, "queue_packets": 300} | link).topology()
    stream = replace(Stream(source=SENDER, destination=RECEIVER, congestion_control="cubic"), **sender)
    scenario = Scenario(
        topology=topology.model_copy(update={"traffic": ()}),
        streams=(stream,),
        duration_s=duration_s,
        captured=(SENDER,),
    )
    with playing(scenario) as played:
        timelines = [Timeline(transfer) for transfer in load_transfers(played.capture(SENDER))]
    return find_limits(timelines, diagnose(timelines)).summary()


@pytest.mark.parametrize("name", PATHS)
def test_the_limit_is_named(name):
    limit = limit_of(*PATHS[name], 8)
    assert limit.verdict == name, limit.shares
    if name in ("capacity", "receiver_window", "send_buffer"):
        assert limit.available_bps.covers(RATE_BPS * 1448 / 1500)


@pytest.mark.parametrize("reading", [Pace(16_384, 0.005), Pace(50_000, 0.015)])
def test_a_slow_reader_nearby_does_not_pass_for_a_slow_link(reading):
    limit = limit_of({"rtt_s": 0.001, "rate_bps": 1e8}, {"reading": reading, "receive_buffer_bytes": 40_000}, 2)
    assert limit.verdict == "receiver_application", limit.shares
    assert limit.available_bps.high is None or limit.available_bps.high > 9e7


def test_a_window_that_fills_a_link_nearby_is_not_blamed():
    limit = limit_of({"rtt_s": 0.0005, "rate_bps": 4e8}, {"window_bytes": 64_000}, 1)
    assert limit.goodput_bps.value > 3.6e8
    assert limit.verdict in ("capacity", "unknown"), limit.shares


def test_a_small_window_nearby_is_still_blamed():
    assert limit_of({"rtt_s": 0.002, "rate_bps": 4e8}, {"window_bytes": 30_000}, 1).verdict == "receiver_window"


def test_random_loss_that_leaves_a_link_nearby_full_is_not_blamed():
    link = {"rtt_s": 0.0002, "rate_bps": 1e8, "loss": LossProcess.independent(0.015)}
    limit = limit_of(link, {"congestion_control": "reno"}, 2)
    assert limit.goodput_bps.value > 8.7e7
    assert limit.verdict == "capacity", limit.shares
