import pytest

from tests.support.files.inputs import read_runs


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as the content of a file."""

    def read(content, **hints):
        path = tmp_path / "losses.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_runs(path, **hints)

    return read
