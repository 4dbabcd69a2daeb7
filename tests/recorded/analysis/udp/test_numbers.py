"""One capture: the sequence numbers of iperf and RTP."""

import random
import struct
from dataclasses import replace

import dpkt
import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.analysis.inputs.capture import read_capture
from lossprint.analysis.inputs.udp import udp_readings
from tests.support.files import wire
from tests.support.udp import craft
from tests.support.udp.craft import A, B, audio, carried, flow, iperf3, quic, rtp

pytestmark = pytest.mark.filterwarnings("ignore::lossprint.LossprintWarning")

TCP = wire.wrapped(wire.transfer(), wire.ethernet)


def said(tables, words):
    return any(words in warning for warning in tables.warnings)


@pytest.mark.parametrize(("make", "cycle"), [(audio, 2**16), (iperf3, 2**32)])
def test_a_wrap_late_packets_and_copies_are_no_losses(read, make, cycle):
    udp = read(carried(make(600, cycle - 100), {50, 99, 100}, late={98, 200}, twice={300, 301, 302})).udp
    assert udp.losses["seq"].tolist() == [cycle - 50, cycle - 1, 0]
    assert udp.flows[["segments", "reordered", "duplicates"]].to_numpy().tolist() == [[600, 2, 3]]


@pytest.mark.parametrize("again", [0, 1090, 1300, 30_000])
@pytest.mark.parametrize("stamp", [160 * 200, 99_000_000])
def test_rtp_that_starts_again_is_a_new_flow(read, again, stamp):
    first = carried(audio(200), {20})
    second = carried(flow(rtp(again + n, stamp + 160 * n) for n in range(200)), {30}, delay_s=4.02)
    tables = read(first + second)
    assert tables.udp.losses[["flow", "seq"]].to_numpy().tolist() == [[0, 1020], [1, again + 30]]
    assert said(tables, "start again")


def test_two_iperf_tests_from_one_port_are_two_runs(read):
    again = [
        replace(each, time_s=each.time_s + 3, payload=struct.pack("!I", 8) + each.payload[4:]) for each in iperf3(500)
    ]
    runs = udp_readings(read(carried(iperf3(500), {7}) + carried(again, {8, 9})).udp, name="x")
    assert [(each.run.packets.at.tolist(), each.run.packets.end) for each in runs] == [([7], 500), ([8, 9], 500)]


@pytest.mark.parametrize("lost", [3500, 40_000, 70_000])
def test_an_outage_is_loss_however_long(read, lost):
    numbers = [*range(300), *range(300 + lost, 600 + lost)]
    udp = read([craft.Packet(n * 0.02, rtp(n, 160 * n)) for n in numbers]).udp
    assert udp.flows["lost_segments"].tolist() == [lost]


def test_a_few_packets_cannot_claim_all_memory(read):
    days = [replace(each, time_s=each.time_s + 10**5) for each in iperf3(20, first=10**8)]
    days = [replace(each, payload=struct.pack("!I", 10**5 + 5) + each.payload[4:]) for each in days]
    assert said(read(iperf3(20) + days, beside=TCP), "beyond the limit")


def test_silence_is_neither_loss_nor_watched(read):
    packets = [craft.Packet(0.02 * n + 60 * (n >= 200), rtp(n, 160 * n + 480_000 * (n >= 200))) for n in range(400)]
    ((run, *_),) = udp_readings(read(carried(packets, {10})).udp, name="x")
    assert (run.count, run.time.exposure) == (1, pytest.approx(8, abs=0.2))


def test_one_wild_number_changes_nothing(read):
    packets = [*carried(audio(200), {20}), craft.Packet(2.001, rtp(31_000, 5))]
    assert read(packets).udp.flows[["segments", "lost_segments"]].to_numpy().tolist() == [[200, 1]]


def test_what_shares_the_port_with_rtp_is_left_out(read):
    rng = random.Random(1)
    others = [b"\x80\xc8\0\6\0\0\0\7", b"\x81\xcd\0\3\0\0\0\7\0\0\0\7", b"\0\1\0\0\x21\x12\xa4\x42", b"\x17\xfe\xfd"]
    beside = flow((others[n % 4] + rng.randbytes(40) for n in range(900)), 0.005)
    video = flow((rtp(n, 3000 * (n // 5), ssrc=9, size=900) for n in range(600)), 0.0066)
    flows = read(beside + carried(audio(200), {5, 6}) + carried(video)).udp.flows
    assert flows[["ssrc", "segments", "lost_segments"]].to_numpy().tolist() == [[7, 200, 2], [9, 600, 0]]


def test_iperf_losses_are_dated_by_their_sending_and_not_by_the_queue(read):
    sent = iperf3(400)
    queued = [replace(each, time_s=2 * each.time_s) for each in carried(sent, {100, 300}, delay_s=0)]
    np.testing.assert_allclose(read(queued).udp.losses["time"] - craft.START_S, [0.1, 0.3], atol=1e-5)


LOOKALIKES = {
    "noise": lambda rng, n: rng.randbytes(60),
    "RTP's first byte": lambda rng, n: b"\x80\0" + rng.randbytes(2) + bytes(60),
    "WireGuard": lambda rng, n: struct.pack("<IIQ", 4, 256, n) + rng.randbytes(64),
    "ESP with a counting IV": lambda rng, n: struct.pack("!IIQ", 0x80001234, n, n) + rng.randbytes(64),
    "a counter and zeros": lambda rng, n: struct.pack("!I", n) + bytes(60),
    "a counter with RTP's bits": lambda rng, n: struct.pack("!I", 2**31 + n) + bytes(60),
    "NetFlow": lambda rng, n: struct.pack("!HHII", 5, 1, 20 * n, n) + bytes(60),
    "SRT": lambda rng, n: struct.pack("!4I", n, 0xC0000000 + n, 20_000 * n, 77) + bytes(60),
    "DNS": lambda rng, n: struct.pack("!6H", 0x8000 + n, 0x100, 1, 0, 0, 0) + b"\7example\0\0\1\0\1",
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_other_udp_is_not_taken_for_numbered(read, name):
    rng = random.Random(1)
    packets = carried(flow(LOOKALIKES[name](rng, n) for n in range(1, 700)), {50, 60}, ttl=57)
    with pytest.raises(lossprint.LossprintError, match=r"No sequence numbers of iperf or RTP.*--receiver"):
        read(packets)


@pytest.mark.parametrize("with_receiver", [False, True])
def test_udp_on_the_side_leaves_the_rows_of_tcp_as_they_are(save, with_receiver):
    rng = random.Random(1)
    side = flow((rng.randbytes(50) for _ in range(300)), 0.001, dst_port=53) + quic(60, size=60)
    plain, mixed = save([], "plain", TCP), save(side, "mixed", TCP)
    for table in (lossprint.flows, lossprint.losses, lossprint.paths):
        before, after = (table(file, receiver=file if with_receiver else None) for file in (plain, mixed))
        pd.testing.assert_frame_equal(*(each.drop(columns="frame", errors="ignore") for each in (before, after)))
    assert read_capture(mixed).warnings == ()


def test_beside_tcp_the_larger_leads_the_analysis(save):
    small, large = (save(carried(audio(count), {5}), str(count), TCP) for count in (20, 200))
    assert lossprint.flows(large)[["flow", "protocol"]].to_numpy().tolist() == [[0, "tcp"], [1, "udp"]]
    assert sorted(lossprint.paths(large)["protocol"]) == ["tcp", "udp"]
    summaries = [lossprint.analyze(file).sections for file in (small, large)]
    assert [(each.losses.segments, len(each.other_paths)) for each in summaries] == [(11, 1), (200, 1)]


def test_a_call_at_one_end_shows_only_what_comes_in(read):
    back = carried(audio(200, src=B, dst=A), ttl=55)
    tables = read(carried(audio(200), {9}, delay_s=0) + back)
    out, into = (tables.udp.flows.set_index("src").loc[host] for host in (A, B))
    assert (out["side"], out["capture_missed"], into["lost_segments"]) == ("sender", 1, 0)
    assert np.isnan(out["lost_segments"])
    assert tables.udp.losses.empty


@pytest.mark.parametrize(("packet_type", "side"), [(0, "receiver"), (4, "sender")])
def test_the_direction_that_a_capture_records_gives_the_side(tmp_path, packet_type, side):
    frames = craft.frames(audio(50), lambda ip: wire.sll2(ip, packet_type=packet_type))
    (tmp_path / "any").write_bytes(wire.pcap(frames, 276))
    flows = lossprint.flows(tmp_path / "any")
    assert (flows["side"].item(), flows["lost_segments"].isna().item()) == (side, side == "sender")


def test_packets_that_the_capture_dropped_put_the_losses_in_doubt(tmp_path):
    statistics = wire.block(5, bytes(12) + wire.option(5, struct.pack("<Q", 2)) + bytes(4))
    (tmp_path / "ng").write_bytes(wire.pcapng(craft.frames(carried(audio(50), {5, 6, 7}))) + statistics)
    assert said(read_capture(tmp_path / "ng"), "Up to 2 lost datagrams of 3 may have arrived")


def test_a_snap_length_must_reach_the_numbers(read):
    packets = carried(iperf3(100), {5})
    assert read(packets, snap=54).udp.losses["seq"].tolist() == [6]
    with pytest.raises(lossprint.LossprintError, match="snap length cut off any sequence numbers"):
        read(packets, snap=50)


@pytest.mark.parametrize("size", [3, 8])
def test_gro_is_not_loss(read, size):
    sent = iperf3(401)
    tables = read(craft.joined(sent[:100], size) + craft.joined(sent[102:], size), snap=96)
    assert tables.udp.losses["seq"].tolist() == [101, 102]
    assert tables.udp.flows["segments"].item() == 401


def test_losing_every_other_datagram_is_not_gro(read):
    assert len(read(carried(iperf3(401), range(1, 401, 2))).udp.losses) == 200


def test_first_fragments_stand_in_where_a_filter_left_no_others(read):
    def first_fragment(ip):
        return wire.ethernet(bytes(dpkt.ip.IP(src=ip[12:16], dst=ip[16:20], p=17, mf=1, data=ip[20:1500])))

    tables = read([], beside=craft.frames(carried(iperf3(100, size=8000), {5}), first_fragment))
    assert tables.udp.losses[["seq", "length"]].to_numpy().tolist() == [[6, 8000]]
    assert said(tables, "only the first fragment")


def test_tunnels_ipv6_and_a_tunnels_port(read):
    hosts = dict(zip(("src", "dst"), wire.HOSTS[6], strict=True))
    inside = craft.frames(carried(audio(100, **hosts), {5}), wire.vxlan)
    flows = read(carried(audio(100, dst_port=4790), {6, 7}), beside=inside).udp.flows
    assert flows[["dst", "dst_port", "lost_segments"]].to_numpy().tolist() == [[B, 4790, 2], [hosts["dst"], 5004, 1]]


def test_a_rotated_set_is_read_in_order_of_time(save):
    packets = carried(audio(900), {450})
    files = [save(packets[at : at + 300], str(at)) for at in (600, 0, 300)]
    assert lossprint.losses(files)["seq"].tolist() == [1450]
    assert lossprint.flows(files)["reordered"].tolist() == [0]
