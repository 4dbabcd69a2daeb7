"""A loss process in the one form that the lab and every simulator play: a semi-Markov state machine.

Each family compiles to this form, so a new family needs no change to any player. A player keeps these rules:

- The machine stays in a state for one draw of its `sojourn`, then picks the next state by `next`, which may be the
  same state. Sojourns are seconds on the time clock. On the packet clock they are packets, rounded, and at least one.
- A packet that meets the machine in a state is dropped with that state's `loss_probability`.
- A *strike* dooms one packet: the first to arrive that no earlier strike has doomed. Entering a state with
  `strike_on_entry` makes one, and on the time clock `strike_rate_per_s` makes a Poisson stream of them.
- A strike lapses if no packet takes it within `strike_expiry_s`. Otherwise strikes would pile up while a sender is
  silent and kill each of its backed-off retransmissions.
- With scope `flow` each flow has its own independent machine, and with scope `link` all flows share one.
- Play starts at a random point of the process, so that short runs are neither quieter nor lossier than long ones.
"""

import math
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Clock = Literal["time", "packets"]
Scope = Literal["link", "flow"]

Positive = Annotated[float, Field(gt=0)]
Probability = Annotated[float, Field(ge=0, le=1)]

MAX_STATES = 64


class _Description(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Fixed(_Description):
    """Always the same length."""

    law: Literal["fixed"] = "fixed"
    length: Positive


class Exponential(_Description):
    """Memoryless. On the packet clock it is the geometric law on 1, 2, ... with this mean."""

    law: Literal["exponential"] = "exponential"
    mean: Positive


class Normal(_Description):
    """A normal law with everything below `minimum` cut away. `mean` and `sd` are those before the cut."""

    law: Literal["normal"] = "normal"
    mean: float
    sd: Positive
    minimum: Annotated[float, Field(ge=0)] = 0.0


class Lognormal(_Description):
    """The exponential of a normal law whose standard deviation is `sigma`."""

    law: Literal["lognormal"] = "lognormal"
    median: Positive
    sigma: Positive


Sojourn = Annotated[Fixed | Exponential | Normal | Lognormal, Field(discriminator="law")]


class State(_Description):
    """One state of the machine."""

    sojourn: Sojourn
    next: tuple[Probability, ...]
    """The chance of each state coming next."""
    loss_probability: Probability = 0.0
    strike_on_entry: bool = False
    strike_rate_per_s: Annotated[float, Field(ge=0)] = 0.0


class LossProcess(_Description):
    """A loss process that is ready to play."""

    clock: Clock
    scope: Scope = "link"
    states: Annotated[tuple[State, ...], Field(min_length=1, max_length=MAX_STATES)]
    strike_expiry_s: Positive = 0.1

    @model_validator(mode="after")
    def _check_states(self) -> Self:
        for number, state in enumerate(self.states):
            if len(state.next) != len(self.states) or not math.isclose(sum(state.next), 1, abs_tol=1e-6):
                raise ValueError(f"state {number}: `next` needs {len(self.states)} probabilities that sum to 1")
            if self.clock == "packets" and state.strike_rate_per_s:
                raise ValueError(f"state {number}: `strike_rate_per_s` needs the time clock")
        return self

    @classmethod
    def independent(cls, loss_probability: float) -> Self:
        """Each packet is lost with the same chance, whatever happened before."""
        state = State(sojourn=Fixed(length=1), next=(1.0,), loss_probability=loss_probability)
        return cls(clock="packets", states=(state,))
