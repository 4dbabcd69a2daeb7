"""The section of summary.json on a whole capture of several paths."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.summary.section import Section

SpreadVerdict = Literal["none", "common", "few", "subnet", "uneven", "unknown"]


class PathLoss(Section):
    """What one path sent and lost."""

    src: str
    dst: str
    flows: int
    segments: int
    lost_segments: int
    loss_rate: Estimate
    stands_out: bool
    """Whether it is one of the `losers`."""


class Pooled(Section):
    """What several paths sent and lost together."""

    paths: int
    lossy_paths: int
    """Those that lost anything."""
    segments: int
    lost_segments: int
    loss_rate: float


class Clients(Section):
    """Who loses in a capture of several paths, or null for one path. The other sections describe only `path`."""

    verdict: SpreadVerdict
    """The loss is `common` to all, confined to a `few` or a `subnet`, or `uneven` over many."""
    verdict_reason: str | None = None
    probability: float | None
    """That of the verdict, against the other explanations."""
    host: str | None
    """The host at one end of every path, if there is one."""
    host_role: Literal["sender", "receiver", "both"] | None
    prefix: str | None
    """The subnet or the host whose paths are the `losers`."""
    prefix_end: Literal["src", "dst"] | None
    total: Pooled
    losers: Pooled | None
    """The paths of `prefix`, or those that surely lose far more than the rest."""
    rest: Pooled | None
    lost_requests: int
    """Segments lost on the paths that carry only requests, which no other figure counts."""
    worst: list[PathLoss]
    """Up to twenty paths that lost something: the `losers`, and then the others, each with the most lossy first."""
    described: Literal["busiest", "worst", "most losses"]
    """Why `path` was chosen."""
