"""A row comes as soon as the packets that settle it have come, though the pipe then stays open and silent."""

import select
import subprocess
import sys
import zlib
from dataclasses import replace

import pytest

from tests.support.files import wire


def segment(port, time_s, *, forward=True, payload=b"", **fields):
    ends, ports = wire.HOSTS[4], (port, 5201)
    (src, dst), (sport, dport) = (ends, ports) if forward else (ends[::-1], ports[::-1])
    tcp = wire.tcp_segment(payload, sport=sport, dport=dport, flags=0x10, win=60000, **fields)
    return wire.Frame(
        wire.START_NS + round(time_s * 1e9), wire.ip_packet(4, src, dst, 6, tcp, id=int(time_s * 10) + 20)
    )


END = wire.FIRST_SEQ + 1 + wire.SEGMENTS * wire.MSS
# A connection that says one word and then idles, the lossy transfer, and two later segments of it.
PACKETS = [
    segment(39999, -1, payload=b"hello", seq=1, ack=1),
    segment(39999, -0.98, forward=False, seq=1, ack=6),
    *wire.transfer(),
    segment(40000, 0.1, payload=bytes(wire.MSS), seq=END, ack=8),
    segment(40000, 0.12, forward=False, seq=8, ack=END + wire.MSS),
    segment(40000, 3, payload=bytes(wire.MSS), seq=END + wire.MSS, ack=8),
]


def flushed_gzip(data):
    packer = zlib.compressobj(wbits=31)
    return packer.compress(data) + packer.flush(zlib.Z_SYNC_FLUSH)


@pytest.mark.parametrize(
    ("data", "style"),
    [
        (wire.pcap(PACKETS, 101), "csv"),
        (wire.pcap([*PACKETS, replace(PACKETS[-1], data=bytes(99))], 101)[:-50], "table"),
        (wire.pcapng(PACKETS, [101]) + wire.block(0xBAD, bytes(999))[:500], "json"),
        (flushed_gzip(wire.pcap(PACKETS, 101)), "csv"),
    ],
    ids=["after a packet", "within a packet", "within another block", "compressed"],
)
def test_a_silent_pipe_keeps_no_row_back(data, style):
    command = [sys.executable, "-m", "lossprint", "losses", "-", "--format", style]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, bufsize=0, **pipes) as child:
        child.stdin.write(data)
        assert select.select([child.stdout], [], [], 30)[0], "nothing came while the pipe was open"
        assert b"40000" in child.stdout.read(4096)
        child.stdin.close()
        assert child.wait(timeout=60) == 0
