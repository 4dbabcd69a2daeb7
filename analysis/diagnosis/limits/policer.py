"""A policer's drops hold the window down, or the transfer gets all that it passes."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints

_FULL = 0.85


def claims(slots: Slots) -> Ints:
    """The timeouts that its drops cause count too."""
    rate, source = slots.available
    at_rate = slots.path_goodput_bps >= _FULL * (rate.value if rate.value and source == "policer" else np.inf)
    # Until its first drop the bucket still has tokens, and something else sets the rate.
    emptied = slots.start >= slots.transfer.losses["time"].to_numpy()[slots.causes == "policer"].min(initial=np.inf)
    return strongest({Claim.SETBACK: slots.after("policer"), Claim.FULL: at_rate & emptied & ~slots.paused})
