"""`python -m scripts.calibrate`: learn the diagnosis's numbers from paths drawn at random and run in virtual time."""

import argparse
import math
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special

from benchmarks.support.virtual_paths import truth
from benchmarks.support.virtual_paths.corpus import CALIBRATION, Case, each
from lossprint.analysis.diagnosis import calibration, competition
from lossprint.analysis.diagnosis.causes import CAUSES
from lossprint.analysis.diagnosis.diagnose import shows_delay
from lossprint.analysis.diagnosis.features.bottleneck import capacity, describe, drain
from lossprint.analysis.diagnosis.features.loss.policing import Fitted, policed
from lossprint.analysis.diagnosis.features.too_large import too_large
from lossprint.analysis.diagnosis.findings.shaper import bucket_of
from lossprint.base.estimate import CONFIDENCE
from lossprint.base.files import write_text

_LOSSES_A_PATH = 40
_PENALTY = 5.0
"""On the squared weights of standardized figures. Held-out paths do as well with less, but real captures do worse."""


@dataclass
class Sample:
    """What one path teaches."""

    cause: str = "none"
    figures: dict[str, float] = field(default_factory=dict)
    losses: pd.DataFrame | None = None
    """The marks of some of its losses, with each one's true `cause`."""
    errors: dict[str, float] = field(default_factory=dict)
    """Of each fitted figure, over its own measure of doubt."""


def _error(fitted: Fitted, true: float) -> float:
    return abs(math.log(fitted.value / true)) / fitted.doubt


def sample(case: Case) -> Sample:
    """Measure one path as `diagnose` does."""
    timelines, facts = [timeline for timeline in case.timelines if shows_delay(timeline)], case.facts
    found = Sample(truth.main_cause(case.drops, facts))
    if "shaper_bps" in facts and timelines:
        bottleneck = describe(timelines, *capacity([drain(timeline) for timeline in timelines]), [])
        if bucket := bucket_of(timelines, bottleneck):
            found.errors["shaper bucket"] = _error(bucket, facts["bucket_bytes"])
    view = competition.view_of(timelines, [too_large(timeline.transfer) for timeline in timelines])
    if view is None or found.cause not in CAUSES:
        return found
    if found.cause == "policer" and (fitted := policed(view)):
        name = "near policer" if view.is_near else "policer"
        found.errors[f"{name} rate"] = _error(fitted[0], facts["policer_bps"])
        found.errors[f"{name} bucket"] = _error(fitted[1], facts["bucket_bytes"])
    found.figures, packets = competition.path_figures(view), view.packets
    true = [truth.causes_of(timeline.transfer.losses, case.drops) for timeline in timelines]
    causes = [true[run][loss] for run, loss in zip(packets.run[packets.lost], packets.loss[packets.lost], strict=True)]
    losses = pd.DataFrame(competition.loss_marks(view)).assign(cause=causes)
    losses = losses[losses["cause"].isin(CAUSES)]
    found.losses = losses.sample(min(len(losses), _LOSSES_A_PATH), random_state=case.seed)
    return found


def regress(figures: pd.DataFrame, causes: Sequence[str]) -> calibration.Regression:
    """By penalized likelihood, which statsmodels has only with the lasso."""
    low, high = figures.quantile(0.002), figures.quantile(0.998)
    clipped = figures.clip(low, high, axis="columns")
    mean, spread = clipped.mean(), clipped.std().replace(0, 1)
    rows = np.column_stack([np.ones(len(figures)), (clipped - mean) / spread])
    true = np.array([[cause == name for name in CAUSES] for cause in causes])
    penalty = np.append(0, np.full(len(mean), _PENALTY))[:, None]

    def cost(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(-1, len(CAUSES))
        logs = special.log_softmax(rows @ weights, axis=1)
        slope = rows.T @ (np.exp(logs) - true) + 2 * penalty * weights
        return -logs[true].sum() + (penalty * weights**2).sum(), slope.ravel()

    best = optimize.minimize(cost, np.zeros(rows.shape[1] * len(CAUSES)), jac=True, method="L-BFGS-B").x
    intercepts, *rest = best.reshape(-1, len(CAUSES))
    slopes = np.array(rest) / spread.to_numpy()[:, None]
    return calibration.Regression(
        intercepts=(intercepts - mean.to_numpy() @ slopes).round(3).tolist(),
        weights={
            name: calibration.Weight(low=round(low[name], 3), high=round(high[name], 3), by_cause=own.round(3).tolist())
            for name, own in zip(figures, slopes, strict=True)
        },
    )


def learn(samples: Sequence[Sample]) -> calibration.Calibration:
    """First the paths' causes, and with those the single losses'."""
    lossy = [one for one in samples if one.figures]
    path = regress(pd.DataFrame([one.figures for one in lossy]), [one.cause for one in lossy])
    losses = pd.concat(
        [one.losses.assign(**competition.odds_of_path(path.probabilities(one.figures))) for one in lossy]
    )
    reach = pd.DataFrame([one.errors for one in samples]).quantile(CONFIDENCE).round(2)
    return calibration.Calibration(
        path=path,
        loss=regress(losses.drop(columns="cause"), losses["cause"]),
        policer=calibration.Reach(rate=reach["policer rate"], bucket=reach["policer bucket"]),
        near_policer=calibration.Reach(rate=reach["near policer rate"], bucket=reach["near policer bucket"]),
        shaper_bucket=reach["shaper bucket"],
    )


def save(learnt: calibration.Calibration) -> None:
    """With a line for each figure."""
    write_text(
        calibration.FILE, re.sub(r"\n {7,}|\n {6}(?=[}\d-])|\n {4}(?=])", " ", learnt.model_dump_json(indent=2)) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the paths, and find them again.")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        save(learn(each(sample, keep or Path(scratch), CALIBRATION)))
    print(f"Wrote {calibration.FILE} from {len(CALIBRATION):,} paths.")


if __name__ == "__main__":
    main()
