"""Bolot's conditional model: a packet's fate depends on that of the packet before it."""

import math

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.models.loss.families.common.family import SMALLEST, Family, Figures, Values, probability
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.schema.process import Exponential, State


class Gilbert(Family):
    """Runs of delivered and of lost packets, both geometric. A burst is a run of losses."""

    name = "gilbert"
    title = "Gilbert"
    clocks = ("packets",)
    parameters = (
        probability("loss_after_delivery", "Chance of a loss after a delivered packet", low=SMALLEST),
        probability("loss_after_loss", "Chance of a loss after a lost packet", high=1 - 1e-9),
    )

    def machine(self, values: Values) -> tuple[State, ...]:
        enter, stay = values
        return (
            State(sojourn=Exponential(mean=1 / enter), next=(0.0, 1.0)),
            State(sojourn=Exponential(mean=1 / (1 - stay)), next=(1.0, 0.0), loss_probability=1.0),
        )

    def summary(self, values: Values) -> Figures:
        enter, stay = values
        return Figures(enter / (enter + 1 - stay), 1 / (1 - stay), 1 + 1 / enter, 1.5)

    def likelihood(self, values: Values, gaps: Gaps) -> Floats:
        enter, stay = min(values[0], 1 - SMALLEST), values[1]
        next_lost = np.where(gaps.from_loss, max(stay, 1e-300), self.summary(values).rate)
        delivered = np.log1p(-next_lost) + (gaps.length - 1) * math.log1p(-enter) + gaps.to_loss * math.log(enter)
        return np.where(gaps.length > 0, delivered, gaps.to_loss * np.log(next_lost))

    def starts(self, gaps: Gaps) -> list[Values]:
        repeats = int(np.sum(gaps.whole == 1))
        return [[(gaps.losses - repeats) / max(gaps.length.sum(), 1), repeats / (gaps.losses + 1)]]
