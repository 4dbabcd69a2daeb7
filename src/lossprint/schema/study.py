"""A paper's claim, as a study's summary.json holds it."""

from dataclasses import dataclass
from typing import Literal

from lossprint.base.estimate import Estimate

Verdict = Literal["replicates", "does not replicate", "too little data", "not on this engine"]
Style = Literal["number", "percent", "rate"]


@dataclass(frozen=True, kw_only=True)
class Claim:
    """One row of a study's table."""

    id: str
    paper: str
    """What the paper says, and where."""
    measure: str
    """What our figure is."""
    ours: Estimate
    style: Style = "number"
    accepted: tuple[float | None, float | None] = (None, None)
    """The range of our figure that agrees with the paper."""
    verdict: Verdict
    fell_behind: bool = False
