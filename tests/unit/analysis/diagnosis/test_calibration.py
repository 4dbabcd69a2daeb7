import numpy as np
import pandas as pd
import pytest

from lossprint.analysis.diagnosis import competition
from lossprint.analysis.diagnosis.calibration import calibration
from lossprint.analysis.diagnosis.causes import CAUSES
from scripts.calibrate import regress
from tests.support.synthetic import transfers


def test_the_stored_weights_are_for_the_figures_that_the_causes_give():
    timeline = transfers.random_loss()
    view = competition.view_of([timeline], [np.zeros(len(timeline.transfer.losses), dtype=bool)])
    assert [*calibration().path.weights] == [*competition.path_figures(view)]
    assert [*calibration().loss.weights] == [*competition.loss_marks(view), *competition.odds_of_path(np.full(4, 0.25))]


def test_the_regression_recovers_the_chances_that_made_its_data():
    rng = np.random.default_rng(1)
    figure = rng.uniform(-2, 2, 4000)
    causes = np.where(rng.random(len(figure)) < 1 / (1 + np.exp(-2 * figure)), "policer", "systemic")
    learnt = regress(pd.DataFrame({"figure": figure}), causes)
    chances = learnt.probabilities({"figure": np.array([-1, 0, 1, 2, 50])})[:, [*CAUSES].index("policer")]
    assert chances == pytest.approx([0.12, 0.5, 0.88, 0.98, 0.98], abs=0.04)
