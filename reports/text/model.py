"""The sentences of a model file: what the model is, its clock and scope, and what to measure next."""

from collections.abc import Iterator

from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.select.facts import ClockFacts, Code, Fit, Reason, Shortfall, Unknown
from lossprint.reports.text.numbers import show
from lossprint.schema.model import ClockFinding
from lossprint.schema.process import Clock, Scope

_REASONS: dict[Code, str] = {
    "little data": "there is too little data",
    "no times": "it needs the losses' times",
    "no packets": "it needs the losses' packet numbers",
    "one state": "the data supports only one state",
    "few flow bursts": "the flows have too few bursts of their own",
    "timed bursts": "the bursts come by time",
    "reference": "it is shown only for comparison",
}
_UNKNOWNS: dict[Unknown, str] = {
    "no times": "it has no times",
    "no packets": "it has no packet numbers",
    "similar rates": "the packet rate changed too little for so few losses",
    "one rate": "the packet rate never changed",
    "few shared losses": "too few losses fell in parallel streams to show whether they share them",
    "no flow times": "it does not say when each flow was sending",
    "one stream": "it has no parallel streams",
}
_SCOPES: dict[Scope, str] = {"link": "the link", "flow": "each flow"}
_CONSEQUENCES: dict[tuple[Clock, Scope], str] = {
    ("time", "link"): "it comes as often however much is sent, and parallel streams share it between them",
    ("time", "flow"): "each stream meets it as often however fast it sends",
    ("packets", "link"): "sending twice as much loses twice as much",
    ("packets", "flow"): "sending twice as much loses twice as much, and a burst stays within one stream",
}
_SHARED_BURSTS_GROW = (
    "Bursts come by time and strike all streams together, but each loses more packets the more are sent, as in a fade "
    "or a short outage. No family does both. The model plays by time on each flow, so that each stream meets the loss "
    "that uncapped streams met, though not in step with the others."
)


def worded(fit: Fit) -> ModelFile:
    """The fit's model file, with its sentences filled in."""
    file = fit.file.model_copy(deep=True)
    file.advice = tuple(_advice(fit))
    if not file.mmpp or len(file.mmpp.rates) == 1:
        file.mmpp_reason = _REASONS["one state" if file.mmpp else "little data"]
    file.six_state_reason = _reason(fit.six_state_reason)
    file.provenance.left_out += tuple(
        f"{run}: it does not place its losses as the other runs do" for run in fit.left_out
    )
    if file.evidence and file.clock and (finding := file.evidence.clock_and_scope):
        for row in file.evidence.ranking:
            row.reason = _reason(fit.reasons.get(row.family))
        finding.text = _clock_and_scope(finding, fit.clock, _case(file.clock, file.scope))
        finding.sweep = _sweep(finding, fit.clock) if fit.clock.unknowns else None
    return file


def description(model: Model) -> str:
    """The model in one sentence."""
    if model.family is None:
        return "There is too little data for a loss model."
    summary = model.summary
    if model.clock == "time":
        rate = f"{show(summary.losses_per_s)} losses a second"
        apart = show(summary.between_bursts_s, "seconds")
    else:
        rate = f"{show(summary.loss_rate, 'percent')} of packets"
        apart = f"{show(summary.between_bursts_packets)} packets"
    size = summary.mean_burst_size.value or 1
    shape = f"in bursts of {show(size)}" if size >= 1.1 else "singly"
    return f"{model.title}, by {model.clock} on {_SCOPES[model.scope]}: {rate}, {shape}, on average {apart} apart."


def _reason(reason: Reason | None) -> str | None:
    if isinstance(reason, str):
        return _REASONS[reason]
    return str(reason) if reason else None


def _advice(fit: Fit) -> Iterator[str]:
    model, clock = fit.file, fit.first_clock
    if fit.unfitted:
        family, reason = fit.unfitted
        yield f"The {family} family cannot be fitted: {_reason(reason)}."
    if short := fit.shortfall:
        error = show(round(short.rate_error, 2), "percent")
        tentative = f"The choice of family is tentative, and the loss rate may be {error} off. "
        yield (tentative if model.family else "") + _measure_more(short, clock)
    if fit.short_runs:
        typical, between, needed = (_length(each, clock) for each in fit.short_runs)
        yield (
            f"Runs of {typical} are too short for bursts about {between} apart: hardly a gap was seen whole, "
            f"so how the gaps vary is a guess. Measure longer, with runs of at least {needed}."
        )
    if unbounded := [name for name, each in model.parameters.items() if each.high is None]:
        yield f"The data does not bound {', '.join(unbounded)}. Measure longer before you rely on that."
    if fit.misses_traits:
        yield (
            "Played over the measured runs, this model does not give their loss rate, burst size and dispersion. "
            "The path may have changed between runs, or lose in a way that no family here describes. "
            "Check it with `lossprint validate`."
        )
    if tick_s := fit.coarse_tick_s:
        yield (
            f"Some losses share a time, as the clock ticks only every {show(tick_s, 'seconds')}. They were "
            "spread at random over their tick, so the model says nothing about shorter gaps."
        )


def _measure_more(short: Shortfall, clock: Clock) -> str:
    aim = f"A rough model needs about {short.needed} separate bursts or lone losses"
    if short.more is None:
        return f"{aim}; the data has {short.bursts}. Measure longer, until {short.needed - short.bursts} more are seen."
    watched, more = _length(short.watched, clock), _length(short.more, clock)
    if not short.bursts:
        return f"No loss was seen in {watched}. {aim}: measure longer, at least {more} more."
    return f"{aim}; {watched} showed {short.bursts}. Measure longer: about {more} more."


def _length(length: float | None, clock: Clock) -> str:
    return show(length, "seconds") if clock == "time" else f"{show(length)} packets"


def _case(clock: Clock, scope: Scope) -> str:
    return f"by {clock.removesuffix('s')} on {_SCOPES[scope]}"


def _clock_and_scope(finding: ClockFinding, facts: ClockFacts, chosen: str) -> str:
    if facts.shared_bursts_grow:
        return _SHARED_BURSTS_GROW
    if facts.scope_is_moot:
        return f"Loss comes by packet: {_CONSEQUENCES['packets', 'link']}. Being independent, it has no scope."
    *others, last = ((case.clock, case.scope) for case in finding.cases if case.possible)
    if not others:
        return f"Loss comes {_case(*last)}: {_CONSEQUENCES[last]}."
    return (
        f"The data cannot tell apart loss {', '.join(_case(*each) for each in others)} and {_case(*last)}: "
        f"{', and '.join(_UNKNOWNS[each] for each in facts.unknowns)}. The model takes it to be {chosen}."
    )


def _sweep(finding: ClockFinding, facts: ClockFacts) -> str:
    """Stream counts show the scope. They do not show the clock: where loss limits TCP, packets grow with streams."""
    ways = {}
    if not finding.scope_known:
        ways["the number of streams"] = "--streams 1,4"
    if not finding.clock_known:
        caps = ",".join(f"{float(f'{cap / 1000:.2g}'):.0f}k" for cap in facts.rate_caps_bps)
        ways["the rate of each stream"] = f"--rate-cap {caps or 'LOW,HIGH'}"
    return f"To separate them, add runs that vary {' and '.join(ways)}: `lossprint measure {' '.join(ways.values())}`."
