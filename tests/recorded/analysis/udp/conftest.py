import pytest

from lossprint.analysis.inputs.capture import read_capture
from tests.support.files import wire
from tests.support.udp import craft


@pytest.fixture
def save(tmp_path):
    def save(packets, name="first", beside=(), **options):
        frames = sorted([*craft.frames(packets), *beside], key=lambda frame: frame.time_ns)
        (tmp_path / name).write_bytes(wire.pcap(frames, **options))
        return tmp_path / name

    return save


@pytest.fixture
def read(save):
    def read(first, second=None, **options):
        return read_capture(save(first, **options), receiver=second and save(second, "second", **options))

    return read
