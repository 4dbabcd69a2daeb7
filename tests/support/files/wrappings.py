"""Crafts the frames of Wi-Fi, of switches' tags, and of devices that pass traffic on."""

import struct

from tests.support.files import wire

STATION, ACCESS_POINT, ROUTER = (bytes.fromhex(f"00005e0053{last}") for last in ("01", "02", "03"))
CCMP = bytes.fromhex("0100 0020 00000000")
TO_DS, FROM_DS, RETRY, PROTECTED, HT_CONTROL = 0x01, 0x02, 0x08, 0x40, 0x80


def snap(ip):
    return b"\xaa\xaa\x03\0\0\0" + struct.pack("!H", wire.ether_type(ip)) + ip


def wifi_frame(body, *, kind=0x88, flags=TO_DS, qos=0, number=0, fragment=0):
    header = bytes([kind, flags, 44, 0]) + ACCESS_POINT + STATION + ROUTER + struct.pack("<H", number << 4 | fragment)
    header += STATION if flags & 3 == 3 else b""
    if kind & 0x8C == 0x88:
        header += struct.pack("<H", qos) + bytes(4 if flags & HT_CONTROL else 0)
    return header + body


def wifi(ip, before=b"", after=b"", **fields):
    return wifi_frame(before + snap(ip) + after, **fields)


def aggregate(packets, before=b"", after=b"", **fields):
    body = b""
    for ip in packets:
        body += bytes(-len(body) % 4) + ROUTER + STATION + struct.pack("!H", len(ip) + 8) + snap(ip)
    return wifi_frame(before + body + after, qos=0x80, **fields)


def radiotap(frame, flags=0):
    """With two bitmaps and a timer, so that the flags lie after padding."""
    return struct.pack("<BBHII4xQB", 0, 0, 25, 0x8000_0003, 0, 77, flags) + frame


def prism(frame, order="<"):
    return struct.pack(f"{order}II16s", 0x44, 144, b"wlan0").ljust(144, b"\0") + frame


def avs(frame):
    return struct.pack("!II", 0x8021_1001, 64).ljust(64, b"\0") + frame


def ppi(frame, link_type=105, flags=0):
    return struct.pack("<BBHIHHQH10x", 0, 0, 32, link_type, 2, 20, 0, flags) + frame


def tagged(ip, *tags):
    """An Ethernet frame with these tags, each with its EtherType."""
    return ROUTER + STATION + b"".join(tags) + struct.pack("!H", wire.ether_type(ip)) + ip


VLAN = bytes.fromhex("8100 001e")
VN_TAG = bytes.fromhex("8926 8005 0000")
E_TAG = bytes.fromhex("893f 0000 0005 0000")
METADATA = bytes.fromhex("8909 0101 0001 0010")
BACKBONE = bytes.fromhex("88a8 0064 88e7 00001234") + ROUTER + STATION
MACSEC = bytes.fromhex("88e5 0000 00000001")
MACSEC_WITH_CHANNEL = bytes.fromhex("88e5 2000 00000001") + STATION + b"\0\1"


def outer(protocol, payload, **fields):
    return wire.ip_packet(4, "203.0.113.1", "203.0.113.2", protocol, payload, **fields)


def datagram(port, payload, source=49152, **fields):
    return outer(17, struct.pack("!4H", source, port, 8 + len(payload), 0) + payload, **fields)


def udp(port, payload, source=49152):
    return wire.ethernet(datagram(port, payload, source))


def gre(protocol, payload):
    return wire.ethernet(outer(47, struct.pack("!HH", 0, protocol) + payload))


def tzsp(frame, encapsulation=1, tags=b""):
    return struct.pack("!BBH", 1, 0, encapsulation) + tags + b"\1" + frame


def capwap(frame, *, native=False, options=b"", bits=0, fragment=(0, 0)):
    first = (2 + len(options) // 4) << 19 | 1 << 9 | native << 8 | (0x20 if options else 0) | bits
    return struct.pack("!IHH", first, *fragment) + options + frame


def capwap_fragments(frame, number, size=256, **fields):
    if len(frame) <= size:
        return [capwap(frame, **fields)]
    return [
        capwap(frame[at : at + size], bits=0x80 | 0x40 * (at + size >= len(frame)), fragment=(number, at), **fields)
        for at in range(0, len(frame), size)
    ]


def swapped(frame):
    return frame[1::-1] + frame[2:]


_FCS = b"\xde\xad\xbe\xef"
_RADIO_INFO = bytes.fromhex("04 c8 1e 0036 000000")
_TZSP_TAGS = bytes.fromhex("00 0a01c8 110100 3c06") + STATION

# Each wrapping's link type, and what makes its frame from an IP packet. tshark reads these.
LINKS = {
    "802.11": (105, lambda ip: wifi(ip, kind=0x08)),
    "802.11 QoS": (105, lambda ip: wifi(ip, flags=FROM_DS)),
    "802.11 four addresses": (105, lambda ip: wifi(ip, kind=0x08, flags=3)),
    "802.11 HT control": (105, lambda ip: wifi(ip, flags=3 | HT_CONTROL)),
    "802.11 strict order": (105, lambda ip: wifi(ip, kind=0x08, flags=TO_DS | HT_CONTROL)),
    "802.11 mesh": (105, lambda ip: wifi(ip, b"\1\x1f\0\0\0\1" + STATION, flags=FROM_DS, qos=0x100)),
    "802.11 aggregate": (105, lambda ip: aggregate([ip])),
    "radiotap": (127, lambda ip: radiotap(wifi(ip))),
    "radiotap, padding and FCS": (127, lambda ip: radiotap(wifi(ip, bytes(2), _FCS), 0x30)),
    "Prism": (119, lambda ip: prism(wifi(ip))),
    "big-endian Prism": (119, lambda ip: prism(wifi(ip), ">")),
    "AVS": (163, lambda ip: avs(wifi(ip))),
    "AVS filed as Prism": (119, lambda ip: avs(wifi(ip))),
    "PPI": (192, lambda ip: ppi(wifi(ip))),
    "PPI with Ethernet": (192, lambda ip: ppi(wire.ethernet(ip), 1)),
    "VN-Tag": (1, lambda ip: tagged(ip, VN_TAG, VLAN)),
    "E-Tag": (1, lambda ip: tagged(ip, E_TAG, VLAN)),
    "Cisco metadata": (1, lambda ip: tagged(ip, VLAN, METADATA)),
    "PBB": (1, lambda ip: tagged(ip, BACKBONE, VLAN)),
    "MACsec": (1, lambda ip: tagged(ip, MACSEC) + bytes(16)),
    "TRILL": (1, lambda ip: wire.ethernet(bytes.fromhex("0020 0001 0002") + tagged(ip, VLAN), 0x22F3)),
    "NSH": (1, lambda ip: wire.ethernet(bytes.fromhex("0fc2 0203 000001ff") + tagged(ip), 0x894F)),
    "every tag": (1, lambda ip: tagged(ip, VN_TAG, BACKBONE, E_TAG, MACSEC_WITH_CHANNEL, VLAN, METADATA) + bytes(16)),
}
TUNNELS = {
    "Aruba": (1, lambda ip: gre(0x8200, wifi(ip))),
    "Aruba's last type": (1, lambda ip: gre(0x8370, aggregate([ip]))),
    "TZSP": (1, lambda ip: udp(37008, tzsp(wire.ethernet(ip)))),
    "TZSP with tags and 802.11": (1, lambda ip: udp(37008, tzsp(wifi(ip), 18, _TZSP_TAGS))),
    "TZSP with Prism": (1, lambda ip: udp(37008, tzsp(prism(wifi(ip)), 119))),
    "TZSP with radiotap": (1, lambda ip: udp(37008, tzsp(radiotap(wifi(ip)), 126))),
    "TZSP with AVS": (1, lambda ip: udp(37008, tzsp(avs(wifi(ip)), 127))),
    "TZSP with IP": (1, lambda ip: udp(37008, tzsp(ip, 7))),
    "CAPWAP": (1, lambda ip: udp(5247, capwap(wire.ethernet(ip)))),
    "CAPWAP from the controller": (1, lambda ip: udp(40001, capwap(wire.ethernet(ip)), source=5247)),
    "Cisco's CAPWAP": (1, lambda ip: udp(5247, capwap(swapped(wifi(ip)), native=True, options=_RADIO_INFO))),
}
# tshark reads these only if it is told to, or not at all.
UNANNOUNCED_LINKS = {
    "IP as Ethernet": (1, bytes),
    "802.11 as Ethernet": (1, wifi),
    "aggregate as Ethernet": (1, lambda ip: aggregate([ip])),
    "protected bit in the clear": (1, lambda ip: wifi(ip, flags=TO_DS | PROTECTED)),
    "decrypted CCMP": (105, lambda ip: wifi(ip, CCMP, bytes(8), flags=TO_DS | PROTECTED)),
    "decrypted WEP": (105, lambda ip: wifi(ip, b"\1\2\3\0", bytes(4), kind=0x08, flags=TO_DS | PROTECTED)),
    "decrypted aggregate": (105, lambda ip: aggregate([ip], CCMP, bytes(16) + _FCS, flags=TO_DS | PROTECTED)),
    "aggregate taken apart": (105, lambda ip: wifi(ip, qos=0x80)),
    "unannounced padding": (105, lambda ip: wifi(ip, bytes(2))),
    "FabricPath": (1, lambda ip: wire.ethernet(b"\0\x60" + tagged(ip, VLAN), 0x8903)),
    "HSR": (1, lambda ip: tagged(ip, bytes.fromhex("892f 003c 0005"))),
    "redundancy tag": (1, lambda ip: tagged(ip, VLAN, bytes.fromhex("f1c1 0000 0005"))),
    "Arista's long timestamp": (1, lambda ip: tagged(ip, bytes.fromhex("d28b 0001 0010") + bytes(8))),
    "Arista's short timestamp": (1, lambda ip: tagged(ip, bytes.fromhex("d28b 0001 0020") + bytes(6))),
    "radiotap in SLL": (113, lambda ip: struct.pack("!HHH8xH", 0, 803, 0, 4) + radiotap(wifi(ip))),
}
UNANNOUNCED_TUNNELS = {
    "CAPWAP with 802.11": (1, lambda ip: udp(5247, capwap(wifi(ip), native=True))),
    "Aruba with Ethernet": (1, lambda ip: gre(0x8300, wire.ethernet(ip))),
    "EoIP": (1, lambda ip: wire.ethernet(outer(47, struct.pack("!4H", 0x2001, 0x6400, 14 + len(ip), 0) + tagged(ip)))),
    "EtherIP": (1, lambda ip: wire.ethernet(outer(97, b"\x30\0" + tagged(ip)))),
    "WCCP": (1, lambda ip: gre(0x883E, bytes(4) + ip)),
    "VXLAN on another port": (1, lambda ip: udp(4799, b"\x08" + bytes(7) + tagged(ip))),
    "TZSP on another port": (1, lambda ip: udp(9999, tzsp(wire.ethernet(ip)))),
    "pseudowire without a control word": (1, lambda ip: wire.ethernet(b"\0\1\1\x40\x48" + tagged(ip)[1:], 0x8847)),
}

_NOISE = bytes((n * 151 + 89) % 256 for n in range(96))
_IP = wire.transfer()[3].data

# Ethernet frames that could hold TCP and are not read, by what the warning calls them.
UNREAD = {
    "encrypted ESP": [wire.ethernet(outer(50, _NOISE)), udp(4500, _NOISE)],
    "encrypted WireGuard": [udp(40404, b"\4\0\0\0" + _NOISE), udp(51820, b"\4abc" + _NOISE)],
    "encrypted OpenVPN": [udp(1194, b"\x48" + _NOISE)],
    "encrypted MACsec": [wire.ethernet(b"\x2c\0" + _NOISE, 0x88E5)],
    "encrypted 802.11": [
        wifi_frame(CCMP + _NOISE, flags=TO_DS | PROTECTED),
        gre(0x8200, wifi_frame(CCMP + _NOISE, flags=TO_DS | PROTECTED)),
        udp(5247, capwap(swapped(wifi_frame(CCMP + _NOISE, flags=TO_DS | PROTECTED)), native=True)),
    ],
    "a tunnel encrypted with DTLS": [udp(5247, b"\1\0\0\0\x17\xfe\xfd" + _NOISE), udp(443, b"\x17\xfe\xfd" + _NOISE)],
    "EtherType 0x88b5": [wire.ethernet(_IP, 0x88B5)],
    "GRE protocol 0x1234": [gre(0x1234, _IP)],
    "IP protocol 253": [wire.ethernet(outer(253, _IP))],
    "MPLS with an unknown payload": [wire.ethernet(b"\0\1\1\x40" + _NOISE, 0x8847)],
    "a tunnel on UDP port 5555": [
        udp(5555, _IP[:10] + b"??" + _IP[12:]),
        udp(5555, bytes(9) + wire.ethernet(wire.transfer(6)[3].data)),
    ],
    "a tunnel on UDP port 1701": [udp(1701, b"\0\2" + _NOISE)],
    "TZSP encapsulation 2": [udp(37008, tzsp(_NOISE, 2))],
    "compressed or encrypted PPP": [gre(0x880B, b"\xfd" + _NOISE)],
    "an unknown kind of frame": [wire.ethernet(_NOISE, 96)],
}

_QUESTION = b"\0\1\0\0\0\0\0\0\x14a-name-of-some-length\7example\3com\0\0\1\0\1"
_BEACON = b"\x80\0\0\0" + b"\xff" * 6 + ACCESS_POINT * 2 + bytes(2) + _NOISE

# Ethernet frames that cannot hold TCP, by what an error calls them.
HARMLESS = {
    "ARP": [wire.ethernet(b"\0\1\x08\0\6\4\0\1" + bytes(20), 0x0806)],
    "LLDP": [wire.ethernet(b"\2\7\4" + STATION, 0x88CC)],
    "STP": [wire.ethernet(b"\x42\x42\3" + bytes(35), 38)],
    "CDP": [wire.ethernet(b"\xaa\xaa\3\0\0\x0c\x20\0" + _NOISE, 104), wire.ethernet(b"\0\0\xf5\x81\x80\0\0\0", 8)],
    "ICMP": [wire.ethernet(outer(1, b"\3\4" + bytes(6) + _IP))],
    "OSPF": [wire.ethernet(outer(89, _NOISE))],
    "GRE keepalives": [gre(0, b"")],
    "PPP control": [wire.ethernet(b"\x11\0\0\x09\0\x0a\xc0\x21\x09\1\0\x08" + bytes(4), 0x8864)],
    "802.11 management or control": [
        _BEACON,
        wifi_frame(b"", kind=0xC8),
        udp(5247, capwap(swapped(_BEACON), native=True)),
    ],
    "UDP": [
        udp(53, b"\4\0\0\0" + _QUESTION),
        *(udp(port, b"\1\0\x81\x80" + _QUESTION, source=53) for port in (37008, 4789, 4500, 51820)),
        udp(443, _NOISE),
        udp(4500, bytes(4) + _NOISE),
        udp(51820, b"\1\0\0\0" + _NOISE),
        udp(5246, _NOISE),
        udp(5247, capwap(_NOISE, bits=0x08)),
        udp(37008, b"\1\4\0\0"),
    ],
}
