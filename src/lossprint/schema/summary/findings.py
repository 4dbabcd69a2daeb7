"""Things that are wrong or notable on a path, each with evidence that can be checked in Wireshark."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.summary.section import Section, unstored

Kind = Literal[
    "mtu_black_hole",
    "outage",
    "policer",
    "shaper",
    "bufferbloat",
    "zero_window",
    "reordering",
    "ack_loss",
    "periodic_loss",
    "changed",
]


class Evidence(Section):
    """Where to look, in one run."""

    run: str
    times: list[float]
    """Of the first few examples, in epoch seconds."""
    frames: list[int]
    """Their frame numbers, where the capture holds the packets themselves."""
    filter: str
    """A display filter for all that bears on the finding. Empty without a capture."""


class Finding(Section):
    """One finding. Beside the first four keys it has only those of its kind."""

    kind: Kind
    text: str = ""
    remedy: str = ""
    evidence: Evidence
    weight: float = unstored(0.0)
    """From 0 to 1, about the share of the throughput that it may cost. The weightiest comes first."""

    count: int | None = None
    mean_length_s: Estimate | None = None
    period_s: float | None = None
    period_s_interval: tuple[float, float] | None = None
    window_s: float | None = None
    """The part of the cycle in which its losses begin."""
    starts: list[float] | None = None
    """Of each outage, in epoch seconds."""
    cut_short: int | None = None
    """The outages that were under way when probing began or ended, and so lasted longer than was seen."""
    rate_bps: Estimate | None = None
    bucket_bytes: Estimate | None = None

    passing_bytes: int | None = None
    """The largest IP packet with data that passed a black hole. Null if none is known to have."""
    failing_bytes: int | None = None
    """The smallest IP packet that it took again and again."""
    hung_flows: int | None = None
    """The flows that did not get past it by sending smaller packets."""
    rtt_s: float | None = None
    """The typical round trip under load."""
    base_rtt_s: float | None = None
    share: float | None = None
    """Of the segments (reordered, or in a standing queue), the ACKs (lost), the time (with no window, or in an
    outage between probes), or the losses (that came on the cycle)."""
    needless_retransmissions: int | None = None
    closed_s: float | None = None
    """For how long the window was zero, summed over the flows."""
    time: float | None = None
    """When the loss rate changed, on the input's clock: in epoch seconds if that has dates."""
    loss_rate_before: Estimate | None = None
    loss_rate_after: Estimate | None = None
