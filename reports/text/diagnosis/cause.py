"""Why a path loses packets, and the evidence for it."""

from collections.abc import Iterator

from lossprint.reports.text.numbers import counted, show, show_estimate
from lossprint.schema.summary.path import Bottleneck, Cause, LossCause, QueueEvidence

_NAMES: dict[LossCause, str] = {
    "systemic": "systemic loss",
    "congestion": "congestion",
    "policer": "a policer",
    "outage": "outages",
    "unknown": "causes that the capture cannot show",
}
_NEARLY_ALL = 0.95
_WORTH_NAMING = 0.05


def verdict(cause: Cause, path: Bottleneck) -> str:
    """The cause in one sentence, or nothing if nothing was lost."""
    match cause.verdict:
        case "systemic":
            share = cause.shares["systemic"]
            most = "systemic: it" if share >= _NEARLY_ALL else f"mostly systemic: {share:.0%} of it"
            return f"The loss is {most} does not come from a filling queue, a policer or an outage."
        case "congestion" if cause.self_inflicted:
            how = "fills the bottleneck's queue until that drops"
            if path.capacity_is_lower_bound:
                how = "overflows the bottleneck's queue in brief surges, as in slow start"
            return f"The cause is congestion of the transfer's own making: it {how}."
        case "congestion":
            return "The cause is congestion, at a queue that other traffic helps to fill."
        case "policer" if cause.policer:
            rate = show_estimate(cause.policer.rate_bps, "rate")
            return f"The cause is a policer that passes {rate} and drops the rest."
        case "outage" if cause.outages:
            length = show(cause.outages.mean_length_s, "seconds")
            return f"The cause is {counted(cause.outages.count, 'outage')} of at least {length} on average."
        case "mixed":
            shares = sorted(((share, _NAMES[name]) for name, share in cause.shares.items()), reverse=True)
            named = ", ".join(f"{share:.0%} {name}" for share, name in shares if share >= _WORTH_NAMING)
            return f"The causes are mixed: {named}."
        case "unknown":
            return f"The cause is unknown: {cause.verdict_reason}."
    return ""


def evidence(cause: Cause) -> Iterator[str]:
    """What was seen of each mechanism."""
    if policer := cause.policer:
        yield (
            f"In {show(policer.agreeing_share, 'percent')} of the stretches between losses, just what "
            f"{show(policer.rate_bps, 'rate')} allows got through, and no queue built up: that is a token bucket."
        )
    if outages := cause.outages:
        yield (
            f"Every packet was lost during {counted(outages.count, 'stretch', 'stretches')} of time, "
            f"the longest of at least {show(outages.longest_s, 'seconds')}."
        )
    if cause.queue:
        yield from _delays(cause.queue)
    if cause.shares.get("congestion", 0) >= _WORTH_NAMING:
        yield (
            "This transfer's own packets account for the queue at those losses, so it filled the queue itself."
            if cause.self_inflicted
            else "The queue at those losses held more than this transfer had put into it, so others were using the "
            "link."
        )


def _delays(met: QueueEvidence) -> Iterator[str]:
    if met.at_queue:
        how = "evenly from a standing queue, as under active queue management" if met.managed else "with the queue"
        yield (
            f"Loss comes {how}: {met.at_queue:,} losses met a median queueing delay of "
            f"{show(met.at_queue_s, 'seconds')}, and all packets one of {show(met.typical_s, 'seconds')}."
        )
    if met.others:
        yield (
            f"{met.others:,} {'other ' if met.at_queue else ''}losses took no notice of the queue: they met a median "
            f"queueing delay of {show(met.others_s, 'seconds')}, and {show(met.share_delayed_more, 'percent')} of all "
            "packets got through a longer one."
        )


def left_out(cause: Cause, own: int) -> str:
    """That the model omits the `own` losses which the test caused itself."""
    how = "overrunning the policer" if cause.verdict == "policer" else "filling the queue"
    if own == (total := sum(cause.counts.values())):
        return (
            f"No loss model is fitted: the test caused every loss itself, by {how}, and a simulator's own link will do "
            "the same. To model those losses anyway, use --include-congestion."
        )
    return f"The model leaves out the {own:,} of {total:,} losses that the test caused itself, by {how}."
