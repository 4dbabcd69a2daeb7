"""The loss families by name. Of two that fit equally well with as many parameters, the earlier is preferred."""

from lossprint.models.loss.families.bernoulli import Bernoulli
from lossprint.models.loss.families.burst_renewal import BurstRenewal, LognormalBurstRenewal
from lossprint.models.loss.families.common.family import Family
from lossprint.models.loss.families.gilbert import Gilbert
from lossprint.models.loss.families.gilbert_elliott import GilbertElliott
from lossprint.models.loss.families.k_state import KState, PublishedKState
from lossprint.models.loss.families.mmpp import Mmpp
from lossprint.models.loss.families.periodic import Periodic
from lossprint.models.loss.families.poisson import Poisson

_ALL: tuple[type[Family], ...] = (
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
)

FAMILIES = {family.name: family for family in _ALL}
