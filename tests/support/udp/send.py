"""Sends UDP that no installed program does. Run on a lab host: python send.py KIND ADDRESS."""

import random
import socket
import struct
import sys
import time

PORT = 5004
UDP_SEGMENT = 103


def call(rng):
    """Audio whose numbers wrap and video in frames, with RTCP and STUN on the same port."""
    for tick in range(400):
        batch = [struct.pack("!BBHII", 0x80, 0, (65_400 + tick) % 65_536, 80 * tick, 0xA0D10) + bytes(80)]
        for part in range(3 * (tick % 3 == 0)):
            header = struct.pack("!BBHII", 0x80, 96 | 0x80 * (part == 2), 900 + tick + part, 900 * tick, 0x51DE0)
            batch.append(header + bytes(rng.randrange(600, 1200)))
        if tick % 80 == 5:
            batch.append(struct.pack("!BBHI", 0x80, 200, 6, 0xA0D10) + rng.randbytes(20))
        if tick % 100 == 7:
            batch.append(struct.pack("!HHI", 1, 0, 0x2112A442) + rng.randbytes(12))
        yield batch


def batches(rng):
    """Like QUIC with GSO: several encrypted datagrams in each write, the last of them sometimes short."""
    for _ in range(300):
        sizes = [1200] * rng.randrange(1, 6) + [300] * (rng.random() < 0.3)
        yield [b"".join(b"\x43connid01" + rng.randbytes(24) + bytes(size - 33) for size in sizes)]


def alike(_):
    for _ in range(400):
        yield [b"x" * 200] * 2


if __name__ == "__main__":
    kind, address = sys.argv[1:]
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as out:
        if kind == "batches":
            out.setsockopt(socket.SOL_UDP, UDP_SEGMENT, 1200)
        for batch in globals()[kind](random.Random(1)):
            for payload in batch:
                out.sendto(payload, (address, PORT))
            time.sleep(0.01)
