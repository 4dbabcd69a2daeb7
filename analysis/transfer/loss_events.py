"""Which losses begin a loss event. The rule is the core's, and docs/formats/tables.md states it."""

import numpy as np

from lossprint import _native
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Mask


def opens_event(transfer: Transfer, _typical_rtt_s: float | None = None) -> Mask:
    """For each loss, whether it is the first of its flow within a round trip. `flows.loss_events` counts these."""
    rows = transfer.losses[["flow", "time", "rtt_before_s", "rtt_s"]].to_numpy(dtype=np.float64)
    return np.frombuffer(_native.opens_loss_event(rows.ravel()), dtype=bool)
