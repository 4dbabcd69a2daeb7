"""Scores every family, on every clock and scope, by how well it predicts losses that it was not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lossprint.base.arrays import Floats, Mask
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.families.common.family import Family, UnsupportedError, Values
from lossprint.models.loss.families.poisson import Poisson
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.models.loss.fit.maximum import finite
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.select.facts import Reason
from lossprint.models.loss.select.sweep import bursts_stay_steady, losses_grow_with_streams, sweep_points
from lossprint.schema.process import Clock, LossProcess, Scope

RANKED_LOSSES = 10_000
"""Families are compared on a sample of this many losses at most. More would only settle what does not matter."""

LOSSES_PER_PARAMETER = 5

_FOLDS = 4
_GAIN_PER_QUEUED_STRIKE = 2.0
_FAR_BEHIND = 10  # In margins.
_MARGIN = 3.0
_MARGIN_PER_LOSS = 0.003
_PARAMETER_PENALTY = 1.5
"""Held-out data alone is too lenient: of many richer families, one will often lead by luck."""


@dataclass(frozen=True)
class Candidate:
    """A family fitted on one clock and scope."""

    family: Family
    scope: Scope
    values: Values
    held_out: float
    """The log-probability of all the data, each part predicted from the others."""
    allowance: float = 0.0
    """What a richer model on the same clock and scope gains from the way of measuring, and not from the path."""

    def lead_over(self, other: "Candidate") -> float:
        """How much better it predicts, less the penalty for any further parameters."""
        further = max(len(self.values) - len(other.values), 0)
        alike = (self.family.clock, self.scope) == (other.family.clock, other.scope)
        return self.held_out - other.held_out - _PARAMETER_PENALTY * further - other.allowance * (alike and further > 0)


class Ranking:
    """All the candidates that the data can support, with their cross-validated scores."""

    def __init__(self, seen: Observations, states: dict[str, int]) -> None:
        """`states` fixes the number of states of the families that it names."""
        self.losses = min(seen.losses, RANKED_LOSSES)
        self.margin = max(_MARGIN, _MARGIN_PER_LOSS * self.losses)
        """Candidates this close tie: odds under 20 to 1, or a difference too small to matter."""
        self.candidates: list[Candidate] = []
        self.unfitted: dict[str, Reason] = {}
        """The reason, for each family that has no candidate."""
        self._seen = seen
        self._data: dict[tuple[Clock, Scope], tuple[Gaps, list[tuple[Gaps, Mask]]]] = {}
        for name, kind in FAMILIES.items():
            families = [kind(clock, states.get(name)) for clock in kind.clocks if clock in seen.clocks]
            scopes = seen.scopes[:1] if kind.same_on_any_scope else seen.scopes
            reason = self._add(list(product(families, scopes)))
            if not self.of(name):
                self.unfitted[name] = reason or ("no times" if kind.clocks[0] == "time" else "no packets")
            elif name not in states:
                self._add_more_states(self.preferred(self.of(name)))
        self.points = sweep_points(seen)
        link_refuted = self._link_leads_though_losses_grow()
        self.shared_bursts_grow = link_refuted and self._link_has_bursts()
        """True if bursts are shared by all flows and yet grow with their number, which no family describes.

        A model on the link would then spare parallel streams much of their loss, and overstate what they gain. So
        only models by time on each flow are eligible, although they predict less well.
        """
        if link_refuted:
            self.candidates = [each for each in self.candidates if (each.family.clock, each.scope) != ("time", "link")]
            lost = [name for name in FAMILIES if name not in self.unfitted and not self.of(name)]
            self.unfitted |= dict.fromkeys(lost, "few flow bursts")

    def of(self, *names: str) -> list[Candidate]:
        """The candidates of these families."""
        return [each for each in self.candidates if each.family.name in names]

    @property
    def eligible(self) -> list[Candidate]:
        """The candidates that may be chosen unasked."""
        return [each for each in self.candidates if self.is_eligible(each)]

    def is_eligible(self, candidate: Candidate) -> bool:
        """Whether it may be chosen unasked."""
        return candidate.family.selectable and (candidate.family.clock == "time" or not self.shared_bursts_grow)

    def best_of(self, name: str) -> Candidate:
        """A family on the clock and scope that suit it best."""
        candidates = self.of(name)
        return self.preferred([each for each in candidates if self.is_eligible(each)] or candidates)

    def tied(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The best of these, and those that tie with it."""
        return [each for each in candidates if all(other.lead_over(each) <= self.margin for other in candidates)]

    def preferred(self, candidates: Sequence[Candidate]) -> Candidate:
        """Of the tied ones, those with the fewest parameters; of these, the earliest that is not clearly behind."""
        tied = self.tied(candidates)
        fewest = min(len(each.values) for each in tied)
        simplest = [each for each in tied if len(each.values) == fewest]
        return next(each for each in simplest if all(other.lead_over(each) <= self.margin / 2 for other in simplest))

    def _link_leads_though_losses_grow(self) -> bool:
        if not self.candidates or "flow" not in self._seen.scopes or "time" not in self._seen.clocks:
            return False
        leaders = self.tied(self.candidates)
        if any(each.scope == "flow" or each.family.same_on_any_scope for each in leaders):
            return False
        by_time = all(each.family.clock == "time" for each in leaders)
        return losses_grow_with_streams(self.points) and (by_time or bursts_stay_steady(self._seen))

    def _link_has_bursts(self) -> bool:
        """Whether the best model beats memoryless loss that has its own rate at each point of the sweep.

        A chain whose states outlast the runs can lead by no more than learning those rates.
        """
        runs, poisson = self._seen.runs, Poisson("time")
        settings = [run.setting for run in runs]
        gaps, _ = self._folded("time", "link")
        ends = np.cumsum([run.count for run in runs]) / self._seen.losses
        point = np.array([settings.index(each) for each in settings])[np.searchsorted(ends, gaps.place)]
        parts = [gaps.rows(point == each) for each in np.unique(point)]
        memoryless = sum(_total(poisson.likelihood(poisson.fit(part), part), part) for part in parts if part.losses)
        lead = max(each.held_out for each in self.candidates) - (memoryless - len(parts))
        return lead > self.margin + _GAIN_PER_QUEUED_STRIKE * self._queued_strikes("link")

    def _add_more_states(self, smaller: Candidate) -> None:
        """Try more states, unless the family has not even beaten those with fewer parameters on its clock."""
        family = smaller.family
        others = [each for each in self.candidates if each.family.clock == family.clock]
        if all(smaller.lead_over(each) > self.margin for each in others if len(each.values) < len(smaller.values)):
            for count in family.further_states:
                self._add([(type(family)(family.clock, count), smaller.scope)])

    def _add(self, cases: list[tuple[Family, Scope]]) -> UnsupportedError | None:
        """Add one family's candidates. Returns the reason if some could not be fitted."""
        fitted, reason = [], None
        for family, scope in cases:
            try:
                fitted.append(self._fitted(family, scope))
            except UnsupportedError as lack:
                reason = lack
        best = max((each.held_out for each in fitted), default=0)
        for each in fitted:
            try:
                near = each.held_out > best - _FAR_BEHIND * self.margin
                self.candidates.append(self._cross_validated(each) if near else each)
            except UnsupportedError as lack:
                reason = lack
        return reason

    def _fitted(self, family: Family, scope: Scope) -> Candidate:
        """A candidate with Akaike's estimate of its held-out score, which will do for one that is far behind."""
        needed = LOSSES_PER_PARAMETER * len(family.parameters)
        if self._seen.losses < needed:
            raise UnsupportedError(f"it needs {needed} losses")
        gaps, _ = self._folded(family.clock, scope)
        values = family.fit(gaps)
        allowance = _GAIN_PER_QUEUED_STRIKE * self._queued_strikes(scope) if isinstance(family, Poisson) else 0.0
        return Candidate(family, scope, values, _total(family.likelihood(values, gaps), gaps) - len(values), allowance)

    def _queued_strikes(self, scope: Scope) -> float:
        """How many consecutive losses Poisson strikes could explain, by waiting together for a sender's next clump."""
        rtts_s = [run.rtt_s for run in self._seen.runs if run.rtt_s]
        if not rtts_s or "packets" not in self._seen.clocks:
            return 0.0
        consecutive = np.sum(self._seen.gaps("packets", scope).whole == 1) / self._seen.losses
        longest_pause_s = min(max(rtts_s), LossProcess.model_fields["strike_expiry_s"].default)
        return self.losses * float(min(consecutive, self._folded("time", scope)[0].rate * longest_pause_s / 2))

    def _cross_validated(self, candidate: Candidate) -> Candidate:
        family = candidate.family
        gaps, folds = self._folded(family.clock, candidate.scope)
        predicted = [family.likelihood(family.refit(rest, candidate.values), gaps)[fold] for rest, fold in folds]
        return replace(candidate, held_out=_total(np.concatenate(predicted), gaps))

    def _folded(self, clock: Clock, scope: Scope) -> tuple[Gaps, list[tuple[Gaps, Mask]]]:
        if (clock, scope) not in self._data:
            gaps = self._seen.comparable(clock, scope).thinned(RANKED_LOSSES)
            rests = [(gaps.rows(~fold), fold) for fold in gaps.folds(_FOLDS)]
            self._data[clock, scope] = gaps, [(rest if rest.losses else gaps, fold) for rest, fold in rests]
        return self._data[clock, scope]


def _total(terms: Floats, gaps: Gaps) -> float:
    return float(finite(terms).sum() + gaps.log_weight.sum())
