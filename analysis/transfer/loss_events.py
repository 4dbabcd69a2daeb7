"""Which losses begin a loss event."""

import math

import numpy as np

from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Mask


def opens_event(transfer: Transfer, typical_rtt_s: float | None) -> Mask:
    """For each loss, whether it is the first of its flow within a round trip."""
    losses = transfer.losses
    rtts = losses["rtt_s"].where(losses["rtt_s"] >= (transfer.base_rtt_s or math.inf))
    ends = (losses["time"] + rtts.fillna(typical_rtt_s or 0.0)).tolist()
    until: dict[int, float] = {}
    opens = np.zeros(len(losses), dtype=bool)
    for row, (flow, time) in enumerate(zip(losses["flow"].tolist(), losses["time"].tolist(), strict=True)):
        if time >= until.get(flow, -math.inf):
            opens[row], until[flow] = True, ends[row]
    return opens
