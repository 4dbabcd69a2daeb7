"""What a path is like, why it loses packets, and whether its flows lose them together."""

from typing import Literal, NamedTuple, Self

from lossprint.base.estimate import Estimate
from lossprint.schema.model import CapacityOverTime, Delay
from lossprint.schema.settings import Setting
from lossprint.schema.summary.section import Section, unstored

Mechanism = Literal["systemic", "congestion", "policer", "outage"]
LossCause = Literal[Mechanism, "unknown"]
CauseVerdict = Literal[LossCause, "mixed", "none"]
Doubt = Literal["no delay", "held ACKs", "few losses", "close", "size"]
Together = Literal["synchronized", "not synchronized", "one flow", "too little data"]


class Bottleneck(Section):
    """The narrowest link of a path, as measured. Rates count IP headers."""

    capacity_bps: Estimate
    capacity_is_lower_bound: bool = True
    base_rtt_s: Estimate
    queue_packets: Estimate
    queue_is_lower_bound: bool = True
    mss_bytes: int | None
    packet_bytes: int | None

    @classmethod
    def unknown(cls, reason: str) -> Self:
        """For input that shows nothing of the path."""
        missing = Estimate.unknown(reason)
        return cls(capacity_bps=missing, base_rtt_s=missing, queue_packets=missing, mss_bytes=None, packet_bytes=None)

    @property
    def goodput_bps(self) -> float | None:
        """The capacity less the headers."""
        if not (self.capacity_bps.value and self.mss_bytes and self.packet_bytes):
            return None
        return self.capacity_bps.value * self.mss_bytes / self.packet_bytes

    def utilisation(self, goodput_bps: float | None) -> float | None:
        """The share of the link that a goodput uses, if the capacity is known."""
        most = self.goodput_bps
        return goodput_bps / most if goodput_bps and most and not self.capacity_is_lower_bound else None

    @property
    def buffer_in_rtts(self) -> float | None:
        """The buffer over the bandwidth-delay product."""
        if not (self.queue_packets.value and self.capacity_bps.value and self.base_rtt_s.value and self.packet_bytes):
            return None
        return self.queue_packets.value * self.packet_bytes * 8 / (self.capacity_bps.value * self.base_rtt_s.value)


class MeasuredPath(Bottleneck):
    """The path's hosts and bottleneck, and the congestion control of the runs that the answer speaks of."""

    name: str
    source: str
    destination: str | None
    congestion_control: str | None
    congestion_control_inferred: bool
    """True if nothing named the congestion control, and it is only a guess from `window_kept`."""
    window_kept: Estimate
    """The share of its window that a flow keeps after a loss event."""
    delay: Delay | None = None
    capacity_over_time: CapacityOverTime | None = None


class Policer(Section):
    """A token bucket. Its rate counts IP headers."""

    rate_bps: Estimate
    bucket_bytes: Estimate
    agreeing_share: float
    """Of the losses, those at which the fitted bucket was empty."""


class Outages(Section):
    """Stretches of time in which every packet was lost. A capture shows only bounds on each one's length."""

    count: int
    mean_length_s: Estimate
    longest_s: float = unstored(0.0)


class LossAtDelay(Section):
    """The loss event rate among packets that met about this queueing delay."""

    delay_s: float
    rate: Estimate


class QueueEvidence(NamedTuple):
    """The median queueing delays that were met: by all packets, by losses at the queue, and by the other losses."""

    typical_s: float
    at_queue: int
    at_queue_s: float
    managed: bool
    """Whether the drops were spaced as by active queue management."""
    others: int
    others_s: float
    share_delayed_more: float
    """Of all packets, those that got through a longer queue than the other losses met."""


class Cause(Section):
    """Why packets were lost: `systemic`, `congestion`, `policer`, `outage`, `mixed`, `none` or `unknown`."""

    verdict: CauseVerdict
    verdict_reason: str | None
    doubt: Doubt | None = unstored(None)
    bursty: bool = unstored(False)
    """Whether the systemic losses come in bursts."""
    self_inflicted: bool = False
    """Whether the test's own traffic filled the queue."""
    probabilities: dict[Mechanism, float] = {}
    """For each cause, the chance that it has the most losses. All are 0 if nothing was lost."""
    counts: dict[LossCause, int] = {}
    shares: dict[LossCause, float] = {}
    slow_start_losses: int = 0
    """Those of the first slow start's overflow. They are in `counts`, but the verdict is on the later ones."""
    evidence: list[str] = []
    policer: Policer | None
    outages: Outages | None
    loss_by_queue: list[LossAtDelay] = []
    queue: QueueEvidence | None = unstored(None)


class FlowsHit(Section):
    """The share of congestion events of one length that hit at least 1, 2, ... flows."""

    event_rtts: float
    shares: list[float]


class ChanceAtWindow(Section):
    """The chance that a congestion event hits a flow with about this window."""

    window_packets: float
    chance: Estimate


class Synchronization(Section):
    """Whether parallel flows lose together, in the runs of the setting with the most streams."""

    verdict: Together
    setting: Setting | None = None
    streams: int | None = None
    event_rtts: float
    events: int | None = None
    mean_flows_per_event: Estimate
    flows_per_event_by_chance: Estimate | None = None
    index: Estimate | None = None
    p_value: float | None = None
    share_hitting_at_least: list[FlowsHit] | None = None
    share_hitting_at_least_by_chance: list[float] | None = None
    chance_by_window: list[ChanceAtWindow] | None = None
    window_exponent: Estimate | None = None
    policy: str | None = None
    policy_reason: str | None = None
