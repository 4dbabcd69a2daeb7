"""Crafts capture files: one small lossy transfer, in every wrapping and container that the reader takes."""

import socket
import struct
from dataclasses import dataclass

import dpkt

START_NS = 1_700_000_000_250_000_000
FIRST_SEQ = 1000
MSS = 600
SEGMENTS = 10
LOST_SEQ = FIRST_SEQ + 1 + 3 * MSS
LOST_AT_NS = START_NS + 24_000_000
HOSTS = {4: ("192.0.2.1", "198.51.100.1"), 6: ("2001:db8::1", "2001:db8::2")}


@dataclass(frozen=True)
class Frame:
    time_ns: int
    data: bytes
    interface: int = 0
    options: bytes = b""


def ip_packet(version, src, dst, protocol, payload, **fields):
    family = socket.AF_INET if version == 4 else socket.AF_INET6
    ends = {"src": socket.inet_pton(family, src), "dst": socket.inet_pton(family, dst)}
    if version == 4:
        return bytes(dpkt.ip.IP(p=protocol, data=payload, **ends, **fields))
    return dpkt.ip6.IP6(nxt=protocol, plen=len(payload), hlim=64, **ends).pack_hdr() + payload


def tcp_segment(payload=b"", options=b"", **fields):
    return bytes(dpkt.tcp.TCP(off=5 + len(options) // 4, opts=options, data=payload, **fields))


def transfer(version=4):
    """IP packets as the sender saw them, over a 20 ms path. The fourth of ten segments is lost, and sent again."""
    client, server = HOSTS[version]
    frames = []

    def add(ms, forward, flags, seq, ack, length=0, options=b""):
        ports = {"sport": 40000, "dport": 5201} if forward else {"sport": 5201, "dport": 40000}
        segment = tcp_segment(bytes(length), options, seq=seq, ack=ack, flags=flags, win=60000, **ports)
        ends = (client, server) if forward else (server, client)
        fields = {"id": sum(1 for frame in frames if frame[0] == forward)} if version == 4 else {}
        frames.append((forward, Frame(START_NS + round(ms * 1e6), ip_packet(version, *ends, 6, segment, **fields))))

    syn, ack, first = dpkt.tcp.TH_SYN, dpkt.tcp.TH_ACK, FIRST_SEQ + 1
    hello = struct.pack("!BBH", 2, 4, MSS) + b"\x01\x01\x04\x02"
    add(0, True, syn, FIRST_SEQ, 0, options=hello)
    add(20, False, syn | ack, 7, first, options=hello)
    add(20.05, True, ack, first, 8)
    for n in range(SEGMENTS):
        add(21 + n, True, ack, first + n * MSS, 8, MSS)
    for n in range(3):
        add(41 + n, False, ack, 8, first + (n + 1) * MSS)
    for n in range(4, SEGMENTS):
        add(
            41 + n,
            False,
            ack,
            8,
            LOST_SEQ,
            options=struct.pack("!4B2I", 1, 1, 5, 10, LOST_SEQ + MSS, first + (n + 1) * MSS),
        )
    add(51, True, ack, LOST_SEQ, 8, MSS)
    add(71, False, ack, 8, first + SEGMENTS * MSS)
    return [frame for _, frame in frames]


def wrapped(frames, wrap):
    return [Frame(frame.time_ns, wrap(frame.data)) for frame in frames]


def ether_type(ip):
    return 0x0800 if ip[0] >> 4 == 4 else 0x86DD


def ethernet(payload, kind=None, vlans=()):
    tags = b"".join(struct.pack("!HH", tpid, vlan) for tpid, vlan in vlans)
    header = bytes.fromhex("00005e005302 00005e005301") + tags + struct.pack("!H", kind or ether_type(payload))
    return (header + payload).ljust(60, b"\0")


def sll(ip, packet_type=0):
    return dpkt.sll.SLL(type=packet_type, ethtype=ether_type(ip)).pack_hdr() + ip


def sll2(ip, interface=2, packet_type=0):
    return dpkt.sll2.SLL2(ethtype=ether_type(ip), intindex=interface, type=packet_type).pack_hdr() + ip


def _ppp(ip):
    return (b"\0\x21" if ip[0] >> 4 == 4 else b"\0\x57") + ip


def _pppoe(ip):
    return struct.pack("!BBHH", 0x11, 0, 9, len(ip) + 2) + _ppp(ip)


def _nflog(ip, order):
    prefix = struct.pack(f"{order}HH", 7, 10) + b"ab\0\0"
    packet = struct.pack(f"{order}HH", len(ip) + 4, 9) + ip + bytes(-len(ip) % 4)
    return bytes([2 if ip[0] >> 4 == 4 else 10, 0, 0, 0]) + prefix + packet


def _outer(protocol, payload, version=4):
    ends = ("203.0.113.1", "203.0.113.2") if version == 4 else ("2001:db8:f::1", "2001:db8:f::2")
    return ethernet(ip_packet(version, *ends, protocol, payload))


def _udp(port, payload, version=4):
    return _outer(17, bytes(dpkt.udp.UDP(sport=49152, dport=port, ulen=8 + len(payload), data=payload)), version)


def _gre(flags, protocol, payload):
    return _outer(47, struct.pack("!HH", flags, protocol) + payload)


def vxlan(ip, network=5, port=4789):
    return _udp(port, struct.pack("!II", 0x08 << 24, network << 8) + ethernet(ip))


def _family(ip):
    return 2 if ip[0] >> 4 == 4 else 30


_LABELS = struct.pack("!II", 100 << 12 | 64, 200 << 12 | 0x100 | 64)
_GTP_EXTENSION = b"\0\0\0\x85\x01\x10\x09\0"

# Each wrapping's link type, and what makes its frame from an IP packet.
WRAPPINGS = {
    "Ethernet": (1, ethernet),
    "802.3 SNAP": (1, lambda ip: ethernet(b"\xaa\xaa\x03\0\0\0" + struct.pack("!H", ether_type(ip)) + ip, len(ip) + 8)),
    "VLAN": (1, lambda ip: ethernet(ip, vlans=[(0x8100, 10)])),
    "QinQ": (1, lambda ip: ethernet(ip, vlans=[(0x88A8, 10), (0x8100, 20)])),
    "MPLS": (1, lambda ip: ethernet(_LABELS + ip, 0x8847)),
    "MPLS pseudowire": (1, lambda ip: ethernet(_LABELS + bytes(4) + ethernet(ip), 0x8847)),
    "PPPoE": (1, lambda ip: ethernet(_pppoe(ip), 0x8864)),
    "PPP": (9, _ppp),
    "PPP in HDLC": (50, lambda ip: b"\xff\x03" + _ppp(ip)),
    "Cisco HDLC": (104, lambda ip: struct.pack("!BBH", 15, 0, ether_type(ip)) + ip),
    "SLL": (113, sll),
    "SLL2": (276, sll2),
    "raw IP": (101, bytes),
    "loopback": (0, lambda ip: struct.pack("<I", _family(ip)) + ip),
    "OpenBSD loopback": (108, lambda ip: struct.pack(">I", _family(ip)) + ip),
    "NFLOG": (239, lambda ip: _nflog(ip, "<")),
    "IP in IPv4": (1, lambda ip: _outer(4 if ip[0] >> 4 == 4 else 41, ip)),
    "IP in IPv6": (1, lambda ip: _outer(4 if ip[0] >> 4 == 4 else 41, ip, 6)),
    "GRE": (1, lambda ip: _gre(0, ether_type(ip), ip)),
    "GRE with every field": (1, lambda ip: _gre(0xB000, ether_type(ip), bytes(12) + ip)),
    "NVGRE": (1, lambda ip: _gre(0x2000, 0x6558, b"\0\0\x05\0" + ethernet(ip))),
    "PPTP": (1, lambda ip: _gre(0x3081, 0x880B, struct.pack("!HHII", len(ip) + 2, 1, 2, 3) + _ppp(ip))),
    "ERSPAN I": (1, lambda ip: _gre(0, 0x88BE, ethernet(ip))),
    "ERSPAN II": (1, lambda ip: _gre(0x1000, 0x88BE, bytes(4) + b"\x10\0\0\x01" + bytes(4) + ethernet(ip))),
    "ERSPAN III": (
        1,
        lambda ip: _gre(0x1000, 0x22EB, bytes(4) + b"\x20" + bytes(10) + b"\1" + bytes(8) + ethernet(ip)),
    ),
    "VXLAN": (1, vxlan),
    "Geneve": (1, lambda ip: _udp(6081, b"\x02\0\x65\x58\0\0\x05\0\xff\x01\x01\x01" + bytes(4) + ethernet(ip), 6)),
    "GTP-U": (1, lambda ip: _udp(2152, struct.pack("!BBHI", 0x34, 0xFF, len(ip) + 8, 1) + _GTP_EXTENSION + ip)),
}
# Wireshark takes NFLOG's byte order from the file's, so it cannot check this one.
BIG_ENDIAN_NFLOG = (239, lambda ip: _nflog(ip, ">"))


def fragments(ip, size=256):
    """An IP packet cut into fragments with `size` bytes of payload."""
    four = ip[0] >> 4 == 4
    header, payload = (ip[:20], ip[20:]) if four else (ip[:40], ip[40:])
    if len(payload) <= size:
        return [ip]
    pieces = []
    for offset in range(0, len(payload), size):
        part, more = payload[offset : offset + size], offset + size < len(payload)
        if four:
            fields = struct.pack("!H", 20 + len(part)) + header[4:6] + struct.pack("!H", more << 13 | offset // 8)
            pieces.append(header[:2] + fields + header[8:] + part)
        else:
            extension = struct.pack("!BBH", header[6], 0, offset | more) + payload[4:8]
            pieces.append(header[:4] + struct.pack("!HB", 8 + len(part), 44) + header[7:] + extension + part)
    return pieces


def pcap(frames, link_type=1, *, order="<", nanoseconds=False, snap=262144):
    magic, tick_ns = (0xA1B23C4D, 1) if nanoseconds else (0xA1B2C3D4, 1000)
    parts = [struct.pack(f"{order}IHHiIII", magic, 2, 4, 0, 0, snap, link_type)]
    for frame in frames:
        seconds, rest_ns = divmod(frame.time_ns, 10**9)
        kept = frame.data[:snap]
        parts.append(struct.pack(f"{order}4I", seconds, rest_ns // tick_ns, len(kept), len(frame.data)) + kept)
    return b"".join(parts)


def block(kind, body, order="<"):
    body += bytes(-len(body) % 4)
    return struct.pack(f"{order}II", kind, len(body) + 12) + body + struct.pack(f"{order}I", len(body) + 12)


def option(code, value, order="<"):
    return struct.pack(f"{order}HH", code, len(value)) + value + bytes(-len(value) % 4)


def pcapng(frames, link_types=(1,), *, order="<", resolution=6, offset_s=0):
    """One section. `resolution` is as the format stores it: a negative power of ten, or of two with the top bit."""
    per_second = 2 ** (resolution & 0x7F) if resolution & 0x80 else 10**resolution
    clock = option(9, bytes([resolution]), order) + option(14, struct.pack(f"{order}q", offset_s), order) + bytes(4)
    parts = [block(0x0A0D0D0A, struct.pack(f"{order}IHHq", 0x1A2B3C4D, 1, 0, -1), order)]
    parts += [block(1, struct.pack(f"{order}HHI", link_type, 0, 0) + clock, order) for link_type in link_types]
    for frame in frames:
        ticks = (frame.time_ns - offset_s * 10**9) * per_second // 10**9
        header = struct.pack(f"{order}5I", frame.interface, *divmod(ticks, 2**32), len(frame.data), len(frame.data))
        parts.append(block(6, header + frame.data + bytes(-len(frame.data) % 4) + frame.options, order))
    return b"".join(parts)
