"""One module for each limit. A new one is a file with a `claims`, and a line here."""

from collections.abc import Callable

from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits import (
    capacity,
    loss,
    policer,
    receiver_application,
    receiver_window,
    reordering,
    round_trips,
    send_buffer,
    sender_application,
    stalled,
)
from lossprint.base.arrays import Ints
from lossprint.schema.summary.limit import LimitKind

LIMITS: dict[LimitKind, Callable[[Slots], Ints]] = {
    "stalled": stalled.claims,
    "policer": policer.claims,
    "capacity": capacity.claims,
    "receiver_application": receiver_application.claims,
    "receiver_window": receiver_window.claims,
    "sender_application": sender_application.claims,
    "send_buffer": send_buffer.claims,
    "round_trips": round_trips.claims,
    "loss": loss.claims,
    "reordering": reordering.claims,
}
"""Each gives its `Claim` on every slot. Of equal claims, the earlier one wins."""
