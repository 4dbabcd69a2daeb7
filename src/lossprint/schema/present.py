"""How a campaign's paths are now. The index, `campaign status` and the metrics all show these same figures."""

from dataclasses import dataclass

from lossprint.base.estimate import Estimate
from lossprint.schema.campaign import Method
from lossprint.schema.settings import HostPair

METRICS_ADDRESS, METRICS_PORT = "127.0.0.1", 9725


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A change of a path's loss process, with the figure that shows it on either side."""

    time: float
    """The start of the first run after it."""
    figure: str
    before: float | None
    after: float | None
    factor: Estimate


@dataclass(frozen=True, kw_only=True)
class Level:
    """One path, as one method has measured it since it last changed. docs/formats/monitoring.md describes each key."""

    source: str
    destination: str
    method: Method
    loss_rate: Estimate
    runs: int
    since: float | None
    latest_loss_rate: float | None
    rtt_s: float | None
    goodput_bps: float | None = None
    goodput_streams: int | None = None
    cause: str | None
    route: tuple[str | None, ...]
    lossy_hops: tuple[int, ...] = ()
    changed_at: float | None
    shifts: tuple[Shift, ...]
    last_success: float | None
    failures: int
    failure: str | None
    stale_after: float | None

    @property
    def path(self) -> HostPair:
        """Its two hosts."""
        return HostPair(self.source, self.destination)

    def is_stale(self, now: float) -> bool:
        """Whether its measurements are overdue."""
        return self.stale_after is not None and now > self.stale_after


@dataclass(frozen=True, order=True)
class Place:
    """A part of a network that paths can share."""

    kind: str
    """`host`, `hop`, or one direction of a host's link: `from` or `to`."""
    name: str


@dataclass(frozen=True, kw_only=True)
class Suspect:
    """What some lossy paths share, and no path that loses much less goes through."""

    method: Method
    places: tuple[Place, ...]
    """The paths cannot tell these apart."""
    paths: tuple[HostPair, ...]


@dataclass(frozen=True, kw_only=True)
class Present:
    """A campaign's paths as they are now."""

    campaign: str
    paths: tuple[Level, ...]
    suspects: tuple[Suspect, ...]
