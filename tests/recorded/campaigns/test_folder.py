import json
import shutil

import pytest

import lossprint
from lossprint import LossprintError, LossprintWarning
from lossprint.campaigns.folder import campaign_at
from tests.support import ROOT


@pytest.fixture
def file(tmp_path):
    """A campaign of format version 1 that ran on lab hosts, one of which was down."""
    shutil.copytree(ROOT / "tests/fixtures/v1/campaign", tmp_path, dirs_exist_ok=True)
    (tmp_path / "results").rename(tmp_path / "fleet.results")
    return tmp_path / "fleet.yaml"


@pytest.fixture
def folder(file):
    return file.with_suffix(".results")


def test_version_1_opens_by_its_file_and_by_its_folder(file, folder):
    status, runs = lossprint.campaign(file).status(), lossprint.campaign(folder).runs()
    assert lossprint.campaign(folder).status() == status
    assert (status.cycle, status.planned, status.done, status.failed) == (1, 2, 1, 1)
    assert [(failure.destination, failure.cause) for failure in status.failures] == [("c", "unreachable")]
    assert runs[["source", "destination", "streams", "status"]].to_numpy().tolist() == [["a", "b", 1, "captured"]]
    assert runs.loss_rate[0] == pytest.approx(0.03, rel=0.4)
    assert campaign_at(file).runs == campaign_at(folder).runs == folder / "runs"


def test_the_store_variable_moves_the_results(file, monkeypatch, tmp_path):
    monkeypatch.setenv("LOSSPRINT_STORE", str(tmp_path / "store"))
    assert lossprint.campaign(file).folder == tmp_path / "store/campaigns/fleet"
    assert lossprint.campaign(file).runs().empty
    with pytest.raises(LossprintError, match="There are no runs in"):
        campaign_at(file)


def test_an_edited_file_keeps_the_runs_that_it_still_asks_for(file):
    file.write_text(file.read_text().replace("streams: 1", "streams: [1, 2]"))
    status = lossprint.campaign(file).status()
    assert (status.done, status.failed, status.pending) == (1, 1, 2)


def test_a_deleted_run_is_wanted_again(file, folder):
    shutil.rmtree(folder / "runs/a--b")
    status = lossprint.campaign(file).status()
    assert (status.done, status.pending) == (0, 1)


def test_a_copy_of_a_run_does_not_count_twice(file, folder):
    [run] = folder.glob("runs/a--b/c*")
    shutil.copytree(run, run.with_name(f"{run.name} copy"))
    with pytest.warns(LossprintWarning, match="did not put it there"):
        assert len(lossprint.campaign(file).runs()) == 1


def test_a_damaged_run_spoils_only_its_paths_report(file, folder):
    [table] = folder.glob("runs/a--b/*/losses.parquet")
    table.write_bytes(b"rot")
    with pytest.warns(LossprintWarning, match="is damaged"):
        page = lossprint.campaign(file).report().read_text()
    assert "losses.parquet is damaged" in page


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "is damaged"), ('{"format_version": 1}', "is damaged"), (json.dumps({"format_version": 2}), "Upgrade")],
)
def test_damaged_or_newer_settings_are_refused(folder, text, message):
    (folder / "campaign.json").write_text(text)
    with pytest.raises(LossprintError, match=message):
        lossprint.campaign(folder)
