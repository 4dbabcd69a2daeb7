"""Loss on a cycle, as from Starlink's handovers every 15 s, over independent loss and any outages between."""

import math

import numpy as np

from lossprint.analysis.bursts.cycle import Cycle as Found
from lossprint.base.estimate import Estimate
from lossprint.models.loss.families.common import outages
from lossprint.models.loss.families.common.family import SMALLEST, Parameter, UnsupportedError, Values, probability
from lossprint.models.loss.families.common.spells import Hidden, SpellFamily, in_turn, stages
from lossprint.models.loss.families.fade import gamma, spread
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.models.loss.fit.maximum import Bounds
from lossprint.schema.process import State

_DELAY_SPREAD = 0.5
_OWN = 7
"""The parameters before those of the outages."""


class Cycle(SpellFamily):
    """At each tick a fade may follow, after a delay that makes its onset jitter. Further states are outages."""

    name = "cycle"
    title = "Cycle"
    state_counts = range(2, 5)
    usual_states = 2
    further_states = (3, 4)
    ticking = True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            self.span("period", "The length of the cycle"),
            probability("fade_chance", "Chance that a cycle has a fade", low=SMALLEST),
            self.span("jitter", "Standard deviation of the fade's onset"),
            self.span("fade", "Mean length of the fade"),
            spread("fade_spread", "that length"),
            probability("loss_in_fade", "Chance of a loss in the fade", low=SMALLEST),
            probability("loss_between", "Chance of a loss at other times"),
            *outages.class_parameters(self, self.states - 2),
        )

    def check(self, values: Values) -> None:
        super().check(values)
        if values[3] + values[2] / _DELAY_SPREAD >= values[0]:
            raise ValueError("the fade and twice its jitter must together be shorter than the period")

    def machine(self, values: Values) -> tuple[State, ...]:
        _, chance, jitter, fade, fade_spread, depth, background = values[:_OWN]
        each, count = outages.triples(values[_OWN:]), self.states + 1
        rates, on_tick = np.array([0, 0, 0, *(rate for rate, _, _ in each)]), [1 - chance, chance, *[0.0] * (count - 2)]
        return (
            outages.leaving(rates, 0, background, on_tick),
            outages.returning(gamma(jitter / _DELAY_SPREAD, _DELAY_SPREAD), 2, count, background),
            outages.returning(gamma(fade, fade_spread), 0, count, depth),
            *[outages.returning(outages.length_law(mean, sigma), 0, count) for _, mean, sigma in each],
        )

    def bursting(self) -> range:
        return range(2, self.states + 1)

    def hidden(self, values: Values, gaps: Gaps) -> Hidden:
        period, chance, jitter, fade, fade_spread, depth, background = values[:_OWN]
        delay, lossy = stages(jitter / _DELAY_SPREAD, _DELAY_SPREAD), stages(fade, fade_spread)
        generator, _ = in_turn([(np.ones(1), 1.0), delay, lossy])
        tick, waiting = np.eye(len(generator)), np.eye(len(generator))[0]
        tick[0] += chance * generator[0]
        generator[0] = 0
        loss = np.repeat([background, depth], [1 + len(delay[0]), len(lossy[0])])
        # A run may open in a fade whose tick came before it.
        start = waiting + chance * fade / period * (loss == depth) / len(lossy[0])
        price = math.log(period / min(_found(gaps).width, period))
        return Hidden(generator, loss, start / start.sum(), outages.classes(values[_OWN:], waiting), tick, -price)

    def bounds(self, gaps: Gaps) -> Bounds:
        period, pieces = _found(gaps).period.value or 0, self.pieces(gaps)
        bounds = outages.with_sigma_bounds(super().bounds(gaps), self.parameters, pieces)
        bounds.low[0] = bounds.high[0] = period
        bounds.low[2:4], bounds.high[2:4] = pieces.unit / 8, (period / 8, 0.7 * period)
        return bounds

    def interval(self, parameter: Parameter, found: Estimate, gaps: Gaps) -> Estimate:
        return _found(gaps).period if parameter == self.parameters[0] else super().interval(parameter, found, gaps)

    def canonical(self, values: Values) -> Values:
        return [*values[:_OWN], *outages.shortest_first(values[_OWN:])]

    def starts(self, gaps: Gaps) -> list[Values]:
        assert gaps.sending is not None
        cycle, pieces = _found(gaps), self.pieces(gaps)
        period, jitter = cycle.period.value or 0, gaps.sending.lead * _DELAY_SPREAD
        struck = sum(map(len, cycle.struck))
        chance = min(struck / sum(map(len, cycle.due)), 0.95)
        lasting = max(cycle.share * pieces.losses.sum() / struck * pieces.unit, pieces.unit / 2)
        lone = (1 - cycle.share) * np.sum(pieces.losses == 1) / pieces.packets.sum()
        wide = max(cycle.width, 2 * lasting)
        fades = [(chance, jitter, lasting, 0.6, 0.98), (0.9, 0.7 * jitter, wide, 0.5, chance * lasting / wide)]
        return [
            [period, *fade, lone, *others]
            for fade in fades
            for others in outages.class_starts(pieces, self.states - 2, pieces.losses > 1)[-1:]
        ]


def _found(gaps: Gaps) -> Found:
    if gaps.sending is None or gaps.sending.cycle is None:
        raise UnsupportedError("the losses show no cycle")
    return gaps.sending.cycle
