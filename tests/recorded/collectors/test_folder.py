import pytest

from lossprint.collectors.failure import RunError
from lossprint.collectors.run.folder import claimed, remove_abandoned


def test_someone_elses_capture_is_never_overwritten(tmp_path):
    (tmp_path / "sender.pcap").write_text("theirs")
    with pytest.raises(RunError, match="would overwrite"), claimed(tmp_path):
        pass
    assert [path.read_text() for path in tmp_path.iterdir()] == ["theirs"]


def test_a_failed_run_removes_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").touch()
    with claimed(tmp_path):
        (tmp_path / "sender.pcap.zst").touch()
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_file_in_the_way_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(RunError, match=r"Cannot record a run in .*file/run"), claimed(tmp_path / "file/run"):
        pass


def test_removes_what_killed_callers_left_and_nothing_else(tmp_path):
    for name in (
        "killed/.unfinished",
        "killed/sender.pcap",
        "whole/.unfinished",
        "whole/run.json",
        "whole/sender.pcap",
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    with claimed(tmp_path / "running"):
        (tmp_path / "running/sender.pcap").touch()
        remove_abandoned(tmp_path)
        assert sorted(path.parent.name for path in tmp_path.glob("*/sender.pcap")) == ["running", "whole"]
        assert not (tmp_path / "killed").exists()
