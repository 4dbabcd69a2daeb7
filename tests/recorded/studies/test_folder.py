import pytest

from lossprint import LossprintError
from lossprint.studies.folder import StudyFolder, read_outcome
from lossprint.workflows.study import choose_study
from tests.support import ROOT

FIXTURE = ROOT / "tests/fixtures/v1/study_trial.json"


def test_an_outcome_of_format_1_opens():
    run = read_outcome(FIXTURE).whole
    assert run.duration_s == pytest.approx(6, abs=0.15)
    assert run.goodput_bps() == pytest.approx(run.utilisation("router>sink", 1e7) * 1e7 * 1000 / 1040, rel=0.05)
    assert len(run.losses) == run.links["router>sink"].dropped_packets > 0


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda text: text[:200], "is damaged. Delete it"),
        (lambda text: '{"format_version": 1, "periods": []}', "is damaged. Delete it"),
        (lambda text: text.replace('"format_version":1', '"format_version":2'), "version 2.*Upgrade"),
    ],
)
def test_a_damaged_or_newer_outcome_is_refused(tmp_path, damage, complaint):
    (tmp_path / "trial.json").write_text(damage(FIXTURE.read_text()))
    with pytest.raises(LossprintError, match=complaint):
        read_outcome(tmp_path / "trial.json")


def test_a_trial_that_fell_behind_is_named_apart(tmp_path):
    folder = StudyFolder(tmp_path)
    done, other, *_ = choose_study("scalable-tcp", engine="lab", preset="tiny", model=None, seed=0).distinct_trials()
    folder.save(done, read_outcome(FIXTURE).model_copy(update={"fell_behind": "late"}))
    assert [file.name for file in folder.trials.iterdir()] == [f"{done.name}.late.json"]
    assert folder.load(done).fell_behind == "late"
    with pytest.raises(LossprintError, match="Run the study again"):
        folder.load(other)
