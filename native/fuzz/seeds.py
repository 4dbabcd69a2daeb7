"""Writes the fuzzer's first inputs. From the project's root: `.venv/bin/python -m native.fuzz.seeds`."""

import bz2
import gzip
import lzma
import struct
from pathlib import Path

import pyarrow as pa

from tests.support.files import wire, wrappings

CORPUS = Path(__file__).with_name("corpus")
# As in fuzz_targets/frames.rs and tunnels.rs.
LINK_TYPES = [1, 105, 119, 127, 163, 192, 113, 276, 0, 9, 51, 104, 101, 219, 239, 147]
PORTS = [0, 37008, 5247, 4789, 4790, 6081, 4754, 6635, 2152, 4500, 1194, 1701, 443, 53, 51820, 5555]


def captures() -> list[bytes]:
    """The tests' transfer in every wrapping and container."""
    seeds = []
    for version in (4, 6):
        packets = wire.transfer(version)
        seeds += [wire.pcap(wire.wrapped(packets, wrap), link, snap=160) for link, wrap in wire.WRAPPINGS.values()]
        pieces = [wire.Frame(packet.time_ns, piece) for packet in packets for piece in wire.fragments(packet.data)]
        seeds.append(wire.pcap(pieces, 101, order=">", nanoseconds=True, snap=96))
    few = wire.transfer()[:4]
    drops = wire.block(5, bytes(12) + wire.option(5, struct.pack("<Q", 3)))
    seeds += [wire.pcapng(few, [101]) + drops, wire.pcapng(few, [101, 1], order=">", resolution=0x94)]
    seeds += [compress(seeds[0]) for compress in (gzip.compress, lzma.compress, bz2.compress)]
    return seeds + [pa.compress(seeds[0], codec, asbytes=True) for codec in ("zstd", "lz4")]


def packet_script(*packets: bytes) -> bytes:
    """Packets as `decode` in src/lib.rs takes them."""
    cuts = [max(0, -(-(len(packet) - 255) // 4)) for packet in packets]
    kept = [packet[: len(packet) - 4 * cut] for packet, cut in zip(packets, cuts, strict=True)]
    return b"".join(bytes([len(packet), cut]) + packet for packet, cut in zip(kept, cuts, strict=True))


def samples() -> list[tuple[int, bytes]]:
    """A frame of every kind that the tests know, with its link type."""
    kinds = wire.WRAPPINGS | wrappings.LINKS | wrappings.TUNNELS
    kinds |= wrappings.UNANNOUNCED_LINKS | wrappings.UNANNOUNCED_TUNNELS
    syns = [wire.transfer(version)[0].data for version in (4, 6)]
    found = [(link, wrap(syn)) for link, wrap in kinds.values() for syn in syns]
    found += [(1, frame) for frames in (wrappings.UNREAD | wrappings.HARMLESS).values() for frame in frames]
    both = wrappings.aggregate(syns, flags=wrappings.TO_DS | wrappings.RETRY)
    found += [(105, both), (1, wrappings.gre(0x8200, both))]
    return [*found, (127, wrappings.radiotap(both, 0x40)), (192, wrappings.ppi(both, flags=4))]


def frames() -> list[bytes]:
    """Each frame twice, so that a retry is known as one."""
    known = [(link, frame) for link, frame in samples() if link in LINK_TYPES]
    return [bytes([LINK_TYPES.index(link)]) + packet_script(frame, frame) for link, frame in known]


def tunnels() -> list[bytes]:
    """What the samples carry in GRE and UDP, whole and in fragments."""
    seeds = []
    for link, frame in samples():
        if link != 1 or frame[12:15] != b"\x08\0\x45" or frame[23] not in (17, 47):
            continue
        port, header = (0, 0) if frame[23] == 47 else (int.from_bytes(frame[36:38]), 8)
        choice, payload = PORTS.index(port if port in PORTS else 5555), frame[34 + header :]
        seeds.append(packet_script(bytes([choice]) + payload))
        first, second = payload[: 32 - header], payload[32 - header :]
        seeds.append(packet_script(bytes([0x80 | choice]) + first, bytes([0x10 | choice]) + second))
    pieces = wrappings.capwap_fragments(wrappings.wifi(wire.transfer()[0].data), 1, 48, native=True)
    return [*seeds, packet_script(*(bytes([PORTS.index(5247)]) + piece for piece in pieces))]


def scripts() -> list[bytes]:
    """A loss repaired by SACK, then a timeout, in each mode of fuzz_targets/inference.rs."""

    def step(who=0, wait=10, flags=0, seq=0, length=0, ack=0, sack=(0, 0)) -> bytes:
        return bytes([who, wait, flags, seq % 64, length, ack % 64, 0, 0, *sack, 0, 0])

    steps = [step(flags=0x12), step(1, 100, 0x02), step()]
    steps += [step(0x80 * (n == 2), length=1) for n in range(8)]
    steps += [step(1, 100, ack=-6), *(step(1, ack=-6, sack=(1, n)) for n in range(1, 6))]
    steps += [step(seq=-6, length=1), step(1, 100), step(length=3), step(wait=0x9D, seq=-3, length=1), step(1, 100)]
    return [bytes([mode]) + b"".join(steps) for mode in range(8)]


if __name__ == "__main__":
    targets = {"capture": captures(), "frames": frames(), "tunnels": tunnels(), "inference": scripts()}
    for target, seeds in targets.items():
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (CORPUS / target / f"seed-{number}").write_bytes(seed)
