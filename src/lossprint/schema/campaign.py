"""What a campaign's journal stores: its runs, their figures, and the events that befall them."""

import time
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from lossprint.schema.probe import ProbeRecord
from lossprint.schema.settings import HostPair

Step = Literal["analyze", "export"]
"""What is done to a path's runs, in this order."""

Method = Literal["transfer", "probe"]
"""How a path is measured. The two lose at different rates on one path, so they are never pooled."""


class PlannedRun(NamedTuple):
    """One run of a campaign. These fields name its folder, so it can be there only once."""

    cycle: int
    path: HostPair
    congestion_control: str
    streams: int
    repeat: int


@dataclass(frozen=True, kw_only=True, slots=True)
class RunFigures:
    """docs/formats/campaign.md describes each. Those that need a capture are None without one."""

    id: str
    start: float
    end: float
    duration_s: float
    rate_cap_bps: float | None
    window_bytes: int | None
    ipv6: bool
    status: str
    goodput_bps: float
    sent_bytes: int
    retransmissions: int | None
    rtt_s: float | None
    segments: int | None
    lost_segments: int | None
    loss_events: int | None
    warnings: int


@dataclass(frozen=True, kw_only=True, slots=True)
class _Event:
    time: float = field(default_factory=time.time)


@dataclass(frozen=True, kw_only=True, slots=True)
class Began(_Event):
    """A cycle began."""

    event: Literal["began"] = "began"
    cycle: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Started(_Event):
    """An attempt at a run began. It counts as using this much until it ends, and for good if it is killed."""

    event: Literal["started"] = "started"
    run: PlannedRun
    traffic_bytes: int
    disk_bytes: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Finished(_Event):
    """A run is whole."""

    event: Literal["finished"] = "finished"
    run: PlannedRun
    figures: RunFigures
    disk_bytes: int


@dataclass(frozen=True, kw_only=True, slots=True)
class Failed(_Event):
    """An attempt failed, or was left out because its path was dead."""

    event: Literal["failed"] = "failed"
    run: PlannedRun
    cause: str
    host: str | None
    message: str
    traffic_bytes: int = 0
    """The most that it can be expected to have sent."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Stopped(_Event):
    """A limit kept a run from starting."""

    event: Literal["stopped"] = "stopped"
    message: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Pruned(_Event):
    """A run's captures gave way to its tables."""

    event: Literal["pruned"] = "pruned"
    run: PlannedRun
    disk_bytes: int
    """What the run takes now."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Derived(_Event):
    """Results were made for a path, or could not be."""

    event: Literal["derived"] = "derived"
    step: Step
    path: HostPair
    method: Method = "transfer"
    inputs: str
    """A hash of all that went in. While it stays the same, the work is not done again."""
    findings: dict[str, str | None] = field(default_factory=dict)
    problem: str | None = None


Event = Began | Started | Finished | Failed | Stopped | Pruned | Derived


@dataclass(frozen=True, kw_only=True, slots=True)
class ProbeFigures:
    """One attempt at a probe, as far as a history needs it. One that failed sent nothing."""

    start: float
    end: float
    sent: int = 0
    lost: int = 0
    burst: float = 1.0
    """The mean length of the streak of losses that a lost packet was in."""
    rtt_s: float | None = None
    """The median."""
    failure: str | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Probed(ProbeFigures):
    """A line of a path's probe log."""

    record: ProbeRecord | None = None
