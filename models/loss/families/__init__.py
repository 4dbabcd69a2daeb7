"""The loss families by name. Of two that fit equally well with as many parameters, the earlier is preferred."""

from lossprint.models.loss.families.bernoulli import Bernoulli
from lossprint.models.loss.families.burst_renewal import BurstRenewal, LognormalBurstRenewal
from lossprint.models.loss.families.common.family import Family
from lossprint.models.loss.families.cycle import Cycle, CycleWithRegimes
from lossprint.models.loss.families.fade import Fade
from lossprint.models.loss.families.gilbert import Gilbert
from lossprint.models.loss.families.gilbert_elliott import GilbertElliott
from lossprint.models.loss.families.k_state import KState, PublishedKState
from lossprint.models.loss.families.mmpp import Mmpp
from lossprint.models.loss.families.outage import Outage
from lossprint.models.loss.families.periodic import Periodic
from lossprint.models.loss.families.poisson import Poisson
from lossprint.models.loss.families.regimes import Regimes, RegimesWithOutages
from lossprint.models.loss.families.replay import Replay
from lossprint.models.loss.families.stepped import SteppedGilbert, SteppedGilbertElliott
from lossprint.schema.process import Clock

KINDS: tuple[type[Family], ...] = (
    Bernoulli,
    Poisson,
    Periodic,
    Gilbert,
    GilbertElliott,
    Mmpp,
    BurstRenewal,
    LognormalBurstRenewal,
    KState,
    PublishedKState,
    SteppedGilbert,
    SteppedGilbertElliott,
    Outage,
    Fade,
    Cycle,
    Regimes,
    RegimesWithOutages,
    CycleWithRegimes,
    Replay,
)

FAMILIES = {kind.name: next(first for first in KINDS if first.name == kind.name) for kind in KINDS}
"""Of several kinds with one name, the first. The others are the same family on another clock."""


def family_named(name: str, clock: Clock | None = None, states: int | None = None) -> Family:
    """A family on this clock, or on its usual one."""
    return next((kind for kind in KINDS if kind.name == name and clock in kind.clocks), FAMILIES[name])(clock, states)
