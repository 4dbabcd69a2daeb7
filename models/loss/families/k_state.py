"""The model of Hacker, Noble and Athey: one loss state and several lossless ones, each lasting a fixed time."""

import math

import numpy as np
from scipy.special import ndtri

from lossprint.analysis.trace import Floats
from lossprint.models.loss.family import Family, Figures, Parameter, Values
from lossprint.models.loss.process import MAX_STATES, Fixed, State


class KState(Family):
    """The paper's machine, with its times chosen to keep the measured loss rate, burst size and burst length.

    Entering the loss state drops a packet, and further losses in it are Poisson. Each lossless state follows it with
    the same chance; their lengths are evenly spaced quantiles of a normal law.
    """

    name = "k_state"
    title = "Fixed-sojourn states, rate matched"
    clocks = ("time",)
    state_counts = range(2, MAX_STATES + 1)
    usual_states = 6

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (
            self.length("loss_state", "How long the loss state lasts"),
            self.length("within_mean", "Mean gap of the Poisson losses in that state"),
            self.length("lossless_mean", "Mean of the normal law whose quantiles are the lossless states' lengths"),
            self.length("lossless_sd", "Standard deviation of that law", may_be_zero=True),
        )

    def lossless_sojourns_s(self, values: Values) -> Floats:
        """How long each lossless state lasts. None is shorter than a hundredth of their mean."""
        return np.maximum(values[2] + values[3] * self._quantiles(), values[2] / 100)

    def machine(self, values: Values) -> tuple[State, ...]:
        others = self.states - 1
        lossy = State(
            sojourn=Fixed(length=values[0]),
            next=(0.0, *[1 / others] * others),
            strike_on_entry=True,
            strike_rate_per_s=1 / values[1],
        )
        back = (1.0, *[0.0] * others)
        return (lossy, *[State(sojourn=Fixed(length=each), next=back) for each in self.lossless_sojourns_s(values)])

    def summary(self, values: Values) -> Figures:
        lasts, within = values[:2]
        sojourns = self.lossless_sojourns_s(values)
        size, lossless = 1 + lasts / within, float(sojourns.mean())
        after_last_loss = -within * math.expm1(-lasts / within)
        return Figures(size / (lossless + lasts), size, lossless + after_last_loss, math.sqrt(lasts * sojourns[0]))

    def _quantiles(self) -> Floats:
        return np.asarray(ndtri((np.arange(self.states - 1) + 0.5) / (self.states - 1)))


class PublishedKState(KState):
    """The same machine by the paper's own recipe, which does not keep the loss rate."""

    name = "k_state_published"
    title = "Fixed-sojourn states, as published"
