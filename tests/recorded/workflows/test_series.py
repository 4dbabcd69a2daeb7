"""Probe logs and series, from `fit` to `validate`."""

import json

import numpy as np
import pandas as pd
import pytest

import lossprint
from lossprint.models.loss.file import build_model
from tests.support import SHARED, invoke, links


def written(path, lost, interval_s=0.1):
    pd.DataFrame({"time": np.arange(len(lost)) * interval_s, "lost": lost.astype(int)}).to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    return [written(folder / f"{n}.csv", links.gilbert(np.random.default_rng(n), 30_000, 0.01)) for n in (1, 2)]


def test_a_model_passes_against_another_log_of_its_link_and_the_report_shows_it(logs, tmp_path):
    lossprint.fit(logs[0], out=tmp_path)
    result = lossprint.validate(tmp_path, logs)
    assert (result.verdict, result.summary["bernoulli_verdict"]) == ("pass", "fail")
    assert result.summary["notes"] == ["1 of the 2 runs are left out, as the model was fitted to them."]
    page = result.report.read_text()
    assert "Real beside simulated" in page
    assert "passes against these probes" in page
    assert "no test of what it predicts" in lossprint.validate(tmp_path, logs[0]).answer


def test_a_wrong_model_fails_against_probes_with_its_own_exit_status(logs, tmp_path):
    build_model("gilbert", loss_after_delivery=0.03, loss_after_loss=0.65).save(tmp_path / "model.json")
    printed = json.loads(invoke("validate", tmp_path, logs[1], "--format", "json", status=3).stdout)
    figures = printed["loads"][0]["figures"]
    assert (figures["loss_rate"]["verdict"], figures["mean_run"]["verdict"]) == ("fail", "pass")


def test_a_model_that_fails_says_so_in_the_answer_the_report_and_the_export(logs, tmp_path):
    analysis = lossprint.fit(logs[0], out=tmp_path / "fit", family="bernoulli")
    assert "does not reproduce" in analysis.answer
    assert "Nothing was found that weakens" not in analysis.report.read_text()
    assert "does not reproduce" in lossprint.load_model(tmp_path / "fit").advice[0]


def test_stamps_of_whole_seconds_make_no_cycle(tmp_path):
    lost = links.independent(np.random.default_rng(0), 6000, 0.05)
    pd.DataFrame({"time": np.arange(6000) // 10, "lost": lost.astype(int)}).to_csv(tmp_path / "log.csv", index=False)
    analysis = lossprint.fit(tmp_path / "log.csv")
    assert (analysis.model.family, analysis.summary["findings"]) == ("bernoulli", [])
    assert analysis.model.path.packet_rate_per_s == pytest.approx(10, rel=0.01)


@pytest.mark.shared
@pytest.mark.filterwarnings("ignore::lossprint.LossprintWarning")
def test_starlinks_cycle_is_found_in_the_log_of_a_prober_that_waits():
    analysis = lossprint.analyze(SHARED / "traces/raw/starlink-lagos.txt.xz")
    (cycle,) = (each for each in analysis.summary["findings"] if each["kind"] == "periodic_loss")
    assert analysis.summary["losses"]["count"] == 169
    assert cycle["period_s"] == pytest.approx(15, abs=0.01)
    assert analysis.model.values["period_s"] == pytest.approx(15, abs=0.01)
