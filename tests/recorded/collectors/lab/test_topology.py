import re

import pytest

from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.topology import Topology
from lossprint.models.loss.file import load_model
from lossprint.schema.process import LossProcess
from tests.support import ROOT

FIXTURE = ROOT / "tests/fixtures/v1/topology.yaml"


def load(path):
    return Topology.load(path, read_model=lambda model: load_model(model).process())


def test_a_version_1_file_keeps_its_meaning():
    topology = load(FIXTURE)
    link = topology.links[1]
    assert (link.rate_bps, link.delay_s, link.duplication, link.policer.bucket_bytes) == (5e6, 0.02, 0.001, 65536)
    assert (link.bursts.on_s, link.outages.period_s, link.loss) == (0.1, 60, LossProcess.independent(0.005))
    assert [hop for link in topology.links for hop in link.hops()] == [("a", "r"), ("r", "a"), ("r", "b"), ("b", "r")]
    assert (topology.address("b"), topology.address("b", ipv6=True)) == ("198.18.0.2", "2001:2::2")


def test_the_examples_load_and_find_their_models_beside_them():
    topologies = {file.stem: load(file) for file in (ROOT / "examples/topologies").glob("*.yaml")}
    assert [len(list(topologies[name].links[0].hops())) for name in ("ring-one-way", "ring-two-way")] == [16, 32]
    assert topologies["rough-path"].links[0].loss == load_model(ROOT / "examples/models/gilbert_elliott.json").process()


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("- {nodes: [a, c]}", "line 3, links[0].nodes: 'c' is not among"),
        ("- {nodes: [a, a]}", "line 3, links[0].nodes: a link cannot lead from 'a' to itself"),
        ("- {nodes: [a, b]}\n- {nodes: [b, a]}", "line 4, links[1].nodes: there is already a link from 'b' to 'a'"),
        ("- {nodes: [a, b], two_way: false}", "line 1, hosts[1]: no links lead from 'b' back to 'a'"),
        ("- nodes: [a, b]\n  rate: fast", "line 4, links[0].rate: 'fast' is not a rate"),
        ("- nodes: [a, b]\n  rate: true", "line 4, links[0].rate: it should be a valid number"),
        ("- nodes: [a, b]\n  dealy: 5ms", "line 4, links[0].dealy: unknown key. Did you mean `delay`?"),
        ("- nodes: [a, b]\n  loss: 5", "line 4, links[0].loss: 5 is above 1"),
        ("- nodes: [a, b]\n  loss: gone.json", "line 4, links[0].loss: Cannot read"),
        ("- nodes: [a, b]\n  queue: red", "line 3, links[0]: nothing queues on a link without a `rate`"),
        ("- nodes: [a, b]\n  queue: {kind: red, weight: 2}", 'line 4, links[0].queue: in the queue "red", `weight`'),
        ("- nodes: [a, b]\n  stalls: {period: 1, length: 2}", "line 4, links[0].stalls: the length must be shorter"),
        ("- {nodes: [a, '$(id)']}", "line 3, links[0].nodes[1]: a name starts with a letter or digit"),
        ("- {nodes: [a, b]}\ntraffic:\n- {source: a, destination: c}", "line 5, traffic[0].destination: 'c' is not"),
        ("- {nodes: [a, b]}\nipv6: true\nmtu: 600", "line 5, mtu: IPv6 needs"),
        ("- {nodes: [a, b]}\nformat_version: 2", "Upgrade lossprint"),
    ],
)
def test_a_mistake_is_named_by_line_and_key(tmp_path, lines, words):
    (tmp_path / "lab.yaml").write_text(f"hosts: [a, b]\nlinks:\n{lines}\n")
    with pytest.raises(LossprintError, match=re.escape(words)):
        load(tmp_path / "lab.yaml")


def test_a_path_s_buffer_is_one_round_trip_s_worth_unless_given():
    assert LabPath(rate_bps=12e6, rtt_s=0.1).topology().links[0].queue_packets == 100
    assert LabPath(rate_bps=12e6, rtt_s=0.1, queue_packets=3).topology().links[0].queue_packets == 3


@pytest.mark.parametrize(
    ("options", "offloads"), [({}, False), ({"rate_bps": 1e9}, True), ({"rate_bps": 1e9, "offloads": False}, False)]
)
def test_only_a_fast_path_s_hosts_use_offloads_unasked(options, offloads):
    assert {host.offloads for host in LabPath(**options).topology().hosts} == {offloads}
