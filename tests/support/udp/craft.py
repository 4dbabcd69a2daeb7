"""Crafts captures of UDP, for what the lab cannot do: NAT, other clocks, restarts, and lookalikes."""

import random
import struct
from dataclasses import dataclass, replace

import dpkt

from tests.support.files import wire

A, B = wire.HOSTS[4]
START_S = wire.START_NS / 1e9


@dataclass(frozen=True)
class Packet:
    time_s: float
    payload: bytes
    src: str = A
    dst: str = B
    src_port: int = 40000
    dst_port: int = 5004
    ttl: int = 64
    ip_id: int = 0

    @property
    def ip(self):
        udp = dpkt.udp.UDP(sport=self.src_port, dport=self.dst_port, ulen=8 + len(self.payload), data=self.payload)
        fields = {} if ":" in self.src else {"ttl": self.ttl, "id": self.ip_id % 65_536}
        return wire.ip_packet(6 if ":" in self.src else 4, self.src, self.dst, 17, bytes(udp), **fields)


def frames(packets, wrap=wire.ethernet):
    ordered = sorted(packets, key=lambda packet: packet.time_s)
    return [wire.Frame(wire.START_NS + round(packet.time_s * 1e9), wrap(packet.ip)) for packet in ordered]


def flow(payloads, gap_s=0.02, **fields):
    return [Packet(n * gap_s, payload, **fields) for n, payload in enumerate(payloads)]


def rtp(number, stamp, ssrc=7, size=160):
    return struct.pack("!BBHII", 0x80, 0, number % 2**16, stamp % 2**32, ssrc) + bytes(size)


def audio(count, first=1000, **fields):
    return flow((rtp(first + n, 160 * n) for n in range(count)), **fields)


def iperf3(count, first=1, gap_s=0.001, size=1000, **fields):
    stamps = (divmod(5_000_000 + round(n * gap_s * 1e6), 10**6) for n in range(count))
    heads = (struct.pack("!III", *stamp, (first + n) % 2**32) for n, stamp in enumerate(stamps))
    return flow((head.ljust(size, b"\0") for head in heads), gap_s, **fields)


def quic(count, seed=1, size=1200, **fields):
    """Short headers with a connection id of 20 bytes, the longest."""
    rng = random.Random(seed)
    name = rng.randbytes(20)
    payloads = (bytes([0x40 | rng.randrange(32)]) + name + rng.randbytes(size - 21) for _ in range(count))
    return flow(payloads, **{"gap_s": 0.002, "dst_port": 443} | fields)


def carried(packets, lost=(), *, delay_s=0.02, late=(), twice=(), **changes):
    """The packets at the far end. `late` ones are overtaken by three others. `changes` is what the path rewrites."""
    gap_s = packets[1].time_s - packets[0].time_s
    return [
        replace(packet, time_s=packet.time_s + delay_s + 3.5 * gap_s * (n in late), **changes)
        for n, packet in enumerate(packets)
        for _ in range((n not in lost) + (n in twice))
    ]


def joined(packets, size):
    """As GSO and GRO show them: up to `size` neighbours in one packet."""
    return [
        replace(packets[at], payload=b"".join(packet.payload for packet in packets[at : at + size]))
        for at in range(0, len(packets), size)
    ]
