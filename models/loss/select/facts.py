"""What choosing a model found, beyond the numbers that are stored. `reports.text.model` puts it into words."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lossprint.analysis.bursts.cycle import Cycle
from lossprint.models.loss.families.common.family import UnsupportedError
from lossprint.models.loss.file import ModelFile
from lossprint.schema.process import Clock

Code = Literal[
    "little data",
    "no times",
    "no packets",
    "one state",
    "few flow bursts",
    "reference",
    "other clock",
    "counts losses",
    "steady probe",
    "no cycle",
    "independent",
    "no spells",
    "no regimes",
    "replay",
]
Reason = Code | UnsupportedError
"""Why a model is missing, or may not be chosen."""

Unknown = Literal[
    "no times", "no packets", "similar rates", "one rate", "few shared losses", "no flow times", "one stream"
]
"""Why the data leaves the clock or the scope open."""


class Shortfall(NamedTuple):
    """Too few bursts for even a rough model. Lengths are on the data's first clock."""

    bursts: int
    needed: int
    rate_error: float
    watched: float | None = None
    more: float | None = None
    """How much longer to watch, or None if the data gives no rate to go by."""


class ShortRuns(NamedTuple):
    """Runs in which hardly a gap between bursts fits whole. Lengths are on the data's first clock."""

    typical: float
    between_bursts: float
    needed: float


class ClockFacts(NamedTuple):
    """What lies behind a `ClockFinding`."""

    spells: bool = False
    """The chosen model's bursts last for a time, and take whatever is sent."""
    given: bool = False
    """The user named the clock."""
    probed: bool = False
    scope_is_moot: bool = False
    unknowns: tuple[Unknown, ...] = ()
    rate_caps_bps: tuple[float, ...] = ()
    """The caps at which runs would show the clock."""


@dataclass(frozen=True, kw_only=True)
class Fit:
    """A model file whose sentences are still empty, and the facts for them."""

    file: ModelFile
    first_clock: Clock
    left_out: tuple[str, ...]
    """The runs that lack the clock of the others."""
    shortfall: Shortfall | None
    short_runs: ShortRuns | None = None
    cycle: Cycle | None = None
    """The cycle in time that the losses keep beyond chance."""
    spells_unresolved: bool = False
    timeout_s: float | None = None
    """How long the prober waited after each loss, if that bears on the model."""
    coarse_tick_s: float | None = None
    unfitted: tuple[str, Reason] | None = None
    """The family that was asked for, if it cannot be fitted."""
    six_state_reason: Reason | None
    reasons: Mapping[str, Reason] = field(default_factory=dict)
    """By family, for the ranking."""
    clock: ClockFacts = field(default_factory=ClockFacts)
