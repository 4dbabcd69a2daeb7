"""The receiver's buffer is too small for the path, though its reader keeps up."""

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints


def claims(slots: Slots) -> Ints:
    """The window is full, and explains the rate. If it has also shrunk, the reader's claim comes first."""
    return strongest({Claim.HOST: slots.window_full & (slots.lingers_s == 0)})
