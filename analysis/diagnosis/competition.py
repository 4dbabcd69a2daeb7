"""Sets the causes' evidence against each other, for the path and then for each loss."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.diagnosis.calibration import calibration
from lossprint.analysis.diagnosis.causes import CAUSES
from lossprint.analysis.diagnosis.features.loss.background import as_usual, background
from lossprint.analysis.diagnosis.features.loss.darkness import outlasts_chance, too_brief
from lossprint.analysis.diagnosis.features.loss.packets import packets_of
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats, Mask
from lossprint.schema.summary.path import CauseVerdict

LIKELY = 0.7
"""A cause is named from this probability."""
MAIN_SHARE = 0.7
"""With no cause above this share of the losses, the verdict is `mixed`."""

_SURE = 0.6
_REAL_SHARE, _REAL_COUNT = 0.15, 5
_FEWEST_PACKETS = 100
"""Hardly any of the calibration's paths are shorter, so its probabilities say little of such a one."""
_SMALLEST = 0.01
_MOST_LOSSES = 20_000
"""The mechanisms are fitted to no more than these."""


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


def _of_losses(view: View, of_path: Floats) -> Floats:
    """The path's main cause weighs much with each loss, but cannot make an outage of it or undo one."""
    chances = calibration().loss.probabilities(loss_marks(view) | odds_of_path(of_path))
    is_outage = np.array([*CAUSES]) == "outage"
    chances[too_brief(view.packets, view.runs)] *= ~is_outage
    chances[outlasts_chance(view.packets, view.runs, bursty=[*CAUSES][of_path.argmax()] == "systemic")] = is_outage
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))


def _verdict(of_path: Floats, of_losses: Floats) -> CauseVerdict:
    """`mixed` needs two causes that each surely have a real part of the judged losses."""
    shares = np.bincount(of_losses.argmax(axis=1), minlength=len(CAUSES)) / len(of_losses)
    sure = np.count_nonzero(of_losses >= _SURE, axis=0)
    real = np.count_nonzero(sure >= max(_REAL_SHARE * len(of_losses), _REAL_COUNT))
    if real >= 2 and (shares.max() < MAIN_SHARE or of_path.max() < LIKELY or shares.argmax() != of_path.argmax()):
        return "mixed"
    return [*CAUSES][of_path.argmax()] if of_path.max() >= LIKELY else "unknown"


@dataclass(frozen=True)
class Contest:
    """How the causes did on a path."""

    view: View
    probabilities: Floats
    """In the order of `CAUSES`."""
    verdict: CauseVerdict
    labels: list[NDArray[np.str_]]
    """The cause of each loss, run by run."""

    @cached_property
    def of_rows(self) -> NDArray[np.str_]:
        """The same by the rows of the view's packets. It is empty for those that passed."""
        packets, firsts = self.view.packets, np.cumsum([0, *map(len, self.labels)])
        return np.append(np.concatenate(self.labels), "")[
            np.where(packets.lost, firsts[packets.run] + packets.loss, -1)
        ]


def view_of(timelines: Sequence[Timeline], aside: Sequence[Mask]) -> View | None:
    """None if there is no loss to judge."""
    if all(marks.all() for marks in aside):
        return None
    view = View(packets_of(timelines, aside, most_losses=_MOST_LOSSES))
    return view if view.packets.losses.any() else None


def compete(timelines: Sequence[Timeline], aside: Sequence[Mask]) -> Contest | None:
    """The losses marked in `aside` are not judged. A loss whose own cause is in doubt gets the path's."""
    if (view := view_of(timelines, aside)) is None:
        return None
    of_path, whole = calibration().path.probabilities(path_figures(view)), view
    if np.count_nonzero(view.packets.lost) < sum(map(len, aside)):
        whole = view.over(packets_of(timelines, aside))
    packets = whole.packets
    of_losses = _of_losses(whole, of_path)
    verdict = _verdict(of_path, of_losses[packets.judged[packets.lost]])
    if packets.count.sum() < _FEWEST_PACKETS:
        return Contest(view, of_path, "unknown", [np.full(len(marks), "unknown") for marks in aside])
    if np.count_nonzero(packets.losses) < _REAL_COUNT:
        verdict = "unknown"
    likeliest = np.array([*CAUSES])[of_losses.argmax(axis=1)]
    found = likeliest if verdict == "mixed" else np.where(of_losses.max(axis=1) >= _SURE, likeliest, verdict)
    found = np.where((found == "outage") & too_brief(packets, whole.runs), "unknown", found)
    if verdict in ("congestion", "mixed") and np.count_nonzero(found == "systemic") >= _REAL_COUNT:
        found = np.where((found == "congestion") & background(whole), "systemic", found)
    opening = packets.opening[packets.lost]
    found = np.where(opening & (verdict != "policer"), "congestion", found)
    if verdict == "systemic":
        found = np.where(opening & as_usual(packets)[packets.run[packets.lost]], "systemic", found)
    in_order = found[np.lexsort([packets.loss[packets.lost], packets.run[packets.lost]])]
    by_run = np.split(in_order, np.cumsum([len(marks) for marks in aside])[:-1])
    return Contest(
        view, of_path, verdict, [np.where(marks, "unknown", own) for marks, own in zip(aside, by_run, strict=True)]
    )
