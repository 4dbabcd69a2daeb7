"""The answer in a few plain sentences, for the top of the page and for the terminal. It only words a summary."""

from collections.abc import Mapping
from typing import Any

from lossprint.reports.page import show, show_estimate

Section = Mapping[str, Any]

CAUSES = {
    "systemic": "systemic loss",
    "congestion": "congestion",
    "policer": "a policer",
    "outage": "outages",
    "unknown": "causes that the capture cannot show",
}
CONTROLS = {"reno": "Reno", "cubic": "CUBIC", "bbr": "BBR"}

_NEARLY_ALL = 0.95


def counted(count: int, one: str, many: str | None = None) -> str:
    """`1 run`, `2 runs`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _how_much(summary: Section) -> str:
    losses, bursts = summary["losses"], summary["bursts"]
    if losses["count"] is None:
        repeats = [
            run["retransmissions"] for run in summary["throughput"]["runs"] if run["retransmissions"] is not None
        ]
        bound = f" TCP retransmitted {counted(sum(repeats), 'segment')}, needlessly or not." if repeats else ""
        return f"Losses are unknown: {losses['count_reason']}.{bound}"
    if not losses["count"]:
        if losses["rate"] is not None:
            bound = show(losses["rate_interval"][1], "percent")
            return f"Nothing was lost of {counted(losses['segments'], 'packet')}, so the loss rate is at most {bound}."
        return "Nothing was lost."
    if losses["rate"] is not None:
        rate = show_estimate(losses, "rate", "percent")
        text = f"The path lost {losses['count']:,} of {losses['segments']:,} packets, {rate}"
    else:
        pace = f", {show_estimate(losses, 'per_s')} a second" if losses["per_s"] else ""
        text = f"There {'was' if losses['count'] == 1 else 'were'} {counted(losses['count'], 'loss', 'losses')}{pace}"
    if bursts["two_scales"] and bursts["mean_size"] >= 1.5:
        apart = bursts["between"]["mean_s"]
        text += f", in {counted(bursts['count'], 'burst')} of {show(bursts['mean_size'])} on average"
        text += f", {show(apart, 'seconds')} apart" if apart else ""
    return text + "."


def _why(summary: Section) -> str:
    cause = summary["cause"]
    verdict = cause["verdict"]
    if verdict == "systemic":
        share = cause["shares"]["systemic"]
        most = "systemic: it" if share >= _NEARLY_ALL else f"mostly systemic: {share:.0%} of it"
        return f"The loss is {most} does not come from a filling queue, a policer or an outage."
    if verdict == "congestion" and cause["self_inflicted"]:
        how = "fills the bottleneck's queue until that drops"
        if summary["path"]["capacity_is_lower_bound"]:
            how = "overflows the bottleneck's queue in brief surges, as in slow start"
        return f"The cause is congestion of the transfer's own making: it {how}."
    if verdict == "congestion":
        return "The cause is congestion, at a queue that other traffic helps to fill."
    if verdict == "policer":
        rate = show_estimate(cause["policer"], "rate_bps", "rate")
        return f"The cause is a policer that passes {rate} and drops the rest."
    if verdict == "outage":
        length = show(cause["outages"]["mean_length_s"], "seconds")
        return f"The cause is {counted(cause['outages']['count'], 'outage')} of at least {length} on average."
    if verdict == "mixed":
        shares = sorted(((cause["shares"][name], words) for name, words in CAUSES.items()), reverse=True)
        return (
            "The causes are mixed: "
            + ", ".join(f"{share:.0%} {words}" for share, words in shares if share >= 0.05)
            + "."
        )
    return f"The cause is unknown: {cause['verdict_reason']}." if verdict == "unknown" else ""


def _cost(summary: Section) -> str:
    if not (settings := [setting for setting in summary["throughput"]["settings"] if setting["goodput_bps"]]):
        return "The transfer is too short to show its throughput." if summary["throughput"]["settings"] else ""
    path, free = summary["path"], [setting for setting in settings if not setting["rate_cap_bps"]] or settings
    fewest, best = free[0], max(free, key=lambda setting: setting["goodput_bps"] or 0)
    who = "one stream" if fewest["streams"] == 1 else f"{fewest['streams']:,} streams"
    who = who.capitalize() if summary["losses"]["count"] is None else f"After slow start, {who}"
    text = f"{who} got {show_estimate(fewest, 'goodput_bps', 'rate')}"
    if best["streams"] != fewest["streams"]:
        text += f" and {best['streams']} got {show(best['goodput_bps'], 'rate')}"
    if path["capacity_bps"] and summary["cause"]["verdict"] != "policer":
        size = show(path["capacity_bps"], "rate")
        text += f", on a link of {'at least ' if path['capacity_is_lower_bound'] else ''}{size}"
    limits = {
        "receiver window": " The receiver's window is the limit, so raise its socket buffers.",
        "sender": " The sender itself is the limit: it sent less than the path would take.",
    }
    return f"{text}.{limits.get(fewest['limit'], '')}"


def _advice(summary: Section) -> str:
    advice = summary["recommendation"]
    if advice["streams"] is None:
        return ""
    expected = f", for {show(advice['expected_bps'], 'rate')}" if len(summary["throughput"]["settings"]) > 1 else ""
    if not advice["measured"]:
        expected = f", for an expected {show_estimate(advice, 'expected_bps', 'rate')}"
    return f"Use {counted(advice['streams'], 'stream')}{expected}: {advice['why']}. {advice['cost']}"


def _model(summary: Section) -> str:
    model = summary["model"]
    if model["family"]:
        return f"Model: {model['description']} {model['left_out'] or ''}".strip()
    if summary["losses"]["count"] is None:
        return ""
    if not summary["losses"]["count"]:
        return "There is no loss to model. To find rarer loss, measure longer: a rough model needs about 30 losses."
    return model["left_out"] or " ".join([model["description"], *model["advice"][:1]])


def answer(summary: Section) -> list[str]:
    """Paragraphs: how the path loses packets and why, what that costs and what to do, and the model."""
    paragraphs = [
        (_how_much(summary), _why(summary)),
        (_cost(summary), _advice(summary)),
        (_model(summary), (summary.get("replay") or {}).get("answer")),
    ]
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]
