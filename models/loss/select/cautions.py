"""What weakens a model, and how much more measurement would mend it."""

import math

import numpy as np

from lossprint.analysis.bursts.grouping import axes
from lossprint.base.estimate import Z
from lossprint.models.loss.families.common.spells import SpellFamily
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.shares import visits_and_means
from lossprint.models.loss.select.facts import Shortfall, ShortRuns

_ROUGH_BURSTS = 30
"""Enough to know how often bursts come within 30%."""

_GAPS_PER_RUN = 3
_NONE_SEEN_BOUND = 3.0  # Seeing nothing bounds the expected count by this, with 95% confidence.


def shortfall(seen: Observations, bursts: int) -> Shortfall | None:
    """How much more it takes to see enough bursts, if any."""
    if bursts >= _ROUGH_BURSTS:
        return None
    error = Z / math.sqrt(bursts) if bursts else math.inf
    watched = seen.exposure(seen.first_clock)
    if not watched or (bursts < 2 and not any(axis.edges_known for axis in axes(seen.runs, seen.first_clock))):
        return Shortfall(bursts, _ROUGH_BURSTS, error)
    factor = _ROUGH_BURSTS / bursts - 1 if bursts else _ROUGH_BURSTS / _NONE_SEEN_BOUND
    return Shortfall(bursts, _ROUGH_BURSTS, error, watched, watched * factor)


def short_runs(seen: Observations, model: Model) -> ShortRuns | None:
    """How long runs must be to hold whole gaps between the model's bursts, if they are shorter."""
    summary, clock = model.summary, seen.first_clock
    between = (summary.between_bursts_s if clock == "time" else summary.between_bursts_packets).value or 0
    lengths = np.array([axis.end - axis.start for axis in axes(seen.runs, clock)])
    typical = float(lengths @ lengths / lengths.sum())
    return ShortRuns(typical, between, _GAPS_PER_RUN * between) if typical < 1.25 * between else None


def spells_unresolved(model: Model, packet_rate_per_s: float | None) -> bool:
    """Whether a good part of the loss comes in spells by time that are shorter than the packets' spacing."""
    family = model.definition()
    if not (isinstance(family, SpellFamily) and model.clock == "time" and packet_rate_per_s):
        return False
    process = family.process(model.numbers)
    visits, means = visits_and_means(process)
    losses = visits * means * [state.loss_probability for state in process.states]
    short = [state for state in family.bursting() if means[state] * packet_rate_per_s < 1]
    return bool(losses[short].sum() > losses.sum() / 4)
