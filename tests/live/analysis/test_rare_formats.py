"""Crafted captures that tshark checks, or has to convert."""

import shutil
import subprocess
from dataclasses import replace

import pytest

from lossprint.analysis.inputs.capture import read_capture
from tests.support.files import wire

PLAIN = wire.pcap(wire.wrapped(wire.transfer(), wire.ethernet))


@pytest.fixture
def save(tmp_path):
    def write(data):
        (tmp_path / "capture").write_bytes(data)
        return tmp_path / "capture"

    return write


@pytest.mark.needs("tshark")
def test_tshark_agrees_that_the_crafted_wrappings_hold_tcp(save):
    link_types, wraps = zip(*wire.WRAPPINGS.values(), strict=True)
    packet = wire.transfer()[3]
    frames = [replace(packet, data=wrap(packet.data), interface=n) for n, wrap in enumerate(wraps)]
    command = ["tshark", "-r", save(wire.pcapng(frames, link_types)), "-T", "fields", "-e", "tcp.len"]
    lengths = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert dict(zip(wire.WRAPPINGS, lengths, strict=True)) == dict.fromkeys(wire.WRAPPINGS, str(wire.MSS))


@pytest.mark.needs("editcap", "tshark")
@pytest.mark.parametrize("kind", ["snoop", "k12text"])
def test_other_formats_go_through_tshark(save, tmp_path, kind):
    subprocess.run([shutil.which("editcap"), "-F", kind, save(PLAIN), tmp_path / kind], check=True)
    assert read_capture(tmp_path / kind).losses["seq"].tolist() == [wire.LOST_SEQ]


@pytest.mark.needs("tshark")
def test_other_link_types_go_through_tshark(save):
    def wifi(ip):
        return b"\x08\0\0\0" + b"\x02" * 18 + b"\0\0\xaa\xaa\x03\0\0\0\x08\0" + ip

    capture = save(wire.pcap(wire.wrapped(wire.transfer(), wifi), 105))
    assert read_capture(capture).losses["seq"].tolist() == [wire.LOST_SEQ]
