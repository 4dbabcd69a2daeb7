"""Large captures, as streams of bytes, so that they can be piped instead of stored."""

import struct
from collections.abc import Iterator

import numpy as np

MSS = 1448
_FILE_HEADER_BYTES = 24
_IP_OFFSETS = {1: 14, 113: 16, 276: 20}
_RAW_IP_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 128, 101)
_START_US = 1_700_000_000_000_000
_SYN, _ACK, _FIN = 0x02, 0x10, 0x01
_CLIENT, _SERVER = 0x0A000001, 0xC0000201

# A pcap record of IPv4 and TCP with room for one SACK block.
_RECORD = np.dtype(
    [
        *[(name, "<u4") for name in ("seconds", "microseconds", "captured", "wire")],
        *[(name, ">u2") for name in ("version", "length", "id", "fragment", "protocol", "ip_sum")],
        *[(name, ">u4") for name in ("src", "dst")],
        *[(name, ">u2") for name in ("src_port", "dst_port")],
        *[(name, ">u4") for name in ("seq", "ack")],
        *[(name, ">u2") for name in ("flags", "window", "tcp_sum", "urgent")],
        *[(name, ">u4") for name in ("option", "left", "right")],
    ]
)


class Recording:
    """A little-endian pcap of IPv4 traffic, to be repeated end to end between other addresses."""

    def __init__(self, pcap: bytes) -> None:
        self._pcap = pcap
        starts, at = [], _FILE_HEADER_BYTES
        while at < len(pcap):
            starts.append(at)
            at += 16 + struct.unpack_from("<I", pcap, at + 8)[0]
        self._starts = np.array(starts)
        self.packets = len(starts)

    def repeated(self, copies: int) -> Iterator[bytes]:
        data = np.frombuffer(self._pcap, np.uint8).copy()
        clock = self._starts[:, None] + np.arange(4)
        seconds = data[clock].view("<u4")
        source = self._starts + 16 + _IP_OFFSETS[struct.unpack_from("<I", self._pcap, 20)[0]] + 12
        yield self._pcap[:_FILE_HEADER_BYTES]
        for copy in range(copies):
            data[clock] = (seconds + copy * (seconds.max() - seconds.min() + 1)).astype("<u4").view(np.uint8)
            for address in (source, source + 4):
                data[address], data[address + 1] = 10 + copy // 256, copy % 256
            yield data[_FILE_HEADER_BYTES:].tobytes()


def _packets(time_us, *, forward, seq, ack, client=_CLIENT, flags=_ACK, length=0, sack=None) -> np.ndarray:
    rows = np.zeros(len(time_us), _RECORD)
    rows["seconds"], rows["microseconds"] = np.divmod(_START_US + time_us, 10**6)
    rows["captured"], rows["wire"], rows["length"] = 52, 52 + length, 52 + length
    rows["version"], rows["protocol"], rows["flags"], rows["window"] = 0x4500, 0x4006, 0x8000 | flags, 65535
    ends = [(client, 40000), (_SERVER, 5201)]
    (rows["src"], rows["src_port"]), (rows["dst"], rows["dst_port"]) = ends if forward else ends[::-1]
    rows["seq"], rows["ack"] = seq % 2**32, ack % 2**32
    if sack is not None:
        rows["option"], rows["left"], rows["right"] = 0x0101050A, sack[0] % 2**32, sack[1] % 2**32
    return rows


def _in_order(*parts: np.ndarray) -> bytes:
    rows = np.concatenate(parts, dtype=_RECORD)
    return rows[np.lexsort((rows["microseconds"], rows["seconds"]))].tobytes()


def wide_window(rounds: int, *, window: int = 100_000, lose_every: int = 10) -> Iterator[bytes]:
    """One flow that sends a whole window each round trip, and loses every tenth segment of it."""
    yield _RAW_IP_HEADER
    rtt_us = window
    offsets = np.arange(window)
    lost = offsets[offsets % lose_every == 0]
    arrived = offsets[offsets % lose_every != 0]
    for number in range(rounds):
        start_us, first = 3 * rtt_us * number, window * number * MSS
        held = (first + (arrived // lose_every * lose_every + 1) * MSS, first + (arrived + 1) * MSS)
        yield _in_order(
            _packets(start_us + offsets, forward=True, seq=first + offsets * MSS, ack=1, length=MSS),
            _packets(start_us + rtt_us + arrived, forward=False, seq=1, ack=first, sack=held),
            _packets(start_us + rtt_us + lost + 4, forward=True, seq=first + lost * MSS, ack=1, length=MSS),
            _packets(start_us + 2 * rtt_us + lost + 4, forward=False, seq=1, ack=first + (lost + lose_every) * MSS),
        )


def short_connections(count: int, *, batch: int = 10_000) -> Iterator[bytes]:
    """Connections from as many addresses, 20,000 a second. Each loses one of two segments, and half never close."""
    yield _RAW_IP_HEADER
    for first in range(0, count, batch):
        number = np.arange(first, min(first + batch, count))
        start_us, client = 50 * number, _CLIENT + number
        closes = number % 2 == 0
        script = [
            (0, {"forward": True, "seq": 0, "ack": 0, "flags": _SYN}),
            (10, {"forward": False, "seq": 0, "ack": 1, "flags": _SYN | _ACK}),
            (11, {"forward": True, "seq": 1, "ack": 1, "length": MSS}),
            (12, {"forward": True, "seq": 1 + MSS, "ack": 1, "length": MSS}),
            (22, {"forward": False, "seq": 1, "ack": 1, "sack": (1 + MSS, 1 + 2 * MSS)}),
            (25, {"forward": True, "seq": 1, "ack": 1, "length": MSS}),
            (35, {"forward": False, "seq": 1, "ack": 1 + 2 * MSS}),
            (36, {"forward": True, "seq": 1 + 2 * MSS, "ack": 1, "flags": _ACK | _FIN * closes}),
            (46, {"forward": False, "seq": 1, "ack": 1 + 2 * MSS + closes, "flags": _ACK | _FIN * closes}),
        ]
        yield _in_order(*(_packets(start_us + after_us, client=client, **fields) for after_us, fields in script))
