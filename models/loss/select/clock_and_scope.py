"""Whether loss follows time or packets, and strikes the link or each flow; and what the data leaves open."""

import math
from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

from lossprint.base.tcp import USUAL_MSS_BYTES
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.fit.stream import reacts_within_a_bin
from lossprint.models.loss.select.facts import ClockFacts, Unknown
from lossprint.models.loss.select.ranking import Candidate, Ranking
from lossprint.models.loss.select.sweep import (
    losses_grow_with_streams,
    losses_ignore_the_packet_rate,
    losses_ignore_the_streams,
)
from lossprint.schema.model import Case, ClockFinding, SweepPoint
from lossprint.schema.process import Clock, Scope

_ODDS_TO_RULE_OUT = 100
_REACTION_PER_LOSS = 0.1
"""What models by time can gain from a sender that rests at once after each loss, which makes the gaps look regular."""

_CASES: list[tuple[Clock, Scope]] = list(product(get_args(Clock), get_args(Scope)))


def find_clock_and_scope(
    seen: Observations, ranking: Ranking, chosen: Candidate, mss_bytes: int | None, *, clock_given: bool
) -> tuple[ClockFinding, ClockFacts]:
    """Compare the best model of each case. A case is ruled out at odds of 100 to 1 on held-out data."""
    behind = _behind(seen, ranking)
    limit = max(math.log(_ODDS_TO_RULE_OUT), 1.5 * ranking.margin)
    reaction = _REACTION_PER_LOSS * ranking.losses * any(map(reacts_within_a_bin, seen.runs))
    limits = {"time": limit, "packets": limit + reaction * (chosen.family.clock == "time")}

    def possible(clock: Clock, scope: Scope) -> bool:
        # A case that the data cannot show stands or falls with the cases that would look just like it.
        clocks = [clock] if seen.rate_varies else seen.clocks
        scopes = [scope] if "flow" in seen.scopes else seen.scopes
        return any(behind.get((c, s), math.inf) <= limits[c] for c in clocks for s in scopes)

    chosen_case = chosen.family.clock, chosen.scope
    spells = chosen.family.spells and chosen.family.clock == "time"
    refuted_by_sweep = _refuted_by_sweep(ranking.points, chosen_case, spells=spells)
    left = [case for case in _CASES if possible(*case) and case not in refuted_by_sweep] or [chosen_case]
    clock_known = len({clock for clock, _ in left}) == 1
    scope_is_moot = clock_known and chosen.family.same_on_any_scope and (chosen.family.clock, "link") in left
    scope_known = scope_is_moot or len({scope for _, scope in left}) == 1
    cases = tuple(
        Case(
            clock=clock, scope=scope, log_likelihood_behind=behind.get((clock, scope)), possible=(clock, scope) in left
        )
        for clock, scope in _CASES
    )
    finding = ClockFinding(
        clock_known=clock_known, scope_known=scope_known, cases=cases, text="", points=ranking.points
    )
    rate_per_s = seen.packet_rate_per_s(seen.scopes[-1])
    rate_bps = (rate_per_s or 0) * 8 * (mss_bytes or USUAL_MSS_BYTES)
    return finding, ClockFacts(
        spells=spells,
        given=clock_given,
        probed=seen.open_loop,
        scope_is_moot=scope_is_moot,
        unknowns=tuple(_unknowns(seen, finding)),
        rate_caps_bps=(rate_bps / 4, rate_bps) if rate_bps and not seen.open_loop else (),
    )


def _refuted_by_sweep(
    points: Sequence[SweepPoint], chosen: tuple[Clock, Scope], *, spells: bool
) -> set[tuple[Clock, Scope]]:
    """The alternatives to the chosen case that the sweep's plain counts refute.

    Likelihoods alone cannot: a hidden chain whose states outlast the runs passes off what a setting did as chance.
    """
    refuted: set[tuple[Clock, Scope]] = set()
    if losses_grow_with_streams(points):
        refuted.add(("time", "link"))
    if spells:  # Their losses grow with the traffic, as those by packet do.
        return set()
    if chosen == ("time", "link") and losses_ignore_the_streams(points):
        refuted.add(("time", "flow"))
    if chosen[0] == "time" and losses_ignore_the_packet_rate(points):
        refuted |= {("packets", "link"), ("packets", "flow")}
    return refuted - {chosen}


def _behind(seen: Observations, ranking: Ranking) -> dict[tuple[Clock, Scope], float]:
    behind: dict[tuple[Clock, Scope], float] = {}
    independent = [each for each in ranking.candidates if each.family.same_on_any_scope]
    # Spells that are no better than independent loss are just that, and say nothing for their own clock.
    rivals = [
        each
        for each in ranking.candidates
        if each.family.selectable
        if not each.family.spells or all(each.lead_over(other) > ranking.margin for other in independent)
    ]
    for each in rivals:
        # Regimes can pass off what each setting did as chance, and pay for that with their further parameters.
        deficit = max(other.lead_over(each) + each.family.spells * each.penalty_beside(other) for other in rivals)
        for scope in seen.scopes if each.family.same_on_any_scope else [each.scope]:
            case = each.family.clock, scope
            behind[case] = min(deficit, behind.get(case, math.inf))
    return behind


def _unknowns(seen: Observations, finding: ClockFinding) -> Iterator[Unknown]:
    if not finding.clock_known:
        if len(seen.clocks) == 1:
            yield "no packets" if seen.clocks == ["time"] else "no times"
        else:
            yield "similar rates" if seen.rate_varies else "one rate"
    if not finding.scope_known:
        if "flow" in seen.scopes:
            yield "few shared losses"
        else:
            yield "no flow times" if any(run.streams > 1 for run in seen.runs) else "one stream"
