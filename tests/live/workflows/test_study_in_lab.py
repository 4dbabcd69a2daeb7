"""What only the lab shows: a study's trial in real time, with a congestion control loaded into this kernel."""

import numpy as np
import pytest

from lossprint.studies.folder import StudyFolder
from lossprint.workflows.study import choose_study, run_share

pytestmark = [pytest.mark.lab, pytest.mark.root, pytest.mark.needs("clang", "bpftool")]


def test_a_trial_runs_in_real_time(tmp_path):
    study = choose_study("scalable-tcp", engine="lab", preset="tiny", model=None, seed=0)
    trials = study.distinct_trials()
    run_share(study, tmp_path, shares=len(trials))
    run = StudyFolder(tmp_path).load(trials[0]).whole
    assert run.goodput_bps() > 1e5
    assert 0 < np.max(run.windows_packets) <= trials[0].flows[0].max_window_packets
