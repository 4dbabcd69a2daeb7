"""Captures as people bring them: each must give the one loss that was put into it, at the time it was sent."""

import gzip
import lzma
import socket
import struct
from collections import Counter
from dataclasses import replace

import dpkt
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lossprint
from lossprint.analysis.inputs.capture import read_capture
from lossprint.base.errors import LossprintError
from tests.support import SHARED, cli
from tests.support.files import wire

FRAMES = wire.wrapped(wire.transfer(), wire.ethernet)
PLAIN = wire.pcap(FRAMES)
COMPRESSORS = {"gzip": gzip.compress, "xz": lzma.compress, "zstd": lambda data: pa.compress(data, "zstd", asbytes=True)}


@pytest.fixture
def save(tmp_path):
    def write(data, name="capture"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return write


def assert_is_the_transfer(capture, version=4, warning=None):
    tables = read_capture(capture, series=False)
    flows = tables.flows[["src", "dst", "src_port", "data_packets", "payload_bytes"]]
    assert flows.to_numpy().tolist() == [[*wire.HOSTS[version], 40000, 11, 11 * wire.MSS]]
    assert tables.losses[["seq", "length"]].to_numpy().tolist() == [[wire.LOST_SEQ, wire.MSS]]
    assert tables.losses["time"].iloc[0] == pytest.approx(wire.LOST_AT_NS / 1e9, abs=2e-6)
    assert (warning in " ".join(tables.warnings)) if warning else not tables.warnings, tables.warnings


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("name", [*wire.WRAPPINGS, "big-endian NFLOG"])
def test_every_link_type_and_tunnel(save, name, version):
    link_type, wrap = wire.WRAPPINGS.get(name, wire.BIG_ENDIAN_NFLOG)
    assert_is_the_transfer(save(wire.pcap(wire.wrapped(wire.transfer(version), wrap), link_type, snap=200)), version)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nanoseconds", [False, True])
def test_pcap_in_each_byte_order_and_resolution(save, order, nanoseconds):
    assert_is_the_transfer(save(wire.pcap(FRAMES, order=order, nanoseconds=nanoseconds)))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("resolution", "offset_s"), [(3, 0), (6, -50), (9, 0), (12, 1_700_000_000), (0x80 | 30, 0)])
def test_pcapng_in_each_byte_order_and_resolution(save, order, resolution, offset_s):
    assert_is_the_transfer(save(wire.pcapng(FRAMES, order=order, resolution=resolution, offset_s=offset_s)))


def test_each_pcapng_section_has_its_own_order_interfaces_and_clock(save):
    raw = [replace(frame, interface=1) for frame in wire.transfer()[9:]]
    unknown_block = wire.block(0xBAD, bytes(300_000))
    assert_is_the_transfer(
        save(wire.pcapng(FRAMES[:9]) + unknown_block + wire.pcapng(raw, [1, 101], order=">", resolution=9))
    )


def test_pcap_files_joined_by_cat(save):
    assert_is_the_transfer(
        save(wire.pcap(FRAMES[:9]) + wire.pcap(wire.transfer()[9:], 101, order=">", nanoseconds=True))
    )


@pytest.mark.parametrize("compress", COMPRESSORS.values(), ids=COMPRESSORS)
def test_compression_is_known_by_content_and_may_have_several_members(save, compress):
    assert_is_the_transfer(save(compress(PLAIN[:1001]) + compress(PLAIN[1001:]), "misnamed.pcap"))


def test_standard_input(save):
    with save(gzip.compress(PLAIN)).open("rb") as pipe:
        assert f",{wire.LOST_SEQ},{wire.MSS}," in cli("losses", "-", "--format", "csv", stdin=pipe).stdout


def test_a_rotated_set_is_read_in_time_order_whatever_its_names(save):
    parts = [
        save(wire.pcapng(FRAMES[15:]), "ring0"),
        save(b"", "ring1"),
        save(gzip.compress(wire.pcap(FRAMES[6:15])), "ring10"),
        save(wire.pcap([]), "ring11"),
        save(wire.pcap(FRAMES[:6]), "ring2"),
    ]
    assert_is_the_transfer([*parts, parts[0]], warning="ring1 is empty")


def test_a_file_for_each_direction_is_merged(save):
    forward = [frame for frame in FRAMES if frame.data[26] == 192]
    back = [frame for frame in FRAMES if frame not in forward]
    assert_is_the_transfer([save(wire.pcap(back), "back"), save(wire.pcap(forward), "forward")])


@pytest.mark.parametrize("version", [4, 6])
@pytest.mark.parametrize("direction", [1, -1])
def test_fragments_in_either_order_make_one_segment(save, version, direction):
    packets = wire.transfer(version)
    pieces = [replace(packet, data=piece) for packet in packets for piece in wire.fragments(packet.data)[::direction]]
    assert_is_the_transfer(save(wire.pcap(pieces, 101, snap=96)), version)


def test_a_segment_that_lacks_a_fragment_is_left_out_with_a_warning(save):
    packets = wire.transfer()
    stray = replace(packets[-1], data=wire.fragments(packets[3].data)[0])
    assert_is_the_transfer(save(wire.pcap([*packets, stray], 101)), warning="1 fragmented packet(s)")


def test_ipv6_extension_headers_and_the_last_hop_of_a_route(save):
    def extend(ip):
        waypoint = socket.inet_pton(socket.AF_INET6, "2001:db8::99")
        hop_by_hop, options = b"\x2b\0\x01\x04" + bytes(4), b"\x33\0\x01\x04" + bytes(4)
        route = b"\x3c\x04\x04\x01\x01\0\0\0" + ip[24:40] + waypoint
        rest = hop_by_hop + route + options + b"\x06\x04" + bytes(22) + ip[40:]
        return ip[:4] + struct.pack("!HB", len(rest), 0) + ip[7:24] + waypoint + rest

    assert_is_the_transfer(save(wire.pcap(wire.wrapped(wire.transfer(6), extend), 101)), 6)


@pytest.mark.parametrize("form", ["IPv4", "IPv6", "jumbogram"])
def test_big_tcp_has_its_length_outside_the_ip_header(save, form):
    version = 4 if form == "IPv4" else 6
    body = wire.tcp_segment(bytes(150_000), sport=1, dport=2, flags=dpkt.tcp.TH_ACK)
    header = bytearray(wire.ip_packet(version, *wire.HOSTS[version], 6, b""))
    header[2:6] = bytes(4)
    if form == "jumbogram":
        header[6], body = 0, struct.pack("!4BI", 6, 0, 0xC2, 4, len(body) + 8) + body
    capture = save(wire.pcap([wire.Frame(wire.START_NS, wire.ethernet(bytes(header) + body))], snap=128))
    assert read_capture(capture).flows["payload_bytes"].tolist() == [150_000]


@pytest.mark.parametrize(
    "wrap", [lambda ip, n: wire.ethernet(ip, vlans=[(0x8100, n)]), wire.vxlan], ids=["VLAN", "VXLAN"]
)
def test_one_address_pair_in_two_virtual_networks_is_two_flows(save, wrap):
    frames = [replace(packet, data=wrap(packet.data, network)) for packet in wire.transfer() for network in (1, 2)]
    assert read_capture(save(wire.pcap(frames))).flows["lost_segments"].tolist() == [1, 1]


def test_on_any_interface_a_packet_seen_bare_and_in_its_tunnel_is_one(save):
    frames = [
        replace(packet, data=data)
        for packet in wire.transfer()
        for data in (wire.sll2(packet.data, 5), wire.sll2(wire.vxlan(packet.data)[14:], 2))
    ]
    assert read_capture(save(wire.pcap(frames, 276))).losses["seq"].tolist() == [wire.LOST_SEQ]


@pytest.mark.parametrize(
    ("data", "warning"),
    [
        (PLAIN + PLAIN[24:60], "cut short. The results cover the 24 whole"),
        (PLAIN + PLAIN[24:30], "cut short"),
        (PLAIN + bytes(4096), "cut short"),
        (wire.pcapng(FRAMES + FRAMES[:1])[:-9], "cut short"),
        (gzip.compress(PLAIN)[:-5], "cut short"),
        (PLAIN + b"\xff" * 64, "the limit is 16 MiB"),
        (wire.pcapng(FRAMES + FRAMES[:1])[:-4] + bytes(4), "two lengths differ"),
        (
            wire.pcapng(FRAMES) + 2 * wire.block(5, bytes(12) + wire.option(5, struct.pack("<Q", 17))),
            "missed 17 packet",
        ),
        (wire.pcapng([*FRAMES, replace(FRAMES[0], interface=1)], [1, 147]), "1 packet(s) of link type 147"),
        (wire.pcap([*FRAMES, wire.Frame(0, wire.ethernet(b"", 1, [(0x8100, 1)] * 5000))]), "more than 32 headers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trouble_gives_the_results_before_it_and_a_warning(save, data, warning):
    assert_is_the_transfer(save(data), warning=warning)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (b"time,loss\n1,2\n" * 30, "is not a packet capture"),
        (b"PK\x03\x04" + bytes(40), "zip archive"),
        (PLAIN[:10], "ends before its first packet"),
        (wire.pcap([]), "holds no packets"),
        (wire.pcap([wire.Frame(1, wire.ip_packet(4, *wire.HOSTS[4], 17, bytes(20)))], 101), "has no TCP"),
        (wire.pcap(FRAMES, snap=40), "too little of each packet"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_useless_file_has_its_own_message(save, data, message):
    with pytest.raises(LossprintError, match=message):
        read_capture(save(data))


@pytest.mark.shared
def test_counts_equal_tsharks_on_other_peoples_captures():
    rows = [line.split("\t") for line in (SHARED / "public/expected.tsv").read_text().splitlines()[1:]]
    flows = {name: read_capture(SHARED / "public/captures" / name, series=False).flows for name, *_ in rows}
    counted = {name: [table["data_packets"].sum(), table["payload_bytes"].sum()] for name, table in flows.items()}
    assert counted == {name: [int(packets), int(size)] for name, packets, size, *_ in rows}


@st.composite
def random_frames(draw):
    version = draw(st.sampled_from([4, 6]))
    ends = draw(
        st.lists(st.ip_addresses(v=4) if version == 4 else st.ip_addresses(network="2000::/3"), min_size=2, max_size=2)
    )
    words = st.integers(0, 10).flatmap(lambda n: st.binary(min_size=4 * n, max_size=4 * n))
    fields = {
        name: draw(st.integers(0, 2**bits - 1))
        for name, bits in (("sport", 16), ("dport", 16), ("seq", 32), ("ack", 32))
    }
    segment = wire.tcp_segment(
        bytes(draw(st.integers(0, 1500))), draw(words), flags=draw(st.integers(0, 255)), **fields
    )
    ip_options = draw(words) if version == 4 else b""
    extra = {"opts": ip_options, "hl": 5 + len(ip_options) // 4} if version == 4 else {}
    ip = wire.ip_packet(version, *map(str, ends), draw(st.sampled_from([6, 6, 6, 17])), segment, **extra)
    vlans = draw(st.sampled_from([[], [(0x8100, 7)], [(0x88A8, 7), (0x8100, 8)]]))
    return wire.ethernet(ip, vlans=vlans) + draw(st.binary(max_size=6))


@pytest.mark.filterwarnings("ignore::lossprint.base.errors.LossprintWarning")
@settings(max_examples=100)
@given(frames=st.lists(random_frames(), max_size=8), snap=st.sampled_from([102, 128, 65535]))
def test_random_packets_are_counted_as_dpkt_decodes_them(tmp_path_factory, frames, snap):
    frames = [FRAMES[3].data, *frames]
    packets, size = Counter(), Counter()
    for frame in frames:
        ip = dpkt.ethernet.Ethernet(frame).data
        if isinstance(tcp := ip.data, dpkt.tcp.TCP) and tcp.data:
            src, dst = (
                socket.inet_ntop(socket.AF_INET if ip.v == 4 else socket.AF_INET6, end) for end in (ip.src, ip.dst)
            )
            packets[src, tcp.sport, dst, tcp.dport] += 1
            size[src, tcp.sport, dst, tcp.dport] += len(tcp.data)

    path = tmp_path_factory.getbasetemp() / "random.pcap"
    path.write_bytes(
        wire.pcap([wire.Frame(wire.START_NS + n * 10**6, frame) for n, frame in enumerate(frames)], snap=snap)
    )
    found = lossprint.flows(path).groupby(["src", "src_port", "dst", "dst_port"], observed=True)
    assert found["data_packets"].sum().to_dict() == packets
    assert found["payload_bytes"].sum().to_dict() == size
