"""The measured trace itself, played from its start, again and again. It is no fit, and is made only on request."""

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.models.loss.families.common.family import Figures, Parameter, UnsupportedError, Values
from lossprint.models.loss.families.common.outages import returning
from lossprint.models.loss.families.common.spells import Played
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.schema.process import Exponential, LossProcess, Scope, State

MAX_LENGTHS = 500_000


class Replay(Played):
    """Its values are the trace: the lengths of the spells that deliver and that lose, in turn.

    A lossy spell of length 0 is a strike, for a trace that tells only when its losses fell.
    """

    name = "replay"
    title = "Replay of the trace"
    selectable = fitted = False
    parameters: tuple[Parameter, ...] = ()

    def check(self, values: Values) -> None:
        if len(values) % 2 or not 0 < len(values) <= MAX_LENGTHS or min(values) < 0 or not sum(values):
            raise ValueError(
                f"`trace` needs an even number of lengths, up to {MAX_LENGTHS:,}: "
                "a spell that delivers, one that loses, and so on. None may be negative"
            )
        if self.clock == "packets" and not any(values[1::2]):
            raise ValueError("`trace` needs a lossy spell with a length above 0")

    def machine(self, values: Values) -> tuple[State, ...]:
        up, down = (Exponential(mean=max(float(np.mean(values[side::2])), 1e-12)) for side in (0, 1))
        lossy = returning(down, 0, 2) if any(values[1::2]) else State(sojourn=down, next=(1, 0), strike_on_entry=True)
        return returning(up, 1, 2, 0.0), lossy

    def process(self, values: Values, scope: Scope = "link") -> LossProcess:
        return super().process(values, scope).model_copy(update={"script": tuple(values)})

    def summary(self, values: Values) -> Figures:
        up, down = np.reshape(values, (-1, 2)).T
        if not down.any():
            return Figures(len(up) / up.sum(), 1.0, float(up.mean()), 0.0)
        losses = down * self._packet_rate_per_s
        bursts = float(np.minimum(losses, 1).sum())
        return Figures(
            losses.sum() / sum(values), losses.sum() / bursts, up.sum() / bursts, 1.5 / self._packet_rate_per_s
        )

    def likelihood(self, values: Values, gaps: Gaps) -> Floats:
        raise UnsupportedError("a replay predicts nothing")

    def starts(self, gaps: Gaps) -> list[Values]:
        raise UnsupportedError("a replay is not fitted")
