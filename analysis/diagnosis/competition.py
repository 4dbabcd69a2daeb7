"""Sets the causes' evidence against each other, for the path and then for each loss."""

import numpy as np

from lossprint.analysis.diagnosis.causes import CAUSES
from lossprint.analysis.diagnosis.features.view import View
from lossprint.base.arrays import Floats, Mask
from lossprint.schema.summary.path import CauseVerdict

LIKELY = 0.7
"""A cause is named from this probability."""
MAIN_SHARE = 0.7
"""With no cause above this share of the losses, the verdict is `mixed`."""

_SURE = 0.8
_REAL_SHARE, _REAL_COUNT = 0.2, 5
_SMALLEST = 1e-3


def path_figures(view: View) -> dict[str, float]:
    """Every cause's evidence."""
    return {name: float(value) for cause in CAUSES.values() for name, value in cause.evidence(view).items()}


def loss_marks(view: View) -> dict[str, Floats]:
    """Every cause's marks."""
    return {name: values for cause in CAUSES.values() for name, values in cause.marks(view).items()}


def odds_of_path(probabilities: Floats) -> dict[str, Floats]:
    """What the path as a whole says, as figures for one of its losses."""
    odds = np.log((probabilities + _SMALLEST) / (1 - probabilities + _SMALLEST))
    return {f"odds of {cause}": odds[..., place] for place, cause in enumerate(CAUSES)}


def verdict_of(of_path: Floats, of_losses: Floats, judged: Mask) -> CauseVerdict:
    """`mixed` needs two causes that each surely have a real part of the judged losses."""
    shares = np.bincount(of_losses[judged].argmax(axis=1), minlength=len(CAUSES)) / np.count_nonzero(judged)
    sure = np.count_nonzero(of_losses[judged] >= _SURE, axis=0)
    real = np.count_nonzero(sure >= max(_REAL_SHARE * np.count_nonzero(judged), _REAL_COUNT))
    if real >= 2 and (shares.max() < MAIN_SHARE or of_path.max() < LIKELY or shares.argmax() != of_path.argmax()):
        return "mixed"
    return [*CAUSES][of_path.argmax()] if of_path.max() >= LIKELY else "unknown"


def labels_of(of_losses: Floats, verdict: CauseVerdict) -> np.ndarray:
    """A loss whose own cause is in doubt gets the path's."""
    likeliest = np.array([*CAUSES])[of_losses.argmax(axis=1)]
    return likeliest if verdict == "mixed" else np.where(of_losses.max(axis=1) >= LIKELY, likeliest, verdict)
