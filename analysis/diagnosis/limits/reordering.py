"""The sender takes late packets for lost, and cuts its window for nothing."""

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints


def claims(slots: Slots) -> Ints:
    """A needless retransmission in a flow that shows no reordering came from a late or lost ACK."""
    reordered = slots.over_flow(slots.count("reordered")) > 0
    return strongest({Claim.SETBACK: slots.after("needless") & reordered})
