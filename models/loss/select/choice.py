"""From measured losses to a model file: rank the families, choose one, and fit it with its intervals."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from lossprint.analysis.bursts.grouping import PAPER_THRESHOLD_S, split
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.families.common.family import Family, UnsupportedError, Values
from lossprint.models.loss.families.common.hidden_chain import HiddenChainFamily
from lossprint.models.loss.families.k_state import KState, PublishedKState
from lossprint.models.loss.file import MmppMatrices, ModelFile, SixState
from lossprint.models.loss.fit.fitting import fit_family
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.model import Model
from lossprint.models.loss.select.cautions import short_runs, shortfall
from lossprint.models.loss.select.clock_and_scope import find_clock_and_scope
from lossprint.models.loss.select.facts import Fit, Reason
from lossprint.models.loss.select.ranking import Candidate, Ranking
from lossprint.models.loss.select.traits import PredictiveCheck
from lossprint.schema.model import Evidence, ModelSummary, PathFacts, Provenance, Ranked, Traits
from lossprint.schema.process import Scope

MIN_LOSSES = 10
MIN_BURSTS = 5

_CLUMP = 0.05  # Of the mean gap.


def fit_model(
    traces: Sequence[LossTrace],
    *,
    threshold_s: float | None = None,
    family: str | None = None,
    states: int | None = None,
    seed: int = 0,
    path: PathFacts | None = None,
    provenance: Provenance | None = None,
) -> Fit:
    """The model that best describes the losses of one path's runs.

    `family` overrides the choice, and `states` sets its number of states. `threshold_s` parts bursts for the
    fixed-sojourn families and in the evidence; no other family needs one. With too little data the result has no
    family, and its shortfall tells how much more to measure.
    """
    _check_request(family, states)
    seen = Observations(traces, threshold_s)
    path, provenance = path or PathFacts(), provenance or Provenance()
    no_model = partial(_no_model, seen, seed, path, provenance)
    if seen.usable_losses < MIN_LOSSES or not all(map(seen.exposure, seen.clocks)):
        return no_model(_bursts(seen))
    if family and not set(FAMILIES[family].clocks) & set(seen.clocks):
        suited = ", ".join(name for name, kind in FAMILIES.items() if set(kind.clocks) & set(seen.clocks))
        raise LossprintError(
            f"The {family} family runs on the clock `{FAMILIES[family].clocks[0]}`, which this data lacks. "
            f"Choose from {suited}."
        )

    with np.errstate(divide="ignore", invalid="ignore", over="ignore", under="ignore"):
        selection = _Selection(seen, Ranking(seen, {family: states} if family and states else {}), seed)
        if family and family in selection.ranking.unfitted:
            return no_model(_bursts(seen), (family, selection.ranking.unfitted[family]))
        chosen = selection.choose(family)
        bursts = selection.bursts(chosen)
        if bursts < MIN_BURSTS:
            return no_model(bursts)
        return selection.result(chosen, path, provenance)


class _Selection:
    """The ranking, with each family's best candidate played over the measured runs."""

    def __init__(self, seen: Observations, ranking: Ranking, seed: int) -> None:
        self.seen, self.ranking, self.seed = seen, ranking, seed
        self._check = cache(partial(PredictiveCheck, seen))
        self._path_check = self._check(seen.first_clock, "link")
        self.best_by_family = {name: ranking.best_of(name) for name in FAMILIES if name not in ranking.unfitted}
        self._played = {name: self._play(each) for name, each in self.best_by_family.items()}
        # A capped stream escapes more short outages than a free one, and a model by time cannot allow for that.
        free = [run for run in seen.runs if run.setting.rate_cap_bps is None] if ranking.shared_bursts_grow else []
        self._fitted_to = seen.only(free) if sum(run.count for run in free) > seen.losses / 2 else seen
        self._fitted: dict[tuple[str, str, Scope, int], Model] = {}

    def choose(self, family: str | None) -> Candidate:
        """Of the families that predict equally well, the simplest that also reproduces the measured traits."""
        if family:
            return self.best_by_family[family]
        tied = self._tied()
        return self.ranking.preferred([each for each in tied if self._reproduces(each)] or tied)

    def bursts(self, chosen: Candidate) -> int:
        """How many separate bursts the model rests on."""
        gaps = self.seen.gaps(chosen.family.clock, chosen.scope)
        tick = self.seen.tick_s if gaps.clock == "time" else 0
        # Losses too few for a burst family may still be one clump, which a simpler family takes for many events.
        threshold = max(chosen.family.summary(chosen.values).threshold, tick, _CLUMP / gaps.rate)
        return self.seen.losses - int(np.sum(gaps.whole < threshold))

    def result(self, chosen: Candidate, path: PathFacts, provenance: Provenance) -> Fit:
        """Fit the chosen family to all the data, and gather the evidence."""
        model = self._fit(chosen.family, chosen.scope, chosen.values)
        finding, clock_facts = find_clock_and_scope(self.seen, self.ranking, chosen, path.mss_bytes)
        evidence = _evidence(
            self.seen,
            self.seed,
            losses_ranked=self.ranking.losses,
            burst_threshold=self._path_check.threshold,
            dispersion_window=self._path_check.window,
            traits=self._path_check.measured,
            ranking=self._ranked(chosen),
            clock_and_scope=finding,
        )
        packet_rate_per_s = self._fitted_to.packet_rate_per_s(chosen.scope) or path.packet_rate_per_s
        mmpp, six_state = self._mmpp(chosen), self._six_state(chosen)
        file = ModelFile(
            **dict(model),
            mmpp=mmpp,
            six_state=six_state if isinstance(six_state, SixState) else None,
            path=path.model_copy(update={"packet_rate_per_s": packet_rate_per_s}),
            evidence=evidence,
            provenance=provenance,
        )
        set_aside: dict[str, Reason] = {
            name: "timed bursts" if each.family.selectable else "reference"
            for name, each in self.best_by_family.items()
            if not self.ranking.is_eligible(each)
        }
        return Fit(
            file=file,
            first_clock=self.seen.first_clock,
            left_out=self.seen.left_out,
            shortfall=shortfall(self.seen, self.bursts(chosen)),
            short_runs=short_runs(self.seen, model),
            # Where shared bursts grow with the streams, the finding already says what the model leaves out.
            misses_traits=not (self._reproduces(chosen) or self.ranking.shared_bursts_grow),
            coarse_tick_s=self.seen.tick_s if model.clock == "time" and self.seen.tick_s >= 1e-3 else None,
            six_state_reason=None if isinstance(six_state, SixState) else six_state,
            reasons=set_aside | self.ranking.unfitted,
            clock=clock_facts,
        )

    def _tied(self) -> list[Candidate]:
        return self.ranking.tied([each for each in self.best_by_family.values() if self.ranking.is_eligible(each)])

    def _check_of(self, each: Candidate) -> PredictiveCheck:
        return self._check(each.family.clock, each.scope)

    def _play(self, each: Candidate) -> Traits:
        rate = each.family.summary(each.values).rate
        return self._check_of(each).play(each.family.process(each.values, each.scope), rate, self.seed)

    def _reproduces(self, each: Candidate) -> bool:
        return self._check_of(each).agrees(self._played[each.family.name])

    def _fit(self, family: Family, scope: Scope, near: Values) -> Model:
        key = family.name, family.clock, scope, family.states
        if key not in self._fitted:
            gaps, rate = self._fitted_to.gaps(family.clock, scope), self._fitted_to.packet_rate_per_s(scope)
            self._fitted[key] = fit_family(family, gaps, scope=scope, near=near, packet_rate_per_s=rate, seed=self.seed)
        return self._fitted[key]

    def _ranked(self, chosen: Candidate) -> tuple[Ranked, ...]:
        best = max(each.held_out for each in self.best_by_family.values())
        tied = self._tied()
        order = sorted(self.best_by_family.values(), key=lambda each: (each is not chosen, -each.held_out))
        fitted = [
            Ranked(
                family=each.family.name,
                title=each.family.title,
                clock=each.family.clock,
                scope=each.scope,
                states=each.family.states or None,
                parameter_count=len(each.values),
                held_out_per_loss=(each.held_out - best) / self.ranking.losses,
                traits=self._check_of(each).in_terms_of(self._path_check.measured, self._played[each.family.name]),
                reproduces=self._reproduces(each),
                verdict="chosen" if each is chosen else "as good" if each in tied else "worse",
            )
            for each in order
        ]
        unfitted = [
            Ranked(family=name, title=FAMILIES[name].title, verdict="not fitted") for name in self.ranking.unfitted
        ]
        return (*fitted, *unfitted)

    def _mmpp(self, chosen: Candidate) -> MmppMatrices:
        """Without times, the MMPP's counterpart on the packet clock stands in for it."""
        timed = "time" in self.seen.clocks
        candidates = self.ranking.of(*(("poisson", "mmpp") if timed else ("bernoulli", "gilbert_elliott")))
        best = chosen if chosen in candidates else self.ranking.preferred(candidates)
        model = self._fit(best.family, best.scope, best.values)
        values = tuple(model.values.values())
        chain = best.family.chain(values) if isinstance(best.family, HiddenChainFamily) else None
        return MmppMatrices(
            unit="s" if timed else "packet",
            scope=best.scope,
            generator=chain.generator.tolist() if chain else ((0.0,),),
            rates=chain.loss.tolist() if chain else values,
            parameters=model.parameters,
        )

    def _six_state(self, chosen: Candidate) -> SixState | Reason:
        if "time" not in self.seen.clocks:
            return "no times"
        scope = chosen.scope if chosen.family.clock == "time" else self.best_by_family.get(KState.name, chosen).scope
        gaps, rate = self._fitted_to.gaps("time", scope), self._fitted_to.packet_rate_per_s(scope)
        # Where the gaps have no two scales any threshold is arbitrary, and the paper's own may leave enough of each.
        found = self.seen.thresholds["time"]
        others = [] if found.two_scales or found.source == "given" else [replace(gaps, threshold=PAPER_THRESHOLD_S)]
        lacks = []
        for cut in (gaps, *others):
            try:
                published, matched = (
                    fit_family(kind(), cut, scope=scope, packet_rate_per_s=rate, seed=self.seed)
                    for kind in (PublishedKState, KState)
                )
                return SixState(as_published=published, rate_matched=matched)
            except UnsupportedError as lack:
                lacks.append(lack)
        return lacks[0]


def _check_request(family: str | None, states: int | None) -> None:
    if family is not None and family not in FAMILIES:
        raise LossprintError(f"There is no loss family {family!r}. Choose from {', '.join(FAMILIES)}.")
    if states is not None:
        counts = FAMILIES[family].state_counts if family else range(0)
        if states not in counts:
            choices = [f"{name} ({c[0]} to {c[-1]})" for name, kind in FAMILIES.items() if (c := kind.state_counts)]
            raise LossprintError(f"Cannot fit {states} states. Name a family that has them: {', '.join(choices)}.")


def _bursts(seen: Observations) -> int:
    return sum(len(split(seen.runs, clock, seen.thresholds[clock].value).sizes) for clock in seen.clocks[:1])


def _evidence(seen: Observations, seed: int, **more: Any) -> Evidence:
    packets = seen.exposure("packets")
    return Evidence(
        losses=seen.losses,
        runs=len(seen.runs),
        watched_s=seen.exposure("time"),
        packets=None if packets is None else round(packets),
        seed=seed,
        **more,
    )


def _no_model(
    seen: Observations,
    seed: int,
    path: PathFacts,
    provenance: Provenance,
    bursts: int,
    unfitted: tuple[str, Reason] | None = None,
) -> Fit:
    reason = "there is too little data"
    rates = {
        name: seen.counted_rate(clock, seen.runs) if clock in seen.clocks else Estimate.unknown(reason)
        for name, clock in (("loss_rate", "packets"), ("losses_per_s", "time"))
    }
    summary = ModelSummary.unknown(reason).model_copy(update=rates)
    return Fit(
        file=ModelFile(family=None, summary=summary, path=path, evidence=_evidence(seen, seed), provenance=provenance),
        first_clock=seen.first_clock,
        left_out=seen.left_out,
        shortfall=shortfall(seen, bursts),
        unfitted=unfitted,
        six_state_reason="little data",
    )
