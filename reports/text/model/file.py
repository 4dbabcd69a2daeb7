"""The sentences of a model file: its clock and scope, and what to measure next."""

from collections.abc import Iterator

from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.select.facts import ClockFacts, Code, Fit, Reason, Shortfall, Unknown
from lossprint.reports.text.model.description import SCOPES, show_length
from lossprint.reports.text.model.imitation import shortcoming
from lossprint.reports.text.numbers import show
from lossprint.schema.model import ClockFinding
from lossprint.schema.process import Clock, Scope

UNBOUNDED = "The data does not bound"

_REASONS: dict[Code, str] = {
    "little data": "there is too little data",
    "no times": "it needs the losses' times",
    "no packets": "it needs the losses' packet numbers",
    "one state": "the data supports only one state",
    "few flow bursts": "the flows have too few bursts of their own",
    "other clock": "it is not on the clock that was given",
    "counts losses": "its bursts lose as many packets however many are sent, which a probe cannot show",
    "steady probe": "the same bursts are taken to last for a time",
    "no cycle": "the losses show no cycle",
    "independent": "nothing simpler improves on independent loss",
    "no spells": "the bursts do not last for a time",
    "no regimes": "simpler families show no slow change",
    "replay": "a replay is not fitted",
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
_CONSEQUENCES: dict[tuple[Clock, Scope], str] = {
    ("time", "link"): "it comes as often however much is sent, and parallel streams share it between them",
    ("time", "flow"): "each stream meets it as often however fast it sends",
    ("packets", "link"): "sending twice as much loses twice as much",
    ("packets", "flow"): "sending twice as much loses twice as much, and a burst stays within one stream",
}
_SPELLS = "a bad spell lasts for a time, and takes whatever any stream sends then"


def worded(fit: Fit) -> ModelFile:
    """The fit's model file, with its sentences filled in."""
    file = fit.file.model_copy(deep=True)
    file.advice = tuple(_advice(fit))
    if not file.mmpp or len(file.mmpp.rates) == 1:
        file.mmpp_reason = _REASONS["one state" if file.mmpp else "replay" if file.trace else "little data"]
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
        typical, between, needed = (show_length(each, clock) for each in fit.short_runs)
        yield (
            f"Runs of {typical} are too short for bursts about {between} apart: hardly a gap was seen whole, "
            f"so how the gaps vary is a guess. Measure longer, with runs of at least {needed}."
        )
    if unbounded := [name for name, each in model.parameters.items() if each.high is None]:
        yield f"{UNBOUNDED} {', '.join(unbounded)}. Measure longer before you rely on that."
    if failure := shortcoming(model):
        yield failure
    elif model.evidence and model.evidence.ranking and model.evidence.ranking[0].reproduces is None:
        yield "What its spells take depends on how TCP answers them, so check this model with `lossprint validate`."
    if fit.cycle and model.family and not (model.trace or model.definition().ticking or model.family == "periodic"):
        fitted = [row.family for row in (model.evidence.ranking if model.evidence else ()) if row.clock]
        keeps = next((name for name in fitted if FAMILIES[name].ticking), None)
        remedy = f"--family {keeps} keeps it." if keeps else "Measure longer, for a model that has it."
        yield f"The model leaves out the cycle of {show(fit.cycle.period, 'seconds')}. {remedy}"
    if fit.spells_unresolved:
        yield (
            "Its spells are shorter than the time between two probes, so their length is a guess, and faster traffic "
            "may meet independent loss instead. Probe at a shorter interval."
        )
    if fit.timeout_s:
        yield (
            f"The prober waited {show(fit.timeout_s, 'seconds')} after each loss, and saw nothing meanwhile. The model "
            "has the shortest outages that fit, and a steady probe loses more to them than this one did."
        )
    if model.trace:
        yield "A replay holds only what happened once. Every seed gives the same losses, from the trace's start."
    if tick_s := fit.coarse_tick_s:
        yield (
            f"Some losses share a time, as the clock ticks only every {show(tick_s, 'seconds')}. They were "
            "spread at random over their tick, so the model says nothing about shorter gaps."
        )


def _measure_more(short: Shortfall, clock: Clock) -> str:
    aim = f"A rough model needs about {short.needed} separate bursts or lone losses"
    if short.more is None:
        return f"{aim}; the data has {short.bursts}. Measure longer, until {short.needed - short.bursts} more are seen."
    watched, more = show_length(short.watched, clock), show_length(short.more, clock)
    if not short.bursts:
        return f"No loss was seen in {watched}. {aim}: measure longer, at least {more} more."
    return f"{aim}; {watched} showed {short.bursts}. Measure longer: about {more} more."


def _case(clock: Clock, scope: Scope) -> str:
    return f"by {clock.removesuffix('s')} on {SCOPES[scope]}"


def _clock_and_scope(finding: ClockFinding, facts: ClockFacts, chosen: str) -> str:
    if facts.scope_is_moot:
        return f"Loss comes by packet: {_CONSEQUENCES['packets', 'link']}. Being independent, it has no scope."
    *others, last = ((case.clock, case.scope) for case in finding.cases if case.possible)
    if not others:
        consequence = _SPELLS if facts.spells and last == ("time", "link") else _CONSEQUENCES[last]
        return f"Loss comes {_case(*last)}: {consequence}."
    return (
        f"The data cannot tell apart loss {', '.join(_case(*each) for each in others)} and {_case(*last)}: "
        f"{', and '.join(_UNKNOWNS[each] for each in facts.unknowns)}. The model takes it to be {chosen}"
        + (", as was given" if facts.given else "")
        + (f": {_SPELLS}." if facts.spells else ".")
    )


def _sweep(finding: ClockFinding, facts: ClockFacts) -> str:
    """Stream counts show the scope. They do not show the clock: where loss limits TCP, packets grow with streams."""
    if facts.probed:
        if finding.clock_known:
            return "To separate them, measure with parallel streams: `lossprint measure --streams 1,4`."
        return "To tell time from packets, probe at two intervals and analyze both; or say which holds, with --clock."
    ways = {}
    if not finding.scope_known:
        ways["the number of streams"] = "--streams 1,4"
    if not finding.clock_known:
        caps = ",".join(f"{float(f'{cap / 1000:.2g}'):.0f}k" for cap in facts.rate_caps_bps)
        ways["the rate of each stream"] = f"--rate-cap {caps or 'LOW,HIGH'}"
    return f"To separate them, add runs that vary {' and '.join(ways)}: `lossprint measure {' '.join(ways.values())}`."
