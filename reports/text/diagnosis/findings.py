"""What each finding means, and what to do about it."""

from collections.abc import Callable

from lossprint.base.estimate import Estimate
from lossprint.reports.text.diagnosis.cause import outages, policed_rate
from lossprint.reports.text.numbers import counted, show, show_estimate, show_moment
from lossprint.schema.summary import Summary
from lossprint.schema.summary.findings import Finding, Kind


def _mtu_black_hole(finding: Finding, _: Summary) -> tuple[str, str]:
    passing = f"those of {finding.passing_bytes} bytes pass" if finding.passing_bytes else "the handshake passes"
    effect = (
        f"{counted(finding.hung_flows, 'connection')} hung"
        if finding.hung_flows
        else "connections stall until they try smaller ones"
    )
    is_it = "There is" if finding.passing_bytes else "There seems to be"
    return (
        f"{is_it} an MTU black hole: packets of {finding.failing_bytes} bytes vanish while {passing}, so {effect}.",
        "Clamp the MSS where the MTU shrinks, often at a tunnel or PPPoE link, or let ICMP's "
        '"packet too big" messages reach the sender.',
    )


def _outage(finding: Finding, _: Summary) -> tuple[str, str]:
    found, period = outages(finding.count or 0, finding.mean_length_s or Estimate(None)), finding.period_s
    every = f"every {show(period, 'seconds')}"
    what = f"what recurs {every}, such as a flapping link" if period else "link flaps, route changes or handovers"
    cut = finding.cut_short
    which = "it" if finding.count == 1 else f"{cut:,}" if cut else ""
    longer = f"; {which} had begun before the probing or went on after it, and so lasted longer" if cut else ""
    return (
        f"The path passed nothing during {found}{f', one {every}' if period else ''}{longer}.",
        f"Look in the logs of the path's devices for {what}.",
    )


def _bucket(finding: Finding) -> str:
    size = finding.bucket_bytes
    return f" after a burst of {show_estimate(size, 'bytes')}" if size and size.value else ""


def _policer(finding: Finding, _: Summary) -> tuple[str, str]:
    rate = finding.rate_bps or Estimate(None)
    below = f"just below {show(rate, 'rate')}" if rate.high else "below its share of the policer's rate"
    return (
        f"A policer passes {policed_rate(rate)}{_bucket(finding)}, and drops the rest.",
        f"Pace or shape the sender to {below}, or have the policer raised; more streams will not pass it.",
    )


def _shaper(finding: Finding, _: Summary) -> tuple[str, str]:
    rate = show_estimate(finding.rate_bps or Estimate(None), "rate")
    return (
        f"A shaper passes {rate}{_bucket(finding)}, and queues the rest.",
        "The link itself is faster, so have the shaper's rate raised; short tests overstate what it allows.",
    )


def _bufferbloat(finding: Finding, _: Summary) -> tuple[str, str]:
    return (
        f"A standing queue (bufferbloat) raises the round trip from {show(finding.base_rtt_s, 'seconds')} to "
        f"{show(finding.rtt_s, 'seconds')} under load.",
        "Use fq_codel or CAKE at the bottleneck, or shorten its queue; larger socket buffers only add delay.",
    )


def _zero_window(finding: Finding, _: Summary) -> tuple[str, str]:
    return (
        f"The receiver closed its window {counted(finding.count or 0, 'time')}, "
        f"which stopped the sender for {show(finding.share, 'percent')} of the time.",
        "Find out why the receiving program reads slowly; a larger buffer only puts the stop off.",
    )


def _reordering(finding: Finding, _: Summary) -> tuple[str, str]:
    needless = finding.needless_retransmissions
    cost = f", and {counted(needless, 'retransmission was', 'retransmissions were')} needless" if needless else ""
    late = f"{show(finding.share, 'percent')} of the segments ({show(finding.count, 'count')})"
    return (
        f"{late} arrived out of order{cost}.",
        "Balance load by flow and not by packet on bonded links and equal-cost routes, "
        "and keep SACK and timestamps on at both ends.",
    )


def _ack_loss(finding: Finding, _: Summary) -> tuple[str, str]:
    return (
        f"{show(finding.share, 'percent')} of the ACKs ({show(finding.count, 'count')}) were lost on the way back.",
        "Look for a full or faulty link from the receiver to the sender, or for a device that thins ACKs on purpose.",
    )


def _periodic_loss(finding: Finding, _: Summary) -> tuple[str, str]:
    period_s = finding.period_s or 0
    every = show(period_s, "seconds")
    starlink = " (Starlink hands over between satellites every 15 s)" * (abs(period_s / 15 - 1) < 0.01)
    return (
        f"Loss comes on a cycle of {every}: {show(finding.share, 'percent')} of it begins in the same "
        f"{show(finding.window_s, 'seconds')} of the cycle.",
        f"Look for what recurs every {every}, such as a handover, a radio's scan or a scheduled job{starlink}.",
    )


def _changed(finding: Finding, _: Summary) -> tuple[str, str]:
    before, after = (
        show_estimate(each or Estimate(None), "percent") for each in (finding.loss_rate_before, finding.loss_rate_after)
    )
    return (
        f"The loss rate changed at {show_moment(finding.time or 0)}, from {before} to {after}.",
        "Look for what changed on the path then; for figures of the path as it is now, analyze only what came after.",
    )


WORDS: dict[Kind, Callable[[Finding, Summary], tuple[str, str]]] = {
    "mtu_black_hole": _mtu_black_hole,
    "outage": _outage,
    "policer": _policer,
    "shaper": _shaper,
    "bufferbloat": _bufferbloat,
    "zero_window": _zero_window,
    "reordering": _reordering,
    "ack_loss": _ack_loss,
    "periodic_loss": _periodic_loss,
    "changed": _changed,
}
"""Each gives the finding's `text` and its `remedy`, of one sentence each."""


def put_into_words(summary: Summary) -> None:
    """Fill in every finding's sentences."""
    for finding in summary.findings:
        finding.text, finding.remedy = WORDS[finding.kind](finding, summary)
