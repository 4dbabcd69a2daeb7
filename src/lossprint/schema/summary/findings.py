"""Things that are wrong or notable on a path, each with evidence that can be checked in Wireshark."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.summary.section import Section, unstored

Kind = Literal["mtu_black_hole", "outage", "policer", "shaper", "bufferbloat", "zero_window", "reordering", "ack_loss"]


class Evidence(Section):
    """Where to look, in one run's capture."""

    run: str
    times: list[float]
    """Of the first few examples, in epoch seconds."""
    frames: list[int]
    """Their frame numbers, where the capture holds the packets themselves."""
    filter: str
    """A display filter for all that bears on the finding."""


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
    starts: list[float] | None = None
    """Of each outage, in epoch seconds."""
    rate_bps: Estimate | None = None
    bucket_bytes: Estimate | None = None
