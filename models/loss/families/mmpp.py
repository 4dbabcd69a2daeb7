"""The Markov-modulated Poisson process: hidden states of exponential length, each with its own loss rate."""

from itertools import permutations

import numpy as np

from lossprint.models.loss.family import Family, Figures, Parameter, Values
from lossprint.models.loss.hidden_chain import HiddenChain
from lossprint.models.loss.process import Exponential, State


class Mmpp(Family):
    """States are numbered from 1. A fit puts the quietest first."""

    name = "mmpp"
    title = "Markov-modulated Poisson (MMPP)"
    clocks = ("time",)
    state_counts = range(2, 7)
    usual_states = 2

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        numbers = range(1, self.states + 1)
        rates = [Parameter(f"rate_{i}_per_s", f"Losses a second in state {i}", "per s", low=0.0) for i in numbers]
        switches = [
            Parameter(f"switch_{i}_to_{j}_per_s", f"Rate of moving from state {i} to state {j}", "per s", low=0.0)
            for i, j in permutations(numbers, 2)
        ]
        return (*rates, *switches)

    def check(self, values: Values) -> None:
        super().check(values)
        chain = self.chain(values)
        if not np.all(np.diag(chain.generator)):
            raise ValueError("every state needs a switch rate above 0 to some other state")
        if chain.shares @ chain.loss <= 0:
            raise ValueError("some state that is visited needs a loss rate above 0")

    def machine(self, values: Values) -> tuple[State, ...]:
        chain = self.chain(values)
        return tuple(
            State(
                sojourn=Exponential(mean=-1 / row[number]),
                next=tuple(np.minimum(np.maximum(row, 0) / -row[number], 1).tolist()),
                strike_rate_per_s=rate,
            )
            for number, (row, rate) in enumerate(zip(chain.generator, chain.loss, strict=True))
        )

    def summary(self, values: Values) -> Figures:
        return self.chain(values).figures()

    def chain(self, values: Values) -> HiddenChain:
        """The generator and the loss rates."""
        generator = np.zeros((self.states, self.states))
        generator[~np.eye(self.states, dtype=bool)] = values[self.states :]
        return HiddenChain(generator - np.diag(generator.sum(axis=1)), np.array(values[: self.states]), "time")

    def dispersion(self, values: Values) -> float:
        """The variance over the mean of the loss count in a long window."""
        chain = self.chain(values)
        rate = chain.shares @ chain.loss
        deviation = np.linalg.solve(np.outer(np.ones(self.states), chain.shares) - chain.generator, chain.loss - rate)
        return float(1 + 2 * (chain.shares * chain.loss) @ deviation / rate)
