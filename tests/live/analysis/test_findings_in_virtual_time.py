"""Linux's own TCP meets each fault. The finding is made, and Wireshark shows its frames."""

from dataclasses import replace

import pytest

from lossprint.analysis.diagnosis.findings import ack_loss, bufferbloat, mtu_black_hole, reordering, zero_window
from lossprint.analysis.inputs.capture import read_capture
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer, data_flows
from lossprint.collectors.lab.parts import Periodic, Reordering
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.virtual_time.plan import Pace, Scenario, Stage, Stream
from lossprint.collectors.lab.virtual_time.run import playing
from lossprint.reports.text.diagnosis.findings import WORDS
from tests.support.files.wireshark import frames_matching

pytestmark = [pytest.mark.virtual, pytest.mark.needs("tshark")]

HOLE = """tc qdisc add dev hole clsact
tc filter add dev hole egress matchall action police mtu 1414 conform-exceed drop/ok
"""


def scenario(stream=(), **link):
    topology = LabPath(rate_bps=2e6, rtt_s=0.03, seed=1, **{"queue_packets": 1000} | link).topology()
    own = Stream(source=SENDER, destination=RECEIVER, **{"window_bytes": 20_000} | dict(stream))
    topology = topology.model_copy(update={"traffic": ()})
    return Scenario(topology=topology, streams=(own,), duration_s=8, captured=(SENDER, RECEIVER))


def black_hole(*, probing, **link):
    plain = scenario(**link)
    hosts = [
        host.model_copy(update={"sysctls": {"net.ipv4.tcp_mtu_probing": probing}}) for host in plain.topology.hosts
    ]
    topology = plain.topology.model_copy(update={"hosts": tuple(hosts)})
    return replace(plain, topology=topology, stages=(Stage("hole", (SENDER,), "size"),), script=HOLE)


def findings(capture):
    tables = read_capture(capture)
    timelines = [Timeline(Transfer.of(tables, flows, name="run")) for flows in [data_flows(tables)] if len(flows)]
    kinds = (ack_loss, bufferbloat, mtu_black_hole, reordering, zero_window) if timelines else ()
    return {found.kind: found for kind in kinds if (found := kind.find(timelines, None))}


@pytest.mark.parametrize(
    ("fault", "kind", "figures"),
    [
        (black_hole(probing=0), "mtu_black_hole", {"failing_bytes": 1500, "passing_bytes": None, "hung_flows": 1}),
        (black_hole(probing=1, ipv6=True, offloads=True), "mtu_black_hole", {"failing_bytes": 1500, "hung_flows": 0}),
        (scenario({"window_bytes": 150_000}), "bufferbloat", {"rtt_s": 0.6}),
        (scenario({"reading": Pace(30_000, 0.5), "receive_buffer_bytes": 30_000}), "zero_window", {}),
        (scenario(reordering=Reordering(probability=0.1, delay_s=0.02)), "reordering", {"share": 0.1}),
        (scenario(ack_loss=0.3), "ack_loss", {"share": 0.3}),
    ],
    ids=["hang", "probing", "bufferbloat", "zero_window", "reordering", "ack_loss"],
)
def test_the_fault_is_the_only_finding(fault, kind, figures):
    with playing(fault) as played:
        at_sender = findings(played.capture(SENDER))
        assert [*at_sender] == [kind]
        assert {*findings(played.capture(RECEIVER))} <= {kind}
        found = at_sender[kind]
        assert found.evidence.frames
        assert {*found.evidence.frames} <= {*frames_matching(played.capture(SENDER), found.evidence.filter)}
    for name, value in figures.items():
        assert getattr(found, name) == (pytest.approx(value, rel=0.25) if isinstance(value, float) else value)
    assert all(sentence.endswith(".") and "–" not in sentence for sentence in WORDS[kind](found, None))


@pytest.mark.parametrize("fault", ["outages", "stalls"])
def test_a_link_that_stops_now_and_then_is_none_of_them(fault):
    with playing(scenario(**{fault: Periodic(period_s=2, length_s=1)})) as played:
        assert not findings(played.capture(SENDER))
