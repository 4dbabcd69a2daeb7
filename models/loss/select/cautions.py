"""What a user should measure next, and what to beware of in a model."""

import math
from collections.abc import Iterator

import numpy as np

from lossprint.analysis.bursts.grouping import axes
from lossprint.base.estimate import Z
from lossprint.base.units import show_number, show_percent, show_seconds
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.model import Model

ROUGH_BURSTS = 30
"""Enough to know how often bursts come within 30%."""

_GAPS_PER_RUN = 3
_NONE_SEEN_BOUND = 3.0  # Seeing nothing bounds the expected count by this, with 95% confidence.


def measure_more(seen: Observations, bursts: int) -> str:
    """How much more it takes to see `ROUGH_BURSTS`."""
    aim = f"A rough model needs about {ROUGH_BURSTS} separate bursts or lone losses"
    clock = seen.clocks[0] if seen.clocks else "time"
    watched = seen.exposure(clock)
    if not watched or (bursts < 2 and not any(axis.edges_known for axis in axes(seen.runs, clock))):
        return f"{aim}; the data has {bursts}. Measure longer, until {ROUGH_BURSTS - bursts} more are seen."
    if not bursts:
        more = _amount(seen, watched * ROUGH_BURSTS / _NONE_SEEN_BOUND)
        return f"No loss was seen in {_amount(seen, watched)}. {aim}: measure longer, at least {more} more."
    more = _amount(seen, watched * (ROUGH_BURSTS / bursts - 1))
    return f"{aim}; {_amount(seen, watched)} showed {bursts}. Measure longer: about {more} more."


def cautions(seen: Observations, model: Model, bursts: int, *, reproduces: bool) -> Iterator[str]:
    """Everything that weakens a fitted model."""
    if bursts < ROUGH_BURSTS:
        error = show_percent(round(Z / math.sqrt(bursts), 2))
        yield f"The choice of family is tentative, and the loss rate may be {error} off. {measure_more(seen, bursts)}"
    yield from _short_runs(seen, model)
    if unbounded := [name for name, each in model.parameters.items() if each.high is None]:
        yield f"The data does not bound {', '.join(unbounded)}. Measure longer before you rely on that."
    if not reproduces:
        yield (
            "Played over the measured runs, this model does not give their loss rate, burst size and dispersion. "
            "The path may have changed between runs, or lose in a way that no family here describes. "
            "Check it with `lossprint validate`."
        )
    if model.clock == "time" and seen.tick_s >= 1e-3:
        yield (
            f"Some losses share a time, as the clock ticks only every {show_seconds(seen.tick_s)}. They were "
            "spread at random over their tick, so the model says nothing about shorter gaps."
        )


def _short_runs(seen: Observations, model: Model) -> Iterator[str]:
    summary, clock = model.summary, seen.clocks[0]
    between = (summary.between_bursts_s if clock == "time" else summary.between_bursts_packets).value
    lengths = np.array([axis.end - axis.start for axis in axes(seen.runs, clock)])
    typical = float(lengths @ lengths / lengths.sum())
    if between and typical < 1.25 * between:
        yield (
            f"Runs of {_amount(seen, typical)} are too short for bursts about {_amount(seen, between)} apart: "
            "hardly a gap was seen whole, so how the gaps vary is a guess. "
            f"Measure longer, with runs of at least {_amount(seen, _GAPS_PER_RUN * between)}."
        )


def _amount(seen: Observations, length: float) -> str:
    return show_seconds(length) if seen.clocks[0] == "time" else f"{show_number(length)} packets"
