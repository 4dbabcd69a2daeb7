"""A model in one sentence."""

from collections import defaultdict

from lossprint.models.loss.families.common.spells import SpellFamily
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.shares import visits_and_means
from lossprint.reports.text.numbers import listed, show
from lossprint.schema.process import Clock, Scope

SCOPES: dict[Scope, str] = {"link": "the link", "flow": "each flow"}

_WORTH_NAMING = 0.02
"""Of the losses."""


def description(model: Model) -> str:
    """Its family, clock and scope, how much it loses, and in what bursts."""
    if model.family is None:
        return "There is too little data for a loss model."
    summary, family = model.summary, model.definition()
    where = f"{model.title}, by {model.clock} on {SCOPES[model.scope]}"
    if isinstance(family, SpellFamily):
        return f"{where}: {show(summary.loss_rate, 'percent')} of packets{_spells(model, family)}."
    if model.clock == "time" and not family.process(model.numbers).takes_what_is_sent:
        rate = f"{show(summary.losses_per_s)} losses a second"
        apart = show(summary.between_bursts_s, "seconds")
    elif model.trace:
        length = show_length(sum(model.trace), model.clock)
        return f"{where}: {show(summary.loss_rate, 'percent')} of packets, over {length}."
    else:
        rate = f"{show(summary.loss_rate, 'percent')} of packets"
        apart = f"{show(summary.between_bursts_packets)} packets"
    size = summary.mean_burst_size.value or 1
    shape = f"in bursts of {show(size)}" if size >= 1.1 else "singly"
    return f"{where}: {rate}, {shape}, on average {apart} apart."


def show_length(length: float | None, clock: Clock | None) -> str:
    """In seconds or in packets."""
    return show(length, "seconds") if clock == "time" else f"{show(length)} packets"


def _spells(model: Model, family: SpellFamily) -> str:
    """Each kind of lossy spell that matters, with its mean length and how often it comes."""
    process = family.process(model.numbers)
    visits, means = visits_and_means(process)
    rates: dict[tuple[float, float], float] = defaultdict(float)
    for state in family.bursting():
        rates[means[state], process.states[state].loss_probability] += visits[state] / (visits @ means)
    kinds = [
        (
            f"outages of {show_length(mean, model.clock)}"
            if depth > 0.95
            else f"fades of {show_length(mean, model.clock)} that lose {depth:.0%}"
        )
        + f" about every {show_length(1 / rate, model.clock)}"
        for (mean, depth), rate in rates.items()
        if rate * mean * depth >= _WORTH_NAMING * (model.summary.loss_rate.value or 0)
    ]
    cycle = f", on a cycle of {show_length(process.period, model.clock)}" if process.period else ""
    levels = sorted(
        state.loss_probability
        for state in process.states[: min(family.bursting()[0], len(process.states) - 2 * family.ticking)]
    )
    between = f"{show(levels[0], 'percent')} to " * (levels[0] < levels[-1]) + show(levels[-1], "percent")
    parts = [
        *kinds,
        *[f"independent loss of {between}"] * (levels[-1] >= _WORTH_NAMING * (model.summary.loss_rate.value or 0)),
    ]
    return f"{cycle}, in {listed(parts)}" if parts else cycle
