"""What `compare` needs to know of each run, so that a results folder can stand for its input."""

from typing import Annotated

from pydantic import Field

from lossprint.schema.settings import HasSetting
from lossprint.schema.summary.section import Section

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Tally(Section):
    """So much in so long: losses in packets or in seconds, or bits in seconds."""

    amount: _Amount
    exposure: _Positive
    variance: _Amount
    """Of the amount, were the run repeated under the same conditions."""
    freedom: _Positive
    """The degrees of freedom of that variance."""
    assumed: bool = False
    """True if the input gives little more than a total, so that the variance could not be measured."""


class RunTallies(Section, HasSetting):
    """A run's loss and goodput after its first slow start, for `compare`. Past 500 runs, neighbours are joined."""

    name: str
    tcp: bool
    """False for probes and tables."""
    runs: Annotated[int, Field(ge=1)] = 1
    duration_s: float | None = None
    base_rtt_s: float | None = None
    loss: Tally | None = None
    loss_in_time: Tally | None = None
    """Only for a list of losses that does not say how many packets were sent."""
    goodput: Tally | None = None
