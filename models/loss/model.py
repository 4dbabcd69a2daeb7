"""A loss model: a family, its clock and scope, and a number for each of its parameters."""

import math
from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate
from lossprint.base.names import spelt
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.families.common.family import MAX_BURST_SIZE, Family, Figures, Parameter
from lossprint.models.loss.play.player import expected_visits
from lossprint.schema.model import AnyCase, Figure, ModelSummary, Record
from lossprint.schema.process import Clock, LossProcess, Scope

MAX_EVENTS_PER_S = 1e7
"""More than the packets of a full 100 Gb/s link."""


def summary_of(
    clock: Clock, figures: Figures, packet_rate_per_s: float | None, spreads: list[Estimate] | None = None
) -> ModelSummary:
    """Put a family's figures on both clocks. `spreads` gives the first three with their intervals."""
    rate, size, between = spreads or [Estimate(float(figure)) for figure in figures[:3]]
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
    summary: ModelSummary = ModelSummary.unknown("there is no model")
    """Worked out from the parameters where it is missing or does not agree with them."""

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
        family.check(list(self.values.values()))
        family.process(list(self.values.values()))
        fresh = summary_of(family.clock, family.summary(list(self.values.values())), self._packet_rate_per_s())
        rate = "losses_per_s" if self.clock == "time" else "loss_rate"
        if not all(
            math.isclose(getattr(fresh, name).value, getattr(self.summary, name).value or 0, rel_tol=1e-6)
            for name in (rate, "mean_burst_size")
        ):
            self.summary = fresh
        return self

    def _packet_rate_per_s(self) -> float | None:
        return None

    @property
    def values(self) -> Mapping[str, float]:
        """The parameters as plain numbers."""
        return {name: each.value for name, each in self.parameters.items() if each.value is not None}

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
        from lossprint.reports.text.model import description

        return description(self)

    def definition(self) -> Family:
        """The family, set to this model's clock and number of states."""
        if self.family is None:
            raise LossprintError(f"This file holds no loss model, as {self._why_no_model()}")
        return FAMILIES[self.family](self.clock, self.states)

    def _why_no_model(self) -> str:
        return "there was too little data. Measure for longer."

    def process(self) -> LossProcess:
        """The model in the form that the lab and the simulators play."""
        process = self.definition().process(list(self.values.values()), self.scope)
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
