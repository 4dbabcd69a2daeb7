"""Whether loss follows time or packets, and strikes the link or each flow; and what the data leaves open."""

import math
from collections.abc import Sequence

from lossprint.base.tcp import USUAL_MSS_BYTES
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.select.ranking import Candidate, Contest
from lossprint.models.loss.select.sweep import (
    losses_grow_with_streams,
    losses_ignore_the_packet_rate,
    losses_ignore_the_streams,
)
from lossprint.schema.model import Case, ClockFinding, SweepPoint
from lossprint.schema.process import Clock, Scope

_ODDS_TO_RULE_OUT = 100

_WORDS: dict[tuple[Clock, Scope], str] = {
    ("time", "link"): "by time on the link",
    ("time", "flow"): "by time on each flow",
    ("packets", "link"): "by packet on the link",
    ("packets", "flow"): "by packet on each flow",
}
_CONSEQUENCES: dict[tuple[Clock, Scope], str] = {
    ("time", "link"): "it comes as often however much is sent, and parallel streams share it between them",
    ("time", "flow"): "each stream meets it as often however fast it sends",
    ("packets", "link"): "sending twice as much loses twice as much",
    ("packets", "flow"): "sending twice as much loses twice as much, and a burst stays within one stream",
}
_FADES = (
    "Bursts come by time and strike all streams together, but each loses more packets the more are sent, as in a fade "
    "or a short outage. No family does both. The model plays by time on each flow, so that each stream meets the loss "
    "that uncapped streams met, though not in step with the others."
)


def find_clock_and_scope(
    seen: Observations, contest: Contest, chosen: Candidate, mss_bytes: int | None
) -> ClockFinding:
    """Compare the best model of each case. A case is ruled out at odds of 100 to 1 on held-out data."""
    if contest.fades:
        cases = tuple(Case(clock=clock, scope=scope, possible=False) for clock, scope in _WORDS)
        return ClockFinding(clock_known=True, scope_known=False, cases=cases, text=_FADES, points=contest.points)
    behind = _behind(seen, contest)
    limit = max(math.log(_ODDS_TO_RULE_OUT), 1.5 * contest.margin)

    def possible(clock: Clock, scope: Scope) -> bool:
        # A case that the data cannot show stands or falls with the cases that would look just like it.
        clocks = [clock] if seen.rate_varies else seen.clocks
        scopes = [scope] if "flow" in seen.scopes else seen.scopes
        return any(behind.get((c, s), math.inf) <= limit for c in clocks for s in scopes)

    chosen_case = chosen.family.clock, chosen.scope
    swept_out = _swept_out(contest.points, chosen_case)
    left = [case for case in _WORDS if possible(*case) and case not in swept_out] or [chosen_case]
    clock_known = len({clock for clock, _ in left}) == 1
    scope_is_moot = clock_known and chosen.family.same_on_any_scope and (chosen.family.clock, "link") in left
    scope_known = scope_is_moot or len({scope for _, scope in left}) == 1
    if scope_is_moot:
        text = f"Loss comes by packet: {_CONSEQUENCES['packets', 'link']}. Being independent, it has no scope."
    elif len(left) == 1:
        text = f"Loss comes {_WORDS[left[0]]}: {_CONSEQUENCES[left[0]]}."
    else:
        names = [_WORDS[case] for case in left]
        text = (
            f"The data cannot tell apart loss {', '.join(names[:-1])} and {names[-1]}: "
            f"{_why(seen, clock_known, scope_known)}. "
            f"The model takes it to be {_WORDS[chosen_case]}."
        )
    return ClockFinding(
        clock_known=clock_known,
        scope_known=scope_known,
        cases=tuple(
            Case(
                clock=clock,
                scope=scope,
                log_likelihood_behind=behind.get((clock, scope)),
                possible=(clock, scope) in left,
            )
            for clock, scope in _WORDS
        ),
        text=text,
        sweep=None if clock_known and scope_known else _sweep(seen, clock_known, scope_known, mss_bytes),
        points=contest.points,
    )


def _swept_out(points: Sequence[SweepPoint], chosen: tuple[Clock, Scope]) -> set[tuple[Clock, Scope]]:
    """The rivals of the chosen case that the sweep's plain counts refute.

    Likelihoods alone cannot: a hidden chain whose states outlast the runs passes off what a setting did as chance.
    """
    refuted: set[tuple[Clock, Scope]] = set()
    if losses_grow_with_streams(points):
        refuted.add(("time", "link"))
    if chosen == ("time", "link") and losses_ignore_the_streams(points):
        refuted.add(("time", "flow"))
    if chosen[0] == "time" and losses_ignore_the_packet_rate(points):
        refuted |= {("packets", "link"), ("packets", "flow")}
    return refuted - {chosen}


def _behind(seen: Observations, contest: Contest) -> dict[tuple[Clock, Scope], float]:
    behind: dict[tuple[Clock, Scope], float] = {}
    for each in contest.contenders:
        deficit = max(other.lead_over(each) for other in contest.contenders)
        for scope in seen.scopes if each.family.same_on_any_scope else [each.scope]:
            case = each.family.clock, scope
            behind[case] = min(deficit, behind.get(case, math.inf))
    return behind


def _why(seen: Observations, clock_known: bool, scope_known: bool) -> str:
    reasons = []
    if not clock_known:
        if len(seen.clocks) == 1:
            reasons.append(f"it has no {'packet numbers' if seen.clocks == ['time'] else 'times'}")
        elif seen.rate_varies:
            reasons.append("the packet rate changed too little for so few losses")
        else:
            reasons.append("the packet rate never changed")
    if not scope_known:
        if "flow" in seen.scopes:
            reasons.append("too few losses fell in parallel streams to show whether they share them")
        elif any(run.streams > 1 for run in seen.runs):
            reasons.append("it does not say when each flow was sending")
        else:
            reasons.append("it has no parallel streams")
    return ", and ".join(reasons)


def _sweep(seen: Observations, clock_known: bool, scope_known: bool, mss_bytes: int | None) -> str:
    """Stream counts show the scope. They do not show the clock: where loss limits TCP, packets grow with streams."""
    options, ways = [], []
    if not scope_known:
        options.append("--streams 1,4")
        ways.append("the number of streams")
    if not clock_known:
        ways.append("the rate of each stream")
        rate_per_s = seen.packet_rate_per_s("flow" if "flow" in seen.scopes else "link")
        if rate_per_s:
            kilobits = rate_per_s * 8 * (mss_bytes or USUAL_MSS_BYTES) / 1000
            options.append("--rate-cap " + ",".join(f"{float(f'{kilobits * share:.2g}'):.0f}k" for share in (0.25, 1)))
        else:
            options.append("--rate-cap LOW,HIGH")
    return f"To separate them, add runs that vary {' and '.join(ways)}: `lossprint measure {' '.join(options)}`."
