"""Nothing gets through, and the sender waits: an outage or a black hole."""

import numpy as np

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.claim import Claim, strongest
from lossprint.base.arrays import Ints

_UNEXPLAINED_S = 0.4
_HUNG_S = 3.0


def claims(slots: Slots) -> Ints:
    """Other timeouts belong to whatever dropped the packets, unless the flow hung for good."""
    silent = slots.silence_s > 0
    explained = slots.after("systemic", "congestion", "policer")
    # A loss that was mended long ago explains no wait.
    timed_out = explained & slots.follows_timeout
    for_good = slots.total(slots.moments.closes_flow) > 0
    hung = for_good & (slots.silence_s > np.maximum(_HUNG_S, slots.over_flow(slots.counted_s) / 2))
    # If the way back is cut, the data that was out may have arrived.
    cut = slots.after("outage") | (slots.around(slots.after("outage") & slots.setbacks) > 0) & ~explained
    waits = cut | (~timed_out & (slots.silence_s > _UNEXPLAINED_S)) | (hung & ~slots.after("policer"))
    return strongest({Claim.STOPPED: silent & waits})
