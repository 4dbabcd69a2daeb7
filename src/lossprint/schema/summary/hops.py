"""The sections of summary.json on where a path loses: at which hop, and in which direction."""

from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.summary.section import Section

HopVerdict = Literal["located", "range", "none", "unknown", "limited", "unreached", "unprobed"]


class Hop(Section):
    """One router, or the destination."""

    number: int
    """From 1."""
    address: str | None
    addresses: tuple[str, ...]
    """All that answered. There are several where the traffic is spread over several routes."""
    sent: int
    lost: int
    loss_rate: Estimate
    """The share of this hop's probes that got no reply, for whatever reason."""
    rtt_s: float | None
    """The shortest."""
    replies: Literal["all", "limited", "none"]
    """`limited` if it leaves out replies to probes that reach it, which costs the traffic nothing."""
    probability: float | None
    """That the path's loss begins on the way to this hop from the one before."""


class RouteLoss(Section):
    """The hops of one route, and where among them the loss begins."""

    verdict: HopVerdict
    """The start of the loss is `located` at one hop or within a `range`, or is `unknown`. Or the destination lost
    `none`, was `unreached`, or has `limited` its own replies. The hops of a transfer are `unprobed`."""
    lossy: int | None
    """The first hop whose loss carries on to the end. Others of `range` may answer too little to show theirs."""
    range: tuple[int, int] | None
    """The first and last hop at which the loss may begin, with a probability of at least 90%."""
    probability: float | None
    """That of `range`."""
    further: tuple[int, ...]
    """Later hops that add more loss."""
    needs_s: float | None = None
    """About how long a probe would narrow down a `range`, or a verdict of `unknown`. Null if none is likely to."""
    start: float | None
    end: float | None
    list: tuple[Hop, ...]


class Hops(RouteLoss):
    """Where the loss begins, on the route that lost most. Null if the input shows no hops."""

    text: tuple[str, ...] = ()
    """The verdict, and then what else the hops show."""
    changes: int
    """How often the route changed."""
    last_change: float | None
    other_routes: tuple[RouteLoss, ...]
    """Up to seven, the most lossy first."""


class Direction(Section):
    """What was sent one way."""

    sent: int
    lost: int
    loss_rate: Estimate


class BothWays(Section):
    """A probe's loss on the way there and on the way back. Null unless the far end took part."""

    forward: Direction
    back: Direction
