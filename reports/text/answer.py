"""The answer in a few plain sentences, for the top of the page and for the terminal."""

from lossprint.reports.text.diagnosis import cause
from lossprint.reports.text.numbers import counted, show, show_estimate
from lossprint.reports.text.throughput import setting_name
from lossprint.schema.summary import Summary

_NOTICEABLE = 0.05
_LIMITS = {
    "receiver window": " The receiver's window is the limit, so raise its socket buffers.",
    "sender": " The sender itself is the limit: it sent less than the path would take.",
}


def _burst_size(summary: Summary) -> float | None:
    """The measured mean size, if the losses come in bursts that are worth naming."""
    size = summary.bursts.mean_size.value or 0
    return size if summary.bursts.two_scales and size >= 1.5 else None


def _how_much(summary: Summary) -> str:
    losses, bursts = summary.losses, summary.bursts
    if losses.count is None:
        repeats = [run.retransmissions for run in summary.throughput.runs if run.retransmissions is not None]
        bound = f" TCP retransmitted {counted(sum(repeats), 'segment')}, needlessly or not." if repeats else ""
        return f"Losses are unknown: {losses.count_reason}.{bound}"
    packets = losses.segments if losses.rate.value is not None else None
    if not losses.count:
        bound = f"so the loss rate is at most {show(losses.rate.high, 'percent')}"
        return f"Nothing was lost of {counted(packets, 'packet')}, {bound}." if packets else "Nothing was lost."
    if packets:
        settings = summary.throughput.settings
        mixed = len({setting.setting.sweep for setting in settings}) > 1
        text = f"Over {len(settings)} settings, the" if mixed else "The"
        text += f" path lost {losses.count:,} of {packets:,} packets, {show_estimate(losses.rate, 'percent')}"
    else:
        pace = f", {show_estimate(losses.per_s)} a second" if losses.per_s.value else ""
        text = f"There {'was' if losses.count == 1 else 'were'} {counted(losses.count, 'loss', 'losses')}{pace}"
    if size := _burst_size(summary):
        apart = bursts.between.mean_s
        text += f", in {counted(bursts.count or 0, 'burst')} of {show(size)} on average"
        text += f", {show(apart, 'seconds')} apart" if apart and apart.value else ""
    return text + "."


def _cost(summary: Summary) -> str:
    if not (sweep := summary.throughput.sweep):
        return "The transfer is too short to show its throughput." if summary.throughput.settings else ""
    path, fewest, best = summary.path, sweep[0], max(sweep, key=lambda setting: setting.goodput_bps.value or 0)
    who = "one stream" if fewest.streams == 1 else f"{fewest.streams:,} streams"
    if any(other.setting.sweep != fewest.setting.sweep for other in summary.throughput.settings):
        who = setting_name(fewest.setting)
    who = who[0].upper() + who[1:] if summary.losses.count is None else f"After slow start, {who}"
    text = f"{who} got {show_estimate(fewest.goodput_bps, 'rate')}"
    if best is not fewest:
        text += f" and {best.streams} got {show(best.goodput_bps, 'rate')}"
    if path.capacity_bps.value and summary.cause.verdict != "policer":
        text += f", on a link of {'at least ' * path.capacity_is_lower_bound}{show(path.capacity_bps, 'rate')}"
    return f"{text}.{_LIMITS.get(fewest.limit, '')}"


def _advice(summary: Summary) -> str:
    advice = summary.recommendation
    if advice.streams is None:
        return ""
    expected = f", for {show(advice.expected_bps, 'rate')}" if len(summary.throughput.settings) > 1 else ""
    if not advice.measured:
        expected = f", for an expected {show_estimate(advice.expected_bps, 'rate')}"
    return f"Use {counted(advice.streams, 'stream')}{expected}: {advice.why}. {advice.cost}"


def _two_burst_sizes(summary: Summary) -> str:
    """Why the model's burst size is not the measured one, which a reader would take for a contradiction."""
    measured, own = _burst_size(summary), summary.model.summary.mean_burst_size.value
    if not (measured and own) or show(own) == show(measured):
        return ""
    runs, held = summary.provenance.runs, len(summary.provenance.held_out)
    reasons = [f"it was fitted to only {runs - held} of the {runs} runs"] * (held > 0)
    reasons += ["that figure counts every loss"] * bool(summary.model.left_out)
    reasons += ["it counts each flow's bursts apart"] * (summary.model.scope == "flow")
    if not reasons and abs(own / measured - 1) >= _NOTICEABLE:
        gap_s = summary.bursts.threshold_s
        close = "close in packets" if gap_s is None else f"under {show(gap_s, 'seconds')} apart"
        reasons = [f"that figure joins all losses that are {close}, while the model's is the mean of its own bursts"]
    return f"Its burst size differs from the measured {show(measured)}: {', and '.join(reasons)}." if reasons else ""


def _model(summary: Summary) -> str:
    model = summary.model
    if model.family:
        return " ".join(filter(None, ("Model:", model.description, model.left_out, _two_burst_sizes(summary))))
    if summary.losses.count is None:
        return ""
    if not summary.losses.count:
        return "There is no loss to model. To find rarer loss, measure longer: a rough model needs about 30 losses."
    return model.left_out or " ".join([model.description, *model.advice[:1]])


def answer(summary: Summary) -> list[str]:
    """Paragraphs: how the path loses packets and why, what that costs and what to do, and the model."""
    paragraphs = [
        (_how_much(summary), cause.verdict(summary.cause, summary.path)),
        (_cost(summary), _advice(summary)),
        (_model(summary), summary.replay.answer if summary.replay else ""),
    ]
    return [text for sentences in paragraphs if (text := " ".join(filter(None, sentences)))]
