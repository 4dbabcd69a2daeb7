"""ACKs that each cover much of what a flow has out, and so time the receiver as much as the path.

Linux holds back an ACK that would shrink its window until the program reads or a timer fires. A slow reader thus shows
long, even round trips and a steady rate, as a full link does. But a queue passes packets on one by one.
"""

import numpy as np

from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Floats, Mask

_MIN_SEGMENTS = 4
_OF_FLIGHT = 1 / 3


def held_rows(transfer: Transfer) -> Mask:
    """The rows of the series whose ACKs are such."""
    delivered, acks, out = (
        transfer.series[name].to_numpy() for name in ("delivered_bytes", "acks", "most_unacked_bytes")
    )
    return np.asarray(
        (acks > 0) & (delivered >= acks * np.maximum(_MIN_SEGMENTS * transfer.mss_bytes, _OF_FLIGHT * out))
    )


def held_bytes(transfer: Transfer, edges: Floats) -> Floats:
    """What they reported from each of these times to the next."""
    rows = held_rows(transfer)
    time, delivered = (transfer.series[name].to_numpy()[rows] for name in ("time", "delivered_bytes"))
    return np.histogram(time, edges, weights=delivered.astype(np.float64))[0]


def times_the_receiver(timeline: Timeline) -> bool:
    """Whether most ACKs are such, and the usual round trip is long for it."""
    if (timeline.typical_rtt_s or 0) < 2 * (timeline.transfer.base_rtt_s or 0) + NOISE_S / 2:
        return False
    delivered = timeline.transfer.series["delivered_bytes"].to_numpy()
    return bool(delivered[held_rows(timeline.transfer)].sum() > delivered.sum() / 2)
