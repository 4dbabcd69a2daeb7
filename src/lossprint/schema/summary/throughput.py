"""What the transfers achieved, what the formulas make of that, and how many streams to use."""

from dataclasses import replace
from typing import Literal

from lossprint.base.estimate import Estimate
from lossprint.schema.settings import HasSetting, Setting, main_sweep
from lossprint.schema.summary.limit import LimitKind
from lossprint.schema.summary.section import Section, unstored

Side = Literal["network", "receiver window", "sender"]
Holds = Literal["holds", "fails", "does not apply"]
Objection = Literal[
    "not captured",
    "not reno",
    "not cubic",
    "few events",
    "sender",
    "window",
    "policer",
    "outage",
    "full link",
    "heavy loss",
    "timeouts",
    "not own bottleneck",
    "large buffer",
    "synchronized",
    "not synchronized",
]
"""An assumption of a formula that a run breaks."""
Basis = Literal[
    "no data",
    "policer",
    "cross traffic",
    "sender",
    "reader",
    "waits",
    "fills link",
    "fewest measured fill link",
    "no gain",
    "add until full",
    "should add",
    "large buffer",
    "act as one",
    "n-socket enough",
    "n-socket needed",
    "capacity",
    "no sign",
]
"""Why a stream count is advised."""


class Judged(Section):
    """A formula's verdict."""

    formula: str
    title: str
    verdict: Holds
    reason: str = ""


class Check(Judged):
    """One formula against one run, or against the runs of one setting."""

    predicted_bps: Estimate
    error: Estimate
    """The prediction over the measurement, less one."""
    tolerance: float = unstored(0.0)
    objections: tuple[Objection, ...] = unstored(())


class SweepCheck(Judged):
    """One formula against every setting."""

    mean_error: Estimate


class Achieved(Section, HasSetting):
    """A transfer's figures after its first slow start."""

    congestion_control_inferred: bool = False
    """True if nothing named the congestion control, and it is only a guess from how the sender answers loss."""
    goodput_bps: Estimate
    utilisation: float | None
    jain_index: float | None
    loss_event_rate: Estimate
    rtt_s: float | None
    limit: Side
    """Where `held_by` lies. Short answers and long pauses count as the sender's."""
    held_by: LimitKind = "unknown"
    """What held it back longest."""
    window_limited_share: float
    formulas: list[Check]
    loss_events: int = unstored(0)
    idle_share: float = unstored(0.0)

    @property
    def setting(self) -> Setting:
        """What is known of how the sender loaded the path."""
        stated = super().setting
        return replace(stated, congestion_control=None) if self.congestion_control_inferred else stated


class RunThroughput(Achieved):
    """One run."""

    name: str
    retransmissions: int | None
    """TCP's own count, for a run without a capture."""


class SettingThroughput(Achieved):
    """The runs of one setting, pooled."""

    runs: int
    run_goodputs_bps: list[float | None]


class Throughput(Section):
    """Goodput beside the published formulas: over all settings, for each, and for each run."""

    formulas: list[SweepCheck]
    curves: dict[Literal["in_proportion_bps", "n_socket_bps"], list[float]]
    """Goodput for 1, 2, ... streams: were each to get what one of the fewest got, and by the N-socket formula."""
    settings: list[SettingThroughput]
    runs: list[RunThroughput]

    @property
    def sweep(self) -> list[SettingThroughput]:
        """The settings that the answer, the advice and the figure all speak of."""
        return main_sweep((each for each in self.settings if each.goodput_bps.value), lambda each: each.setting)


class Taken(Section):
    """The share of their throughput that competing flows would lose on a full link, to 1, 2, ... streams."""

    competing_flows: int
    shares: list[float]


class Recommendation(Section):
    """How many streams to use, what to expect of them, and what they cost others."""

    streams: int | None
    streams_reason: str | None = None
    expected_bps: Estimate
    measured: bool = False
    """Whether that throughput was seen, rather than extrapolated."""
    why: str = ""
    cost: str = ""
    utilisation: float | None
    taken_when_full: list[Taken] = []
    basis: Basis = unstored("no data")
    fills_link: bool = unstored(False)
