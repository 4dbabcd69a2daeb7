"""A loss model: a family, its clock and scope, and a number for each of its parameters."""

import math
from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from lossprint.base.arrays import Mask
from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate
from lossprint.base.names import spelt
from lossprint.models.loss.families import FAMILIES, family_named
from lossprint.models.loss.families.common.family import MAX_BURST_SIZE, Family, Parameter, Values
from lossprint.models.loss.play.shares import expected_visits
from lossprint.models.loss.play.steady import steady_losses
from lossprint.schema.model import AnyCase, Figure, ModelSummary, Record
from lossprint.schema.process import Clock, LossProcess, Scope

MAX_EVENTS_PER_S = 1e7
"""More than the packets of a full 100 Gb/s link."""

MAX_SAMPLED_PACKETS = 10**9


def summary_of(
    family: Family, values: Values, packet_rate_per_s: float | None, spreads: list[Estimate] | None = None
) -> ModelSummary:
    """Put a family's figures on both clocks. `spreads` gives the first three with their intervals."""
    figures, clock = family.at_packet_rate(packet_rate_per_s).summary(values), family.clock
    rate, size, between = spreads or [Estimate(float(figure)) for figure in figures[:3]]
    if not packet_rate_per_s and family.spells and family.process(values).takes_what_is_sent:
        return ModelSummary.unknown("the packet rate is not known").model_copy(update={"loss_rate": rate})
    other_rate = other_between = Estimate.unknown("the packet rate is not known")
    if packet_rate_per_s:
        factor = packet_rate_per_s if clock == "time" else 1 / packet_rate_per_s
        other_rate, other_between = rate.scaled(1 / factor), between.scaled(factor)
    timed = clock == "time"
    return ModelSummary(
        loss_rate=other_rate if timed else rate,
        losses_per_s=rate if timed else other_rate,
        mean_burst_size=size,
        between_bursts_s=between if timed else other_between,
        between_bursts_packets=other_between if timed else between,
        burst_threshold=figures.threshold,
    )


class Model(Record):
    """A loss model, or with no `family` the admission that there is none."""

    family: str | None = Field(json_schema_extra={"examples": list(FAMILIES)})
    clock: Annotated[Clock | None, AnyCase] = None
    """Whether the model advances with time or with packets. Left out, it is the family's usual one."""
    scope: Annotated[Scope, AnyCase] = "link"
    """Whether all flows share one copy of the model, or each has its own."""
    states: int | None = None
    """The number of states, in the families where that is a choice."""
    parameters: dict[str, Figure] = Field(default_factory=dict)
    trace: tuple[float, ...] = ()
    """Of the family `replay`: the lengths, on its clock, of the spells that deliver and that lose, in turn."""
    summary: ModelSummary = ModelSummary.unknown("there is no model")
    """Worked out from the parameters where it is missing or does not agree with them."""
    _edited: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.family is None:
            return self
        self.family = spelt(self.family, FAMILIES)
        if self.family not in FAMILIES:
            raise ValueError(f"there is no family {self.family!r}; choose from {', '.join(FAMILIES)}")
        family = self.definition()
        self.clock, self.states = family.clock, family.states or None
        names = [parameter.name for parameter in family.parameters]
        if set(names) != set(self.values):
            raise ValueError(
                f"a {self.family} model on the clock `{self.clock}` needs a number for each of {', '.join(names)}; "
                f"it has {', '.join(self.values) or 'none'}"
            )
        self.parameters = {name: self.parameters[name] for name in names}
        if self.trace and names:
            raise ValueError("only the family `replay` has a `trace`")
        family.check(self.numbers)
        by_share = family.process(self.numbers).takes_what_is_sent or self.clock == "packets"
        fresh = summary_of(family, self.numbers, self._packet_rate_per_s())
        checked = "loss_rate" if by_share else "losses_per_s", "mean_burst_size"
        figures = [(getattr(fresh, name).value, getattr(self.summary, name).value) for name in checked]
        if not all(new is None or math.isclose(new, old or 0, rel_tol=1e-6) for new, old in figures):
            self._edited = any(
                None not in (new, old) and not math.isclose(new, old, rel_tol=1e-6) for new, old in figures
            )
            self.summary = fresh
        return self

    def _packet_rate_per_s(self) -> float | None:
        return None

    @property
    def values(self) -> Mapping[str, float]:
        """The parameters as plain numbers."""
        return {name: each.value for name, each in self.parameters.items() if each.value is not None}

    @property
    def is_edited(self) -> bool:
        """Whether the parameters had been changed since the summary was made, and so since any evidence was."""
        return self._edited

    @property
    def numbers(self) -> Values:
        """What the family plays: the parameters in their order, or the trace."""
        return self.trace or list(self.values.values())

    @property
    def title(self) -> str:
        """The family's name as people read it."""
        return FAMILIES[self.family].title if self.family else "No model"

    @property
    def meanings(self) -> Mapping[str, Parameter]:
        """The meaning and unit of each parameter."""
        return {each.name: each for each in self.definition().parameters} if self.family else {}

    @property
    def description(self) -> str:
        """The model in one sentence."""
        from lossprint.reports.text.model.description import description

        return description(self)

    def definition(self) -> Family:
        """The family, set to this model's clock and number of states."""
        if self.family is None:
            raise LossprintError(f"This file holds no loss model, as {self._why_no_model()}")
        return family_named(self.family, self.clock, self.states)

    def _why_no_model(self) -> str:
        return "there was too little data. Measure for longer."

    def process(self) -> LossProcess:
        """The model in the form that the lab and the simulators play."""
        process = self.definition().process(self.numbers, self.scope)
        per_s = self.clock == "time"
        for what, value, most in (
            ("losses in a burst", self.summary.mean_burst_size.value or 0, MAX_BURST_SIZE),
            ("losses a second", per_s * (self.summary.losses_per_s.value or 0), MAX_EVENTS_PER_S),
            ("changes of state a second", per_s * expected_visits(process, 1), MAX_EVENTS_PER_S),
        ):
            if value > most:
                raise LossprintError(
                    f"This model has {value:.3g} {what}, and at most {most:,.0f} can be played. "
                    "Check its parameters and their units."
                )
        return process

    def sample(self, packets: int, rate_per_s: float | None = None, seed: int = 0) -> Mask:
        """The fates of so many evenly spaced packets of one flow, as a NumPy array that is true for a loss.

        `rate_per_s` is how many are sent a second, which matters to a model by time. By default it is the rate that
        was measured. The same seed gives the same losses, and the same as `export` lists in a trace.
        """
        process = self.process()
        rate_per_s = self._packet_rate_per_s() if rate_per_s is None else rate_per_s
        if not (0 <= packets <= MAX_SAMPLED_PACKETS and packets == int(packets)):
            raise LossprintError(f"Cannot sample {packets} packets. Give a whole number up to {MAX_SAMPLED_PACKETS:,}.")
        if rate_per_s is None and process.clock == "time":
            raise LossprintError("This model runs by time, and knows no packet rate. Give one, as in rate_per_s=100.")
        if rate_per_s is not None and not 1e-6 <= rate_per_s <= 1e10:
            raise LossprintError(f"The packet rate is {rate_per_s}. Give one between 1e-06 and 1e+10 a second.")
        if seed < 0:
            raise LossprintError("The seed must not be negative. Give one like 1.")
        lost = np.zeros(int(packets), dtype=bool)
        lost[steady_losses(process, rate_per_s or 1.0, len(lost), seed=seed).astype(np.intp)] = True
        return lost
