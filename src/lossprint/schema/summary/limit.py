"""What held a transfer's rate down, which need not be loss."""

from typing import Literal, Self

from lossprint.base.estimate import Estimate
from lossprint.schema.settings import Setting
from lossprint.schema.summary.section import Section

LimitKind = Literal[
    "capacity",
    "loss",
    "policer",
    "reordering",
    "receiver_window",
    "receiver_application",
    "send_buffer",
    "sender_application",
    "round_trips",
    "stalled",
    "unknown",
]
Source = Literal["full link", "policer", "bursts", "bound"]


class Limit(Section):
    """What held the transfer back, in the runs of the setting that the answer speaks of. Rates count payload only."""

    verdict: LimitKind
    """What held it back longest."""
    verdict_reason: str | None = None
    shares: dict[LimitKind, float] = {}
    """Of the time in which there was something to transfer."""
    setting: Setting | None = None
    text: str = ""
    remedy: str = ""
    goodput_bps: Estimate | None = None
    """Over that time, slow start included."""
    idle_share: float | None = None
    """Of each stream's time, that in which nothing was asked of it."""
    available_bps: Estimate | None = None
    """What the path could carry. Where that is unknown, the interval has only a lower end."""
    available_from: Source | None = None
    loss_cost: Estimate | None = None
    """The share of that which went unused under `loss` and `stalled`."""
    rtt_s: float | None = None
    """The typical round trip under the verdict."""
    window_bytes: float | None = None
    """What the receiver's window or the send buffer let each stream have in flight, if that is the verdict."""
    needed_window_bytes: Estimate | None = None
    """What each stream needs in flight to get the available rate."""

    @classmethod
    def unknown(cls, reason: str) -> Self:
        """For input that cannot show it."""
        return cls(verdict="unknown", verdict_reason=reason)
