"""Writes the fuzzer's first inputs. From the project's root: `.venv/bin/python -m native.fuzz.seeds`."""

import gzip
import lzma
import struct
from pathlib import Path

import pyarrow as pa

from tests.support import wire

CORPUS = Path(__file__).with_name("corpus")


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
    return [*seeds, gzip.compress(seeds[0]), lzma.compress(seeds[0]), pa.compress(seeds[0], "zstd", asbytes=True)]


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
    for target, seeds in (("capture", captures()), ("inference", scripts())):
        (CORPUS / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (CORPUS / target / f"seed-{number}").write_bytes(seed)
