"""The learnt numbers, which `python -m scripts.calibrate` writes to calibration.json."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from scipy.special import softmax

from lossprint.base.arrays import Floats

FILE = Path(__file__).with_name("calibration.json")


class Weight(BaseModel):
    """What one figure is worth."""

    low: float
    high: float
    """A figure beyond those of the calibration's paths counts as the most extreme of them."""
    by_cause: list[float]
    """The log-odds that it adds to each cause, for each unit."""


class Regression(BaseModel):
    """A multinomial logistic regression."""

    intercepts: list[float]
    weights: dict[str, Weight]

    def probabilities(self, figures: Mapping[str, Floats | float]) -> Floats:
        """The last axis is the cause."""
        scores = np.array(self.intercepts)
        for name, weight in self.weights.items():
            scores = scores + np.multiply.outer(np.clip(figures[name], weight.low, weight.high), weight.by_cause)
        return np.asarray(softmax(scores, axis=-1))


class Reach(BaseModel):
    """How many times its own measure of doubt each figure's error stayed within, on nine policers in ten."""

    rate: float
    bucket: float


class Calibration(BaseModel):
    """All of them."""

    path: Regression
    """Which cause has the most losses."""
    loss: Regression
    """Which cause one loss has."""
    policer: Reach
    near_policer: Reach
    """For a path that `View.is_near`."""
    shaper_bucket: float
    """The same for a shaper's bucket."""


@cache
def calibration() -> Calibration:
    """Those that come with lossprint."""
    return Calibration.model_validate_json(FILE.read_bytes())
