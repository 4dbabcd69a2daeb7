"""Wi-Fi, switches' tags and remote sniffers are read; whatever else could hold TCP is counted."""

import struct
import subprocess
from dataclasses import replace

import pytest

from lossprint.analysis.inputs.capture import read_capture
from lossprint.base.errors import LossprintError
from tests.support.files import wire
from tests.support.files import wrappings as w

ANNOUNCED = w.LINKS | w.TUNNELS
EVERY = ANNOUNCED | w.UNANNOUNCED_LINKS | w.UNANNOUNCED_TUNNELS
PACKETS = wire.transfer()
FRAMES = wire.wrapped(PACKETS, wire.ethernet)


@pytest.fixture
def read(tmp_path):
    def read(frames, link_type=1, **options):
        (tmp_path / "capture").write_bytes(wire.pcap(frames, link_type, **options))
        return read_capture(tmp_path / "capture", series=False)

    return read


def assert_is_the_transfer(tables, warning=None):
    assert tables.flows[["data_packets", "payload_bytes"]].to_numpy().tolist() == [[11, 11 * wire.MSS]]
    assert tables.losses["seq"].tolist() == [wire.LOST_SEQ]
    assert [warning in text for text in tables.warnings] == ([True] if warning else []), tables.warnings


def each(frames_of, packets=PACKETS):
    """The frames that a function makes of each packet and its number."""
    return [replace(packet, data=data) for n, packet in enumerate(packets) for data in frames_of(packet.data, n)]


def late(frames):
    return [replace(FRAMES[-1], data=data) for data in frames]


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("name", EVERY)
def test_every_wrapping(read, name, version):
    link_type, wrap = EVERY[name]
    assert_is_the_transfer(read(wire.wrapped(wire.transfer(version), wrap), link_type, snap=320))


LABELLED = {
    "MPLS": lambda ip, label: wire.ethernet(struct.pack("!II", 16 << 12, label << 12 | 0x140) + ip, 0x8847),
    "GRE": lambda ip, label: wire.ethernet(w.outer(47, struct.pack("!HHII", 0xA000, 0x0800, 0, label) + ip)),
    "GTP": lambda ip, label: w.udp(2152, struct.pack("!BBHI", 0x30, 0xFF, len(ip), label) + ip),
}


@pytest.mark.parametrize("name", LABELLED)
def test_labels_keep_tenants_apart(read, name):
    def both_tenants(ip, _):
        numbers = [(number + 500_000_000) % 2**32 for number in struct.unpack_from("!II", ip, 24)]
        return [LABELLED[name](ip, 100), LABELLED[name](ip[:24] + struct.pack("!II", *numbers) + ip[32:], 200)]

    flows = read(each(both_tenants)).flows
    assert flows[["data_packets", "retransmissions", "capture_missed"]].to_numpy().tolist() == [[11, 1, 0]] * 2


@pytest.mark.needs("tshark")
def test_tshark_agrees_that_the_crafted_wrappings_hold_tcp(tmp_path):
    link_types, wraps = zip(*ANNOUNCED.values(), strict=True)
    frames = [replace(PACKETS[3], data=wrap(PACKETS[3].data), interface=n) for n, wrap in enumerate(wraps)]
    (tmp_path / "capture").write_bytes(wire.pcapng(frames, link_types))
    command = ["tshark", "-r", tmp_path / "capture", "-T", "fields", "-e", "tcp.len"]
    lengths = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert dict(zip(ANNOUNCED, lengths, strict=True)) == dict.fromkeys(ANNOUNCED, str(wire.MSS))


@pytest.mark.parametrize("version", [4, 6])
def test_one_file_may_mix_ethernet_ip_and_wifi(read, version):
    kinds = [wire.ethernet, bytes, w.wifi]
    assert_is_the_transfer(read(each(lambda ip, n: [kinds[n % 3](ip)], wire.transfer(version)), snap=128))


def test_bare_ip_is_read_with_the_length_and_checksum_that_offloads_leave(read):
    assert_is_the_transfer(read(wire.wrapped(PACKETS, lambda ip: ip[:2] + bytes(2) + ip[4:10] + bytes(2) + ip[12:])))


@pytest.mark.parametrize("client", ["8.0.69.0", "8.6.0.1", "129.0.0.1", "134.221.96.0", "1.2.3.4", "136.71.0.1"])
def test_bare_ip_is_read_when_its_address_looks_like_an_ether_type(read, monkeypatch, client):
    monkeypatch.setitem(wire.HOSTS, 4, (client, "198.51.100.1"))
    assert_is_the_transfer(read(wire.transfer()))


@pytest.mark.parametrize("name", ["Ethernet", "VLAN", "QinQ", "MPLS", "PPPoE", "802.3 SNAP"])
@pytest.mark.parametrize(
    "addresses",
    [
        lambda size: struct.pack("!HHHHBBH", 0x4500, size, 1, 0x4000, 64, 6, 0),
        lambda size: struct.pack("!IHBBI", 6 << 28, size - 40, 6, 64, 0x20010DB8),
        lambda size: b"\x88\x41" + bytes(10),
    ],
    ids=["IPv4", "IPv6", "802.11"],
)
def test_mac_addresses_that_look_like_a_header_are_addresses(read, name, addresses):
    frames = wire.wrapped(PACKETS, wire.WRAPPINGS[name][1]) + late(w.HARMLESS["ARP"] + w.HARMLESS["STP"])
    assert_is_the_transfer(read(wire.wrapped(frames, lambda frame: addresses(len(frame)) + frame[12:] + bytes(4))))


def test_a_radio_retry_is_the_same_packet_even_after_other_frames(read):
    frames = each(lambda ip, n: [w.wifi(ip, number=n)])
    retries = each(lambda ip, n: [w.wifi(ip, number=n, flags=w.TO_DS | w.RETRY)])
    # The capture missed the first try of the sixth frame.
    frames[5] = retries[5]
    frames[13:13] = [replace(retry, time_ns=frames[12].time_ns) for retry in retries[3:13]]
    assert_is_the_transfer(read(frames, 105))


def test_a_frame_that_failed_its_check_is_counted_and_its_retry_is_read(read):
    def tries(ip, n):
        return [w.radiotap(w.wifi(ip[:24] + bytes(4) + ip[28:]), 0x40), w.radiotap(w.wifi(ip, flags=w.TO_DS | w.RETRY))]

    assert_is_the_transfer(read(each(tries), 127), "24 packet(s) of 802.11 (Wi-Fi) that the radio received with errors")


def aggregated(wrap=bytes, **fields):
    burst = w.aggregate([packet.data for packet in PACKETS[3:13]], **fields)
    frames = wire.wrapped(PACKETS, w.wifi)
    return wire.wrapped([*frames[:3], replace(frames[3], data=burst), *frames[13:]], wrap)


def test_every_packet_of_an_aggregate_is_read_once(read):
    frames = aggregated()
    frames.insert(4, aggregated(flags=w.TO_DS | w.RETRY)[3])
    assert_is_the_transfer(read(frames, 105))


def test_an_aggregate_that_the_snap_length_cut_draws_a_warning(read):
    assert "snap length cut" in read(aggregated(), 105, snap=128).warnings[0]


def test_an_aggregate_in_a_tunnels_fragments(read):
    tunnelled = aggregated(lambda frame: w.gre(0x8200, frame)[14:])
    assert_is_the_transfer(read(each(lambda ip, n: wire.fragments(ip, 1480), tunnelled), 101))


def test_the_fragments_of_a_wifi_frame_are_one_segment(read):
    def pieces(ip, n):
        body = w.snap(ip)
        starts = range(0, len(body), 256)
        return [
            w.wifi_frame(body[at : at + 256], number=n, fragment=k, flags=w.TO_DS | 4 * (at != starts[-1]))
            for k, at in enumerate(starts)
        ]

    assert_is_the_transfer(read(each(pieces), 105))


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("native", [False, True])
def test_capwap_fragments_in_either_order(read, native, direction):
    def pieces(ip, n):
        frame = w.swapped(w.wifi(ip)) if native else wire.ethernet(ip)
        return [w.udp(5247, piece) for piece in w.capwap_fragments(frame, n, native=native)[::direction]]

    assert_is_the_transfer(read(each(pieces), snap=160))


def tzsp_fragments(ip, number):
    return wire.fragments(w.datagram(37008, w.tzsp(wire.ethernet(ip)), id=number))


@pytest.mark.parametrize("missing", [0, 1])
def test_tzsp_in_fragments_and_one_that_lacks_a_piece(read, missing):
    stray = tzsp_fragments(PACKETS[3].data, 999)
    del stray[missing]
    assert_is_the_transfer(read(each(tzsp_fragments) + late(stray), 101, snap=160), "1 fragmented packet(s)")


def test_a_stale_fragment_is_not_joined_to_the_next_packet_with_its_id(read):
    frames = each(lambda ip, n: tzsp_fragments(ip, 0))
    frames.insert(3, replace(frames[3], data=tzsp_fragments(PACKETS[9].data, 0)[0]))
    assert_is_the_transfer(read(frames, 101), "1 fragmented packet(s)")


@pytest.mark.parametrize("name", w.UNREAD)
def test_what_could_hold_tcp_is_counted(read, name):
    counted = f"{len(w.UNREAD[name])} packet(s) of {name}"
    assert_is_the_transfer(read(FRAMES + late(w.UNREAD[name])), counted)
    with pytest.raises(LossprintError, match="no TCP that can be read") as error:
        read(late(w.UNREAD[name]))
    assert counted in str(error.value)


@pytest.mark.parametrize("name", w.HARMLESS)
def test_what_cannot_hold_tcp_is_named_only_when_there_is_nothing_else(read, name):
    assert_is_the_transfer(read(FRAMES + late(w.HARMLESS[name])))
    with pytest.raises(LossprintError, match=rf"has no TCP, only {len(w.HARMLESS[name])} packet\(s\) of {name}"):
        read(late(w.HARMLESS[name]))


def test_a_warning_lists_the_commonest_kinds_and_counts_all(read):
    frames = [frame for frames in w.UNREAD.values() for frame in frames]
    (warning,) = read(FRAMES + late(frames)).warnings
    assert warning.startswith(f"{len(frames)} packet(s) that could hold TCP")
    assert "left out: 3 packet(s) of encrypted 802.11" in warning
    assert "of other kinds" in warning
