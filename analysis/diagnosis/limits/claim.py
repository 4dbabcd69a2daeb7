"""How strongly a limit claims a slot. The strongest claim wins."""

from collections.abc import Mapping
from enum import IntEnum

import numpy as np

from lossprint.base.arrays import Ints, Mask


class Claim(IntEnum):
    """From the weakest."""

    NONE = 0
    RAMP = 1
    """Nothing has cut the congestion window, and it is still growing."""
    SETBACK = 2
    """This last cut the congestion window."""
    QUEUE = 3
    """A queue stands, so a larger congestion window would only add to it or take from others."""
    HOST = 4
    """A host sent less than its congestion window allows, or had too little to send to open it."""
    FULL = 5
    """The path carried all that it can, so lifting any other limit would gain nothing."""
    STOPPED = 6
    """Nothing moved, and this is what the flow waited for."""


def strongest(claims: Mapping[Claim, Mask]) -> Ints:
    """For each slot, the strongest of the claims that hold there."""
    return np.asarray(np.max([holds * int(claim) for claim, holds in claims.items()], axis=0))
