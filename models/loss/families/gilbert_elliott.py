"""A hidden good and bad state, each with its own chance of loss, that may change at every packet."""

import numpy as np

from lossprint.models.loss.family import SMALLEST, Family, Figures, Parameter, Values, probability
from lossprint.models.loss.hidden_chain import HiddenChain
from lossprint.models.loss.process import Exponential, State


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

    def chain(self, values: Values) -> HiddenChain:
        """The hidden chain, the good state first."""
        enter, leave, when_bad, when_good = values
        return HiddenChain(np.array([[-enter, enter], [leave, -leave]]), np.array([when_good, when_bad]), "packets")
