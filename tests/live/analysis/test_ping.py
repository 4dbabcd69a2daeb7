import subprocess

import pytest

from tests.support.inputs import read_runs


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "losses.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_runs(path, **options)

    return read


@pytest.mark.needs("ping")
def test_real_ping(read):
    command = ["ping", "-D", "-O", "-c", "3", "-i", "0.2", "127.0.0.1"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    (trace,) = read("\n".join(line.replace("3 received", "2 received") for line in lines if "seq=2" not in line))
    assert (trace.packets.at.tolist(), trace.packets.end) == ([1], 3)
    assert trace.time.start < trace.time.at[0] < trace.time.end
