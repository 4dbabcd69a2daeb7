"""Old versions of pcap, every compression, and link types that nothing reads."""

import bz2
import gzip
import lzma
import struct
import subprocess
from dataclasses import replace

import pyarrow as pa
import pytest

from lossprint.analysis.inputs.capture import read_capture
from lossprint.base.errors import LossprintError
from tests.support.files import wire, wrappings

FRAMES = wire.wrapped(wire.transfer(), wire.ethernet)
COMPRESSORS = {
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "bzip2": bz2.compress,
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}
FDDI = 10
FDDI_HEADER = b"\x50" + b"\2" * 12
OVER_FDDI = wire.wrapped(wire.transfer(), lambda ip: FDDI_HEADER + wrappings.snap(ip))


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "capture").write_bytes(data)
        return read_capture(tmp_path / "capture", series=False)

    return read


def warnings_of(tables):
    assert tables.losses["seq"].tolist() == [wire.LOST_SEQ]
    assert tables.flows["payload_bytes"].tolist() == [11 * wire.MSS]
    return " ".join(tables.warnings)


def old_pcap(version, swapped, order="<"):
    data = struct.pack(f"{order}IHHiIII", 0xA1B2C3D4, *version, 0, 0, 96, 1)
    for frame in FRAMES:
        lengths = [len(frame.data[:96]), len(frame.data)][:: -1 if swapped else 1]
        data += struct.pack(f"{order}4I", *divmod(frame.time_ns // 1000, 10**6), *lengths) + frame.data[:96]
    return data


def snoop(frames):
    data = b"snoop\0\0\0" + struct.pack("!II", 2, 4)
    for frame in frames:
        size, padded = len(frame.data), frame.data + bytes(-len(frame.data) % 4)
        data += struct.pack("!6I", size, size, 24 + len(padded), 0, *divmod(frame.time_ns // 1000, 10**6)) + padded
    return data


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("version", "swapped"), [((2, 2), True), ((2, 3), True), ((2, 3), False), ((543, 0), True)])
def test_old_versions_of_pcap(read, version, swapped, order):
    assert not warnings_of(read(old_pcap(version, swapped, order)))


@pytest.mark.needs("tshark")
def test_tshark_agrees_on_the_lengths_of_an_old_pcap():
    command = ["tshark", "-r", "-", "-T", "fields", "-e", "frame.len"]
    lengths = subprocess.run(command, input=old_pcap((2, 2), True), capture_output=True, check=True).stdout.split()
    assert list(map(int, lengths)) == [len(frame.data) for frame in FRAMES]


@pytest.mark.parametrize("name", ["bzip2", "lz4"])
def test_compression_with_several_members_or_a_cut(read, name):
    compress, plain = COMPRESSORS[name], wire.pcap(FRAMES)
    assert not warnings_of(read(compress(plain[:1001]) + compress(b"") + compress(plain[1001:])))
    assert "cut short" in warnings_of(read(compress(plain) + compress(plain[24:])[:40]))


@pytest.mark.needs("tshark")
@pytest.mark.parametrize("data", [snoop(FRAMES), wire.pcap(OVER_FDDI, FDDI)], ids=["container", "link type"])
def test_what_goes_through_tshark_may_be_compressed_in_ways_that_it_lacks(read, data):
    assert not warnings_of(read(lzma.compress(COMPRESSORS["lz4"](bz2.compress(data)))))


@pytest.mark.needs("tshark")
def test_the_frames_of_a_foreign_container_are_decoded_and_counted_like_any(read):
    frames = [*wire.wrapped(wire.transfer(), wire.vxlan), replace(FRAMES[-1], data=wire.ethernet(bytes(60), 0x88B5))]
    assert "1 packet(s) of EtherType 0x88b5" in warnings_of(read(snoop(frames)))


@pytest.mark.needs("tshark")
def test_what_tshark_leaves_out_is_counted(read):
    unknown = replace(FRAMES[-1], data=FDDI_HEADER + b"\xaa\xaa\3\0\0\0\x12\x34" + bytes(60))
    whole = wire.pcap([*OVER_FDDI, unknown, unknown, unknown], FDDI)
    warnings = warnings_of(read(gzip.compress(whole[:-10])[:-4]))
    assert "2 packet(s) that could hold TCP" in warnings
    assert "capture is cut short or damaged" in warnings
    assert "lossprint-" not in warnings


@pytest.mark.needs("tshark")
@pytest.mark.parametrize(
    ("data", "number"),
    [
        (wire.pcap(FRAMES, 147), 147),
        (gzip.compress(wire.pcap(FRAMES, 4000)), 4000),
        (wire.pcapng(FRAMES, [4001]), 4001),
    ],
    ids=["private", "unassigned", "pcapng"],
)
def test_a_link_type_that_nothing_reads_is_an_error_with_its_number(read, data, number):
    with pytest.raises(LossprintError, match=f"capture has link type {number}, .*editcap -T"):
        read(data)


def test_each_unknown_link_type_among_several_interfaces_is_counted(read):
    strays = [replace(FRAMES[-1], interface=interface) for interface in (1, 2, 2)]
    warning = warnings_of(read(wire.pcapng(FRAMES + strays, [1, 147, 4000])))
    assert "2 packet(s) of link type 4000, 1 of link type 147 were left out" in warning
