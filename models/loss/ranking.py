"""Scores every family, on every clock and scope, by how well it predicts losses that it was not fitted to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.family import Family, UnsupportedError, Values
from lossprint.models.loss.footing import Observations
from lossprint.models.loss.gaps import Gaps, Mask
from lossprint.models.loss.process import Clock, Scope

RANKED_LOSSES = 10_000
"""Families are compared on a sample of this many losses at most. More would only settle what does not matter."""

LOSSES_PER_PARAMETER = 5

_FOLDS = 4
_MARGIN = 3.0
_MARGIN_PER_LOSS = 0.003


@dataclass(frozen=True)
class Candidate:
    """A family fitted on one clock and scope."""

    family: Family
    scope: Scope
    values: Values
    held_out: float
    """The log-probability of all the data, each part predicted from the others."""


class Contest:
    """All the candidates that the data can support."""

    def __init__(self, seen: Observations, states: dict[str, int]) -> None:
        """`states` fixes the number of states of the families that it names."""
        self.losses = min(seen.losses, RANKED_LOSSES)
        self.margin = max(_MARGIN, _MARGIN_PER_LOSS * self.losses)
        """Candidates this close are equals: odds under 20 to 1, or a difference too small to matter."""
        self.candidates: list[Candidate] = []
        self.unfitted: dict[str, str] = {}
        """The reason, for each family that has no candidate."""
        self._seen = seen
        self._data: dict[tuple[Clock, Scope], tuple[Gaps, list[tuple[Gaps, Mask]]]] = {}
        for name, kind in FAMILIES.items():
            clocks = [clock for clock in kind.clocks if clock in seen.clocks]
            reason = f"it needs the losses' {'times' if kind.clocks[0] == 'time' else 'packet numbers'}"
            for clock in clocks:
                for scope in seen.scopes[:1] if kind.same_on_any_scope else seen.scopes:
                    reason = self._enter(kind(clock, states.get(name)), scope) or reason
            if not (entered := self.of(name)):
                self.unfitted[name] = reason
            elif name not in states:
                self._enter_larger(self.preferred(entered))

    def of(self, *names: str) -> list[Candidate]:
        """The candidates of these families."""
        return [each for each in self.candidates if each.family.name in names]

    @property
    def contenders(self) -> list[Candidate]:
        """The candidates that may be chosen unasked."""
        return [each for each in self.candidates if each.family.contends]

    def equals(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """The best of these, and those that are as good."""
        best = max(each.held_out for each in candidates)
        return [each for each in candidates if each.held_out >= best - self.margin]

    def preferred(self, candidates: Sequence[Candidate]) -> Candidate:
        """Among equals, the one with the fewest parameters; among those, the earliest that is not clearly behind."""
        equals = self.equals(candidates)
        fewest = min(len(each.values) for each in equals)
        simplest = [each for each in equals if len(each.values) == fewest]
        return _first_within(simplest, max(each.held_out for each in simplest) - self.margin / 2)

    def _enter_larger(self, smaller: Candidate) -> None:
        """Try more states, unless the family has not even beaten those with fewer parameters on its clock."""
        family = smaller.family
        rivals = [each for each in self.candidates if each.family.clock == family.clock]
        simpler = [each.held_out for each in rivals if len(each.values) < len(smaller.values)]
        if all(smaller.held_out > held_out + self.margin for held_out in simpler):
            for count in family.further_states:
                self._enter(type(family)(family.clock, count), smaller.scope)

    def _enter(self, family: Family, scope: Scope) -> str | None:
        """Add a candidate, or say why there can be none."""
        needed = LOSSES_PER_PARAMETER * len(family.parameters)
        if self._seen.losses < needed:
            return f"it needs {needed} losses"
        gaps, folds = self._folded(family.clock, scope)
        try:
            values = family.fit(gaps)
            held_out = sum(family.likelihood(family.refit(rest, values), gaps)[fold].sum() for rest, fold in folds)
        except UnsupportedError as lack:
            return str(lack)
        self.candidates.append(Candidate(family, scope, values, float(held_out + gaps.log_weight.sum())))
        return None

    def _folded(self, clock: Clock, scope: Scope) -> tuple[Gaps, list[tuple[Gaps, Mask]]]:
        if (clock, scope) not in self._data:
            gaps = self._seen.comparable(clock, scope).thinned(RANKED_LOSSES)
            rests = [(gaps.rows(~fold), fold) for fold in gaps.folds(_FOLDS)]
            self._data[clock, scope] = gaps, [(rest if rest.losses else gaps, fold) for rest, fold in rests]
        return self._data[clock, scope]


def _first_within(candidates: Iterable[Candidate], least: float) -> Candidate:
    return next(each for each in candidates if each.held_out >= least)
