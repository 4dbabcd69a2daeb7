"""Frame numbers are those that Wireshark shows."""

import subprocess

import pytest

from lossprint.analysis.inputs.capture import read_capture
from tests.support.files import wire, wrappings
from tests.support.files.wireshark import frames_matching

pytestmark = pytest.mark.needs("tshark")

LOST = f"tcp.seq_raw == {wire.LOST_SEQ} && tcp.len > 0"
ARP = wire.Frame(wire.START_NS, b"\xff" * 12 + b"\x08\x06" + bytes(28))
UDP = wire.Frame(wire.START_NS, wire.ethernet(wire.ip_packet(4, *wire.HOSTS[4], 17, bytes(8))))
FRAMES = [ARP, UDP, *wire.wrapped(wire.transfer(), wire.ethernet)]


def assert_like_wireshark(tables, path):
    assert tables.losses["frame"].tolist() == frames_matching(path, LOST)[:1]


def test_packets_without_tcp_count(tmp_path):
    (tmp_path / "capture").write_bytes(wire.pcap(FRAMES))
    tables = read_capture(tmp_path / "capture")
    assert_like_wireshark(tables, tmp_path / "capture")
    assert tables.series["frame"].iloc[0] == frames_matching(tmp_path / "capture", "tcp.len > 0")[0]
    assert tables.series["ack_frame"].iloc[-1] == len(FRAMES)


def test_of_the_blocks_that_are_no_packets_some_count(tmp_path):
    names, statistics, unknown = wire.block(4, bytes(4)), wire.block(5, bytes(12)), wire.block(0x7777, bytes(4))
    secrets, journal = wire.block(10, b"KSLT" + bytes(4)), wire.block(9, b"__REALTIME_TIMESTAMP=1700000000000000\n")
    custom = wire.block(0xBAD, b"\x01\0\0\0data") + wire.block(0x40000BAD, b"\x01\0\0\0data")
    events = wire.block(0x204, bytes(24)) + wire.block(0x216, bytes(28))
    first = wire.pcapng(FRAMES[:4]) + names + statistics + unknown + secrets + journal + custom + events
    (tmp_path / "capture").write_bytes(first + wire.pcapng(FRAMES[4:]))
    assert_like_wireshark(read_capture(tmp_path / "capture"), tmp_path / "capture")


def test_each_file_of_a_rotated_set_counts_from_one(tmp_path):
    paths = [tmp_path / "ring0", tmp_path / "ring1"]
    paths[0].write_bytes(wire.pcap(FRAMES[:6]))
    paths[1].write_bytes(wire.pcap(FRAMES[6:]))
    assert_like_wireshark(read_capture(paths), paths[1])


@pytest.mark.needs("editcap")
def test_a_converted_container_keeps_its_numbers(tmp_path):
    (tmp_path / "plain").write_bytes(wire.pcap(FRAMES))
    subprocess.run(["editcap", "-F", "snoop", tmp_path / "plain", tmp_path / "snoop"], check=True)
    assert_like_wireshark(read_capture(tmp_path / "snoop"), tmp_path / "snoop")


def test_ip_packets_that_tshark_took_out_of_their_frames_have_none(tmp_path):
    over_fddi = wire.wrapped(wire.transfer(), lambda ip: b"\x50" + b"\x02" * 12 + wrappings.snap(ip))
    (tmp_path / "fddi").write_bytes(wire.pcap([wire.Frame(wire.START_NS, bytes(20)), *over_fddi], 10))
    tables = read_capture(tmp_path / "fddi")
    assert tables.losses["frame"].isna().tolist() == [True]
    assert not tables.series[["frame", "ack_frame"]].any(axis=None)
