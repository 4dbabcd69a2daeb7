"""A hidden good and bad state, each with its own chance of loss, that may change at every packet."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.models.loss.families.common.family import SMALLEST, Family, Figures, Parameter, Values, probability
from lossprint.models.loss.families.common.hidden_chain import HiddenChain
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.schema.process import Exponential, State


class GilbertElliott(Family):
    """The model of netem's `gemodel`."""

    name = "gilbert_elliott"
    title = "Gilbert-Elliott"
    clocks = ("packets",)

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            probability("good_to_bad", "Chance, at each packet, of leaving the good state", low=SMALLEST),
            probability("bad_to_good", "Chance, at each packet, of leaving the bad state", low=SMALLEST),
            probability("loss_when_bad", "Chance of a loss in the bad state", low=SMALLEST),
            probability("loss_when_good", "Chance of a loss in the good state"),
        )

    def machine(self, values: Values) -> tuple[State, ...]:
        enter, leave, when_bad, when_good = values
        return (
            State(sojourn=Exponential(mean=1 / enter), next=(0.0, 1.0), loss_probability=when_good),
            State(sojourn=Exponential(mean=1 / leave), next=(1.0, 0.0), loss_probability=when_bad),
        )

    def summary(self, values: Values) -> Figures:
        return self.chain(values).figures()

    def likelihood(self, values: Values, gaps: Gaps) -> Floats:
        return self.chain(values).log_likelihoods(gaps)

    def starts(self, gaps: Gaps) -> list[Values]:
        slow: Values = [gaps.rate / 30, gaps.rate / 10, min(2.5 * gaps.rate, 0.9), gaps.rate / 2]
        bursty: list[Values] = [
            [min(1 / between, 0.5), min(1 / (size * within), 0.9), min(1 / within, 0.9), 0.05 / between]
            for size, within, between, _ in gaps.splits
        ]
        return [slow, *bursty]

    def canonical(self, values: Values) -> Values:
        enter, leave, when_bad, when_good = values
        return values if when_bad >= when_good else [leave, enter, when_good, when_bad]

    def chain(self, values: Values) -> HiddenChain:
        """The hidden chain, the good state first."""
        enter, leave, when_bad, when_good = values
        return HiddenChain(np.array([[-enter, enter], [leave, -leave]]), np.array([when_good, when_bad]), "packets")
