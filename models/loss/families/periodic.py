"""Single losses at regular distances, as the Mathis formula assumes."""

from lossprint.models.loss.family import Family, Figures, Parameter, Values
from lossprint.models.loss.gap_laws import CutNormal, check_normal_spread
from lossprint.models.loss.process import State


class Periodic(Family):
    """One loss a period. Jitter makes the gaps normal; without it they are all the same."""

    name = "periodic"
    title = "Periodic"
    clocks = ("time", "packets")

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            self.length("period", "Mean gap between losses"),
            self.length("jitter", "Standard deviation of that gap", may_be_zero=True),
        )

    def check(self, values: Values) -> None:
        super().check(values)
        check_normal_spread(values[0], values[1], "lower the jitter")

    def machine(self, values: Values) -> tuple[State, ...]:
        period, jitter = values
        return (State(sojourn=CutNormal(period, jitter, self.clock).sojourn(), next=(1.0,), strike_on_entry=True),)

    def summary(self, values: Values) -> Figures:
        return Figures(1 / values[0], 1.0, values[0], 0.0)
