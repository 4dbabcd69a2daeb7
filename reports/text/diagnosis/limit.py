"""What held a transfer back, what that costs, and what to do about it. Each is one sentence."""

from lossprint.analysis.diagnosis.limits.judge import LINGERS
from lossprint.base.estimate import Estimate
from lossprint.reports.text.numbers import show, show_estimate, show_interval
from lossprint.reports.text.path.throughput import setting_name
from lossprint.schema.settings import Setting
from lossprint.schema.summary import Summary
from lossprint.schema.summary.findings import Finding
from lossprint.schema.summary.limit import Limit, LimitKind

NAMES: dict[LimitKind, str] = {
    "capacity": "the link's capacity",
    "loss": "loss",
    "policer": "a policer",
    "reordering": "reordering",
    "receiver_window": "the receiver's window",
    "receiver_application": "the receiving program",
    "send_buffer": "the send buffer",
    "sender_application": "the sending program",
    "round_trips": "round trips",
    "stalled": "stalls",
    "unknown": "something unknown",
}

_TROUBLE = 0.15  # Of the time.
_TROUBLES: dict[str, tuple[LimitKind, ...]] = {
    "outage": ("stalled", "loss"),
    "policer": ("policer",),
    "reordering": ("reordering",),
    "bufferbloat": ("capacity", "receiver_window", "send_buffer"),
}
"""The limits under which each kind of finding is the real trouble."""
_MEND = "Find and mend the link that drops packets, by its error counters or with mtr"
_WORTH_NAMING = 0.05
_NEARLY_FULL = 0.8
_BEYOND = 1.1  # A bound that is closer to what the transfer got says nothing new.
_HUNG = 0.9
_PAUSED = 0.1
_UNSCALED_BYTES = (60_000, 65_535)


def _size(size_bytes: float) -> str:
    """In the binary units in which buffers are set."""
    return f"{show(size_bytes / 2**20)} MiB" if size_bytes >= 1000 * 2**10 else f"{show(size_bytes / 2**10)} KiB"


def _allows(limit: Limit) -> str:
    if not (limit.window_bytes and limit.rtt_s):
        return " is the limit"
    each = " a stream" * bool(limit.setting and limit.setting.streams > 1)
    rate, rtt = show(8 * limit.window_bytes / limit.rtt_s, "rate"), show(limit.rtt_s, "seconds")
    return f" is the limit: its {_size(limit.window_bytes)} allow {rate}{each} at a round trip of {rtt}"


def _is_shared(summary: Summary) -> bool:
    return summary.cause.verdict == "congestion" and not summary.cause.self_inflicted


def _underused(limit: Limit) -> bool:
    got, could = limit.goodput_bps and limit.goodput_bps.value, limit.available_bps and limit.available_bps.value
    return bool(got and could and got < _NEARLY_FULL * could)


def _overflows(summary: Summary) -> bool:
    return summary.cause.verdict == "congestion" and _underused(summary.limit)


def verdict(summary: Summary) -> str:
    """Nothing for a log or a table, which holds no transfer."""
    limit, rtt = summary.limit, show(summary.limit.rtt_s, "seconds")
    full = "the transfer fills it"
    if _is_shared(summary):
        full = "the transfer and other traffic fill it"
    elif _overflows(summary):
        full = "the transfer overflows its queue, and then falls below its rate"
    elif limit.available_from != "full link":
        full = "the transfer meets a queue there"
    elif _underused(limit):
        full = "the transfer fills it for part of the time"
    sentences: dict[LimitKind, str] = {
        "capacity": f"The link's capacity is the limit: {full}.",
        "loss": "Packet loss is the limit: it keeps TCP's window too small to fill the link.",
        "policer": "A policer is the limit: it drops what exceeds its rate.",
        "reordering": "Reordering is the limit: the sender takes late packets for lost, and slows down.",
        "receiver_window": f"The receiver's window{_allows(limit)}.",
        "receiver_application": "The receiving program is the limit: it reads more slowly than the data arrives.",
        "send_buffer": f"The send buffer{_allows(limit)}.",
        "sender_application": "The sending program is the limit: it sends less than the path would take.",
        "round_trips": f"Round trips of {rtt} are the limit: the data ends before TCP has gained speed.",
        "stalled": "Stalls are the limit: nothing gets through, and the sender waits.",
        "unknown": f"The limit is unknown: {limit.verdict_reason}." if summary.throughput.runs else "",
    }
    return sentences[limit.verdict]


def _who(summary: Summary, setting: Setting) -> str:
    if any(other.setting.sweep != setting.sweep for other in summary.throughput.settings):
        return setting_name(setting)
    return "one stream" if setting.streams == 1 else f"{setting.streams:,} streams"


def _carries(limit: Limit) -> str:
    could = limit.available_bps or Estimate(None)
    match limit.available_from:
        case "policer":
            return f", where the policer passes {show(could, 'rate')} of payload"
        case "full link":
            return f", where the link can carry {show(could, 'rate')} of payload"
        case "bursts":
            return f", where its bursts show that the link can carry {show_estimate(could, 'rate')}"
    got = limit.goodput_bps.high or limit.goodput_bps.value if limit.goodput_bps else None
    if limit.verdict == "capacity" or not got or limit.shares.get("stalled", 0) > _HUNG:
        return ""
    if could.low and could.low > _BEYOND * got:
        return f", where the path can carry at least {show(could.low, 'rate')}"
    return ", and the capture does not show what the path can carry"


def _loss_costs(limit: Limit) -> str:
    share = limit.loss_cost or Estimate(None)
    what = "stalls and loss cost" if limit.shares.get("stalled", 0) >= _WORTH_NAMING else "loss costs"
    if share.value is None:
        return f", so {what} at least {share.low:.0%} of that" if share.low and share.low >= _WORTH_NAMING else ""
    interval = show_interval(share.through(lambda each: round(each, 2)), "percent")
    return f", so {what} {share.value:.0%}{interval and f' ({interval})'} of that" * (share.value >= _WORTH_NAMING)


def cost(summary: Summary) -> str:
    """What the transfer got, against what the path could carry."""
    limit, sweep = summary.limit, summary.throughput.sweep
    if limit.goodput_bps and limit.setting:
        lead = "Pauses aside, " * ((limit.idle_share or 0) > _PAUSED)
        text = f"{lead}{_who(summary, limit.setting)} got {show_estimate(limit.goodput_bps, 'rate')}"
        text += (carries := _carries(limit)) + _loss_costs(limit) * carries.startswith(", where")
    elif sweep:
        best = max(sweep, key=lambda setting: setting.goodput_bps.value or 0)
        text = f"{_who(summary, sweep[0].setting)} got {show_estimate(sweep[0].goodput_bps, 'rate')}"
        text += f" and {best.streams} got {show(best.goodput_bps, 'rate')}" * (best is not sweep[0])
    else:
        return "The transfer is too short to show its throughput." if summary.throughput.settings else ""
    return f"{text[0].upper()}{text[1:]}."


def streams_help(summary: Summary) -> bool:
    """Whether more streams are a remedy."""
    sweep = summary.throughput.sweep
    return bool(sweep and (summary.recommendation.streams or 0) > sweep[0].streams)


def _more_streams(summary: Summary) -> str:
    advice = summary.recommendation
    if advice.measured:
        return f"use {advice.streams} streams, which got {show_estimate(advice.expected_bps, 'rate')}"
    shown = show_interval if advice.basis == "should add" else show_estimate
    return f"use {advice.streams} streams, for an expected {shown(advice.expected_bps, 'rate')}"


def _needs(limit: Limit) -> str:
    needed = limit.needed_window_bytes
    if needed and needed.value and needed.value > (limit.window_bytes or 0):
        wide = needed.low and needed.high and limit.available_from == "bursts"
        return _size(needed.value) + (f" ({_size(needed.low or 0)} to {_size(needed.high or 0)})" if wide else "")
    if needed and needed.low and needed.low > 2 * (limit.window_bytes or 0):
        return f"at least {_size(needed.low)}"
    return f"{_size(2 * limit.window_bytes)} or more as a first step" if limit.window_bytes else "larger"


def _trouble(summary: Summary) -> Finding | None:
    """The weightiest finding that lies behind a limit which held for a good part of the time."""
    for finding in summary.findings:
        share = sum(summary.limit.shares.get(name, 0) for name in _TROUBLES.get(finding.kind, ()))
        if finding.kind == "outage" and summary.cause.verdict != "outage":
            share = summary.limit.shares.get("stalled", 0)
        is_cause = summary.limit.verdict == "unknown" and finding.kind == summary.cause.verdict
        if finding.kind == "mtu_black_hole" or share >= _TROUBLE or is_cause:
            return finding
    return None


def _for_capacity(summary: Summary) -> str:
    if _is_shared(summary):
        return "Add capacity, or move this transfer or the other traffic to another time or path"
    if _overflows(summary):
        return "Pace the sender, or give the bottleneck a longer queue"
    if summary.cause.verdict == "systemic" and summary.limit.shares.get("loss", 0) >= _WORTH_NAMING:
        return f"{_MEND}; beyond that, only a faster link or less data will shorten the transfer"
    return "Only a faster link, or less data, will shorten the transfer"


def _for_unknown(summary: Summary) -> str:
    if summary.limit.verdict_reason == LINGERS:
        return "Repeat the transfer to a program that only reads, such as iperf3, with a large receive buffer"
    if summary.limit.shares:
        return "Capture a longer transfer at the sender, from its handshake on"
    if summary.losses.rate.value == 1:
        return "Check the address, and that the far end is up and lets such packets in"
    if summary.throughput.runs or summary.losses.count:
        return "To learn the cause and what it costs, capture a TCP transfer at its sender"
    return ""


def remedy(summary: Summary) -> str:
    """What to change. Streams are named only where more of them help."""
    if finding := _trouble(summary):
        return finding.remedy
    limit = summary.limit
    unscaled = _UNSCALED_BYTES[0] <= (limit.window_bytes or 0) <= _UNSCALED_BYTES[1]
    scaling = "Check that window scaling is on, and raise" if unscaled else "Raise"
    remedies: dict[LimitKind, str] = {
        "capacity": _for_capacity(summary),
        "loss": f"{_MEND}, once the cause is confirmed" if summary.cause.verdict == "unknown" else _MEND,
        "policer": "Pace or shape the sender to just below the policer's rate, or have that rate raised",
        "reordering": "Keep each flow's packets on one path and in one queue",
        "receiver_window": f"{scaling} the receiver's socket buffer until its window is {_needs(limit)}",
        "receiver_application": "Speed up the receiving program or its disk, since larger buffers will not help",
        "send_buffer": f"Raise the sender's socket buffer until what it can have in flight is {_needs(limit)}",
        "sender_application": "Look at the sending program, its rate cap or its disk, and not at the network",
        "round_trips": "Keep connections open, ask for more at a time, or move the hosts closer",
        "stalled": "Find where the path stops, from its devices' logs at those times or with mtr",
        "unknown": _for_unknown(summary),
    }
    # Nothing need be done about a full link while something else wastes it.
    waste: LimitKind = max(("stalled", "loss"), key=lambda name: limit.shares.get(name, 0))
    wasted = limit.verdict == "capacity" and _underused(limit) and limit.shares.get(waste, 0) >= _TROUBLE
    text = remedies[waste if wasted else limit.verdict]
    if streams_help(summary):
        text += f"{'; until then, ' if limit.verdict in ('loss', 'unknown') else ', or '}{_more_streams(summary)}"
    return text and f"{text}."
