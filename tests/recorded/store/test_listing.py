import shutil

import pytest

from lossprint import LossprintError
from lossprint.schema.listing import Note
from lossprint.store.listing import entries, noting_failure, write_note
from tests.support import FIXTURES


def test_each_result_is_listed_once(tmp_path):
    for name in ("campaigns/a/index.html", "campaigns/a/paths/p/report.html", "studies/r/s/report.html"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert {entry.page for entry in entries(tmp_path)} == {"campaigns/a/index.html", "studies/r/s/report.html"}


def test_a_measurement_of_the_first_release_has_its_hosts_and_result_and_a_damaged_one_its_name(tmp_path):
    for name in ("old", "cut", "failed/runs"):
        (tmp_path / "measurements" / name).mkdir(parents=True)
    shutil.copy(FIXTURES / "v1/results/summary.json", tmp_path / "measurements/old")
    (tmp_path / "measurements/cut/summary.json").write_text('{"path": ')
    (tmp_path / "measurements/cut/.listing.json").write_text("[")
    found = {entry.folder.partition("/")[2]: entry for entry in entries(tmp_path)}
    assert " → " in found["old"].title
    assert found["old"].result
    assert found["old"].loss_rate.low < found["old"].loss_rate.value
    assert (found["cut"].title, found["failed"].page) == ("cut", None)


def test_a_failure_is_listed_until_its_step_succeeds(tmp_path):
    write_note(folder := tmp_path / "measurements/m", Note(title="a → b", time=5))
    for step, error in (("measure", LossprintError("No route.")), ("export", KeyboardInterrupt())):
        with pytest.raises(type(error)), noting_failure(folder, step):
            raise error
    [entry] = entries(tmp_path)
    assert (entry.title, entry.time, entry.problems["measure"]) == ("a → b", 5, "No route.")
    with noting_failure(folder, "measure"):
        pass
    assert list(entries(tmp_path)[0].problems) == ["export"]
