"""From the figures that any of the formats gives to a stream that can be believed.

iperf prints -1, 2**32 - 1, 2**64 - 1 or uninitialised memory where a system lacks a counter, and NaN where it divides
by zero. Every figure is checked here, once for all formats.
"""

import math
from dataclasses import dataclass, field, replace
from statistics import fmean

from lossprint.collectors.probes.iperf_output.result import IperfInterval, IperfStream, total

_MAX_COUNT = 2**31 - 2
_MAX_BYTES = 2**60
_MAX_RATE_BPS = 1e14
_MAX_RTT_S = 1000.0
_MAX_DURATION_S = 1e9


@dataclass(kw_only=True)
class Figures:
    """One end's report on one stream over some stretch of time, as printed."""

    start_s: float | None = None
    end_s: float | None = None
    transferred_bytes: float | None = None
    rate_bps: float | None = None
    retransmits: float | None = None
    cwnd_bytes: float | None = None
    rtt_s: float | None = None
    datagrams: float | None = None
    lost_datagrams: float | None = None
    jitter_ms: float | None = None

    @property
    def heard(self) -> bool:
        """Whether the counts of datagrams are a receiver's. A sender prints no jitter and no loss in their place."""
        return bool(self.jitter_ms or self.lost_datagrams)

    def as_received(self) -> "Figures":
        """What arrived, from a row that has the sender's bytes beside the receiver's losses."""
        share = 1 - (self.lost_datagrams or 0) / (self.datagrams or 1)
        return replace(self, transferred_bytes=(self.transferred_bytes or 0) * share, rate_bps=None)


@dataclass(kw_only=True)
class Draft:
    """What has been read of one stream so far."""

    local: tuple[str | None, int | None] = (None, None)
    remote: tuple[str | None, int | None] = (None, None)
    local_sends: bool
    reverse: bool
    flows: int = 1
    intervals: list[Figures] = field(default_factory=list)
    sent: Figures | None = None
    received: Figures | None = None
    rtts_s: tuple[float | None, float | None, float | None] | None = None
    """The smallest, mean and largest, if iperf worked them out."""


def assemble(drafts: list[Draft]) -> tuple[tuple[IperfStream, ...], tuple[str, ...]]:
    """Return the streams, and warnings about what was missing or impossible."""
    check = _Check()
    streams = tuple(_stream(draft, check) for draft in drafts)
    warnings = []
    if any(not (draft.sent or draft.received) for draft in drafts):
        warnings.append("iperf's output ends before its summary, so the totals are those of the intervals shown.")
    if check.refused:
        warnings.append(f"iperf reported impossible {' and '.join(sorted(check.refused))}, which were left out.")
    return streams, tuple(warnings)


class _Check:
    """Passes a figure if it is possible, and remembers what kinds were not."""

    def __init__(self) -> None:
        self.refused: set[str] = set()

    def number(self, value: float | None, limit: float, kind: str) -> float | None:
        if value is None or 0 <= value <= limit:
            return value
        # -1 and NaN are iperf's own ways of saying "unknown".
        if value != -1 and not math.isnan(value):
            self.refused.add(kind)
        return None

    def count(self, value: float | None, limit: float, kind: str) -> int | None:
        checked = self.number(value, limit, kind)
        return None if checked is None else round(checked)

    def lost(self, figures: Figures) -> int | None:
        """In one interval."""
        lost = figures.lost_datagrams
        return round(lost) if lost is not None and abs(lost) <= _MAX_COUNT else None

    def seconds(self, value: float | None) -> float:
        return self.number(value, _MAX_DURATION_S, "times") or 0.0

    def size(self, figures: Figures | None) -> int | None:
        return self.count(figures.transferred_bytes, _MAX_BYTES, "byte counts") if figures else None

    def retransmits(self, value: float | None, limit: float = _MAX_COUNT) -> int | None:
        return self.count(value, min(limit, _MAX_COUNT), "retransmit counts")

    def cwnd(self, value: float | None) -> int | None:
        return self.count(value, 2**32 - 2, "congestion windows") or None

    def rtt(self, value: float | None) -> float | None:
        return self.number(value, _MAX_RTT_S, "round-trip times") or None


def _stream(draft: Draft, check: _Check) -> IperfStream:
    intervals = tuple(_interval(figures, check) for figures in draft.intervals)
    if draft.local_sends:
        intervals = tuple(replace(interval, datagrams=None, lost_datagrams=None) for interval in intervals)
    sent, received = draft.sent, draft.received
    if not (sent or received):
        whole = _sum(intervals)
        sent, received = (whole, None) if draft.local_sends else (None, whole)
    sent_bytes = check.size(sent)
    sender = sent or Figures()
    receiver = received or Figures()

    # No segment is sent hundreds of times over, but one stalled on a dead path may be sent a few dozen.
    retransmits = check.retransmits(sender.retransmits, _MAX_COUNT if sent_bytes is None else sent_bytes + 1000)
    if retransmits is None:
        retransmits = total(interval.retransmits for interval in intervals)
    rtts = [interval.rtt_s for interval in intervals if interval.rtt_s] or [sender.rtt_s or 0.0]
    rtt_min, rtt_mean, rtt_max = map(check.rtt, draft.rtts_s or (min(rtts), fmean(rtts), max(rtts)))
    windows = [check.cwnd(sender.cwnd_bytes), *(interval.cwnd_bytes for interval in intervals)]
    (src, src_port), (dst, dst_port) = (draft.local, draft.remote)[:: 1 if draft.local_sends else -1]
    goodput_bps = _rate(received, check)
    return IperfStream(
        src=src,
        src_port=src_port,
        dst=dst,
        dst_port=dst_port,
        reverse=draft.reverse,
        duration_s=_duration(sent, check) or _duration(received, check),
        sent_bytes=sent_bytes,
        received_bytes=check.size(received),
        goodput_bps=_rate(sent, check) if goodput_bps is None else goodput_bps,
        retransmits=retransmits,
        rtt_min_s=rtt_min,
        rtt_mean_s=rtt_mean,
        rtt_max_s=rtt_max,
        cwnd_max_bytes=max(filter(None, windows), default=None),
        sent_datagrams=check.count(sender.datagrams, _MAX_BYTES, "datagram counts"),
        datagrams=check.count(receiver.datagrams, _MAX_BYTES, "datagram counts"),
        lost_datagrams=check.count(receiver.lost_datagrams, _MAX_BYTES, "datagram counts"),
        flows=draft.flows,
        intervals=intervals,
    )


def _interval(figures: Figures, check: _Check) -> IperfInterval:
    return IperfInterval(
        start_s=check.seconds(figures.start_s),
        end_s=check.seconds(figures.end_s),
        transferred_bytes=check.size(figures),
        retransmits=check.retransmits(figures.retransmits),
        cwnd_bytes=check.cwnd(figures.cwnd_bytes),
        rtt_s=check.rtt(figures.rtt_s),
        datagrams=check.count(figures.datagrams, _MAX_BYTES, "datagram counts"),
        lost_datagrams=check.lost(figures),
    )


def _sum(intervals: tuple[IperfInterval, ...]) -> Figures:
    return Figures(
        start_s=min((interval.start_s for interval in intervals), default=None),
        end_s=max((interval.end_s for interval in intervals), default=None),
        transferred_bytes=total(interval.transferred_bytes for interval in intervals),
        datagrams=total(interval.datagrams for interval in intervals),
        lost_datagrams=total(interval.lost_datagrams for interval in intervals),
    )


def _duration(figures: Figures | None, check: _Check) -> float:
    return max(check.seconds(figures.end_s) - check.seconds(figures.start_s), 0.0) if figures else 0.0


def _rate(figures: Figures | None, check: _Check) -> float | None:
    if figures is None:
        return None
    rate_bps = check.number(figures.rate_bps, _MAX_RATE_BPS, "rates")
    size, duration_s = check.size(figures), _duration(figures, check)
    if rate_bps is None and size is not None and duration_s:
        return check.number(8 * size / duration_s, _MAX_RATE_BPS, "rates")
    return rate_bps
