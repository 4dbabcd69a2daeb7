"""Trials of a second or two show that each study runs on real TCP, but not what it finds."""

import numpy as np
import pytest

from lossprint.studies.folder import StudyFolder
from lossprint.studies.papers import STUDIES
from lossprint.workflows.study import choose_study, run_share

pytestmark = [pytest.mark.lab, pytest.mark.root, pytest.mark.needs("clang", "bpftool")]


@pytest.mark.parametrize("name", STUDIES)
def test_a_tiny_study(tmp_path, name):
    """The page is left undrawn, as that is costly and the same for both engines."""
    study = choose_study(name, engine="lab", preset="tiny", model=None, seed=0)
    run_share(study, tmp_path, jobs=4)
    outcomes = {trial.name: StudyFolder(tmp_path).load(trial) for trial in study.distinct_trials()}
    runs = [outcome.whole for outcome in outcomes.values()]
    assert np.median([run.goodput_bps() for run in runs]) > 2e5
    assert all(np.any(run.windows_packets) for run in runs if run.times_s)
    results = study.results(outcomes)
    assert np.mean([claim.ours.value is not None for claim in study.claims(results)]) > 0.5
    assert all(len(series.x) == len(series.y) for chart in study.charts(results) for series in chart.series)
