"""Why a path loses packets, and the evidence for it."""

from collections.abc import Iterator

from lossprint.base.estimate import Estimate
from lossprint.reports.text.numbers import counted, show, show_estimate
from lossprint.schema.summary.path import Bottleneck, Cause, LossCause, Mechanism, QueueEvidence

_NAMES: dict[LossCause, str] = {
    "systemic": "random loss",
    "congestion": "congestion",
    "policer": "a policer",
    "outage": "outages",
    "unknown": "causes that the capture cannot show",
}
_NEARLY_ALL = 0.9
_WORTH_NAMING = 0.05
_EXACT = 0.7
_SETTLED_BY: dict[frozenset[Mechanism], str] = {
    frozenset({"systemic", "congestion"}): "measure at half the rate, where congestion loses nothing",
    frozenset({"systemic", "policer"}): "measure at half the rate, where a policer loses nothing",
    frozenset({"congestion", "policer"}): "ping during a transfer: a queue delays the pings, and a policer does not",
}
_BY_PING = "ping ten times a second, since an outage takes the pings too"


def why_unknown(cause: Cause) -> str | None:
    """What stands in the way of a verdict, and the measurement that would give one."""
    match cause.doubt:
        case "no delay":
            return "too little is seen of the delay at the losses; capture a longer transfer, both ways, at the sender"
        case "held ACKs":
            return "the receiver's late ACKs hide whether a queue or a policer drops; send to a program that only reads"
        case "few losses":
            return "there are too few losses to tell; measure for longer"
        case "size":
            return "packets are lost by their size; ping with full-sized packets that may not be fragmented"
        case "close":
            first, second, *_ = sorted(cause.probabilities, key=lambda name: -cause.probabilities[name])
            how = _SETTLED_BY.get(frozenset({first, second}), _BY_PING)
            return f"it may be {_NAMES[first]} or {_NAMES[second]}; to tell, {how}"
    return cause.verdict_reason


def _main_sentence(cause: Cause, path: Bottleneck) -> str:
    match cause.verdict:
        case "systemic":
            return "bursty loss, not from a queue" if cause.bursty else "random loss, which ignores the load"
        case "congestion" if cause.self_inflicted:
            how = "fills the bottleneck's queue until that drops"
            if path.capacity_is_lower_bound:
                how = "overflows the bottleneck's queue in brief surges"
            return f"congestion of the transfer's own making: it {how}"
        case "congestion":
            return "congestion, at a queue that other traffic helps to fill"
        case "policer" if cause.policer:
            return f"a policer that passes {policed_rate(cause.policer.rate_bps)} and drops the rest"
        case "outage" if cause.outages:
            return outages(cause.outages.count, cause.outages.mean_length_s)
    return next(words for name, words in _NAMES.items() if name == cause.verdict)


def policed_rate(rate_bps: Estimate) -> str:
    """Without an interval it is a lower bound."""
    return show_estimate(rate_bps, "rate") if rate_bps.high else f"at least {show(rate_bps, 'rate')}"


def outages(count: int, length_s: Estimate) -> str:
    """As in `4 outages of 1 to 2 s on average`."""
    between = f"{show(length_s.low, 'seconds')} to {show(length_s.high, 'seconds')}"
    return f"{counted(count, 'outage')} of {between}{' on average' * (count > 1)}"


def verdict(cause: Cause, path: Bottleneck) -> str:
    """The cause in one sentence, or nothing if nothing was lost."""
    if cause.verdict == "none":
        return ""
    if cause.verdict == "unknown":
        return f"The cause is unknown: {cause.verdict_reason}."
    if cause.verdict == "mixed":
        shares = sorted(((share, _NAMES[name]) for name, share in cause.shares.items()), reverse=True)
        named = ", ".join(f"{share:.0%} {name}" for share, name in shares if share >= _WORTH_NAMING)
        return f"The causes are mixed: {named}."
    total, opening = sum(cause.counts.values()), cause.slow_start_losses * (cause.verdict != "congestion")
    most = "The cause" if cause.counts.get(cause.verdict, 0) >= _NEARLY_ALL * (total - opening) else "The main cause"
    apart = f", apart from {opening:,} lost when slow start overflowed the queue" * (opening > _WORTH_NAMING * total)
    return f"{most} is {_main_sentence(cause, path)}{apart}."


def evidence(cause: Cause) -> Iterator[str]:
    """What was seen of each mechanism, that of the most losses first."""
    seen: dict[LossCause, Iterator[str]] = {
        "policer": _of_policer(cause),
        "outage": _of_outages(cause),
        "congestion": _of_queue(cause),
        "systemic": _of_others(cause.queue),
    }
    for name in sorted(seen, key=lambda name: (name != cause.verdict, -cause.counts.get(name, 0))):
        yield from seen[name]


def _of_policer(cause: Cause) -> Iterator[str]:
    if (policer := cause.policer) and policer.rate_bps.high and policer.agreeing_share >= _EXACT:
        yield (
            f"A token bucket of {show(policer.bucket_bytes, 'bytes')} that fills at {show(policer.rate_bps, 'rate')} "
            f"would have been empty at {show(policer.agreeing_share, 'percent')} of the losses."
        )
    elif policer:
        yield "Packets were lost when they came too soon after others, and no queue explains that."


def _of_outages(cause: Cause) -> Iterator[str]:
    if found := cause.outages:
        yield (
            f"Every packet was lost during {counted(found.count, 'stretch', 'stretches')} of time, "
            f"the longest of at least {show(found.longest_s, 'seconds')}."
        )


def _of_queue(cause: Cause) -> Iterator[str]:
    if (met := cause.queue) and met.at_queue:
        how = "evenly from a standing queue, as under active queue management" if met.managed else "with the queue"
        yield (
            f"{'Some loss' if met.others > met.at_queue else 'Loss'} comes {how}: "
            f"{counted(met.at_queue, 'loss', 'losses')} met a median queueing delay of "
            f"{show(met.at_queue_s, 'seconds')}, and all packets one of {show(met.typical_s, 'seconds')}."
        )
    if cause.shares.get("congestion", 0) >= _WORTH_NAMING:
        yield (
            "This transfer's own packets account for the queue at those losses, so it filled the queue itself."
            if cause.self_inflicted
            else "The queue at those losses held more than this transfer had put into it, so others were using the "
            "link."
        )


def _of_others(met: QueueEvidence | None) -> Iterator[str]:
    if met and met.others:
        yield (
            f"{counted(met.others, 'loss', 'losses')} took no notice of the queue, at a median queueing delay of "
            f"{show(met.others_s, 'seconds')}; {show(met.share_delayed_more, 'percent')} of all packets got through a "
            "longer one."
        )


def left_out(cause: Cause, own: int) -> str:
    """That the model omits the `own` losses which the test caused itself."""
    how = "overrunning the policer" if cause.verdict == "policer" else "filling the queue"
    caused = "seems to have caused" if cause.verdict == "unknown" else "caused"
    if own == (total := sum(cause.counts.values())):
        return (
            f"No loss model is fitted: the test {caused} every loss itself, by {how}, and a simulator's own link will "
            "do the same. To model those losses anyway, use --include-congestion."
        )
    return f"The model leaves out the {own:,} of {total:,} losses that the test {caused} itself, by {how}."
