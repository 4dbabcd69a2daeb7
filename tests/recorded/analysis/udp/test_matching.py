"""Two captures: any UDP, by its content."""

from dataclasses import replace

import numpy as np
import pytest

from lossprint.analysis.inputs.capture import read_capture
from lossprint.base.errors import LossprintError
from tests.support.udp import craft
from tests.support.udp.craft import A, B, audio, carried, flow, iperf3, quic

LOST = [40, 41, 170, 333]
NAT = {"src": "203.0.113.9", "src_port": 61000}
KINDS = pytest.mark.parametrize("make", [quic, audio, iperf3])


def lost(tables):
    return tables.udp.losses["segment_index"].tolist()


@KINDS
@pytest.mark.parametrize("offset_s", [-86_400, 0.02, 3600])
def test_nat_and_the_clocks_do_not_matter(read, make, offset_s):
    sent = make(400)
    tables = read(sent, carried(sent, LOST, delay_s=offset_s, late={7, 90}, twice={100}, **NAT))
    assert tables.udp.losses["frame"].tolist() == [n + 1 for n in LOST]
    np.testing.assert_allclose(tables.udp.losses["time"] - craft.START_S, [sent[n].time_s for n in LOST], atol=1e-5)
    assert tables.udp.flows[["src", "reordered", "duplicates"]].to_numpy().tolist() == [[A, 2, 1]]
    assert tables.warnings == ()


@KINDS
def test_only_what_both_captures_cover_is_judged(read, make):
    sent = make(400)
    for first, second in ((sent, carried(sent[100:300], {70})), (sent[100:300], carried(sent, {170}))):
        assert read(first, second).udp.flows[["segments", "lost_segments"]].to_numpy().tolist() == [[200, 1]]


@KINDS
def test_the_first_and_last_are_lost_if_the_capture_was_running(read, make):
    sent, others = make(400), [craft.Packet(time_s, b"?", dst_port=9) for time_s in (-1, 20)]
    assert lost(read(sent, carried(sent, {0, 398, 399}) + others)) == [0, 398, 399]


@KINDS
def test_what_the_senders_capture_missed_or_saw_twice_is_not_lost(read, make):
    sent = make(400)
    tables = read(carried(sent, {350, 351}, twice=set(range(100)), delay_s=0), carried(sent, LOST))
    assert lost(tables) == LOST
    assert tables.udp.flows[["capture_missed", "capture_duplicates"]].to_numpy().tolist() == [[2, 100]]


@KINDS
def test_nat_may_change_the_port_midway(read, make):
    sent = make(400)
    arrived = carried(sent, LOST, **NAT)
    assert lost(read(sent, arrived[:200] + [replace(each, src_port=61001) for each in arrived[200:]])) == LOST


@pytest.mark.parametrize("offset_s", [-50, 50])
def test_each_direction_is_judged_by_its_own_receiver(read, offset_s):
    there, back = quic(400), quic(400, seed=2, src=B, dst=A, src_port=443, dst_port=40000)
    second = [replace(each, time_s=each.time_s + offset_s) for each in carried(there, LOST) + back]
    losses = read(there + carried(back, {77}), second).udp.losses
    assert losses.groupby("src")["segment_index"].agg(list).to_dict() == {A: LOST, B: [77]}
    assert losses.loc[losses["src"] == B, "time"].item() - craft.START_S == pytest.approx(77 * 0.002 + 0.02, abs=1e-5)


def test_the_same_stream_to_another_host_is_not_this_one(read):
    sent = audio(400)
    flows = read(sent + audio(400, dst="198.51.100.2"), carried(sent, LOST, **NAT)).udp.flows
    assert flows.set_index("dst")["lost_segments"].fillna(-1).to_dict() == {B: 4, "198.51.100.2": -1}


def test_the_snap_lengths_may_differ(save):
    sent = quic(400)
    assert lost(read_capture(save(sent, snap=70), receiver=save(carried(sent, LOST), "second"))) == LOST


def test_payloads_may_differ_only_late(read):
    sent = flow(b"x" * 300 + b"%d" % (1000 + n) for n in range(400))
    assert lost(read(sent, carried(sent, LOST))) == LOST


def test_equal_payloads_go_by_their_ip_ids(read):
    sent = [replace(each, ip_id=65_400 + n) for n, each in enumerate(flow([b"x" * 50] * 400))]
    assert lost(read(sent, carried(sent, LOST, delay_s=77, **NAT))) == LOST


def test_equal_payloads_among_others_go_by_their_times(read):
    sent = flow(b"%d" % n if n % 50 == 0 else b"same" for n in range(400))
    tables = read(sent, carried(sent, LOST, delay_s=77))
    assert lost(tables) == LOST
    assert "estimates" in tables.warnings[0]


def test_payloads_that_nothing_tells_apart_give_no_figure(read):
    sent = flow([b"x" * 50] * 400)
    tables = read(sent, carried(sent, LOST))
    assert tables.udp.flows["lost_segments"].isna().item()
    assert "cannot be matched" in tables.warnings[0]


def test_other_traffic_is_not_all_lost(read):
    assert read(quic(400), quic(400, seed=2)).udp.flows["lost_segments"].isna().item()
    with pytest.raises(LossprintError, match="no match for 1 UDP flow"):
        read(quic(400), quic(400, seed=2, **NAT))


@pytest.mark.parametrize("make", [quic, iperf3])
@pytest.mark.parametrize(("gso", "gro"), [(5, 1), (1, 4), (5, 3)])
def test_offloads_at_either_end_change_no_count(read, make, gso, gro):
    sent = make(400)
    spans = zip([-1, *LOST], [*LOST, 400], strict=True)
    arrived = [packet for after, before in spans for packet in craft.joined(sent[after + 1 : before], gro)]
    tables = read(craft.joined(sent, gso), carried(arrived), snap=96)
    np.testing.assert_allclose(lost(tables), LOST, atol=0 if gso == 1 or make is iperf3 else gso * gro)
