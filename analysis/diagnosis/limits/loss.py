"""Loss that ignores the load holds the congestion window down."""

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints


def claims(slots: Slots) -> Ints:
    """The climb back after an outage belongs here too. The outage itself is a stall."""
    return strongest({Claim.SETBACK: slots.after("systemic", "outage")})
