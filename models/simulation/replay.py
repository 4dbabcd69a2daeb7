"""Replays measured runs with a model, and with independent loss of the same rate, and says how each did."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossprint.analysis.bursts.grouping import find_threshold
from lossprint.base.errors import warn
from lossprint.base.progress import note
from lossprint.models.export.network import Network
from lossprint.models.simulation.compare import compare, loss_trace, more_replays_could_decide, overall_verdict
from lossprint.models.simulation.engine import Engine
from lossprint.models.simulation.engines import engine_named
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.trial import Trial
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting, by_setting
from lossprint.schema.summary.replay import Comparison, ModelComparison, ReplayedSetting

USUAL_REPEATS = 10

_MOST_UNASKED_REPEATS = 320
_MOST_UNASKED_PACKETS = 2e7
_MANY_PACKETS = 3e8
_PEAK_OVER_MEAN = 2


class MeasuredRun(NamedTuple):
    """A transfer to replay."""

    setting: Setting
    outcome: Outcome


def burst_threshold_s(measured: Sequence[MeasuredRun], network: Network) -> float:
    """Where to split both sides' bursts: where the measured gaps part, but never within a round trip.

    Inside a round trip, gaps tell of how the sender clumps its packets, which differs between TCPs.
    """
    found = find_threshold([loss_trace(run.outcome.whole) for run in measured])
    return max(found.value if found.two_scales else 0.0, network.rtt_s)


def replay(
    processes: Sequence[LossProcess],
    measured: Sequence[MeasuredRun],
    *,
    engine: str,
    network: Network,
    threshold_s: float,
    margin: float,
    repeats: int | None = None,
    jobs: int | None = None,
    seed: int = 0,
) -> list[ReplayedSetting]:
    """Replay every setting with the model and, if a second process is given, with that as the Bernoulli reference.

    By default there are as many replays as measured runs, and at least ten. A cheap engine then doubles those of each
    setting that has no verdict, for as long as that could give it one. The reference is doubled only beside the model.
    """
    chosen, seeds = engine_named(engine), np.random.default_rng(seed)
    shortest_first = sorted(measured, key=lambda run: (run.outcome.whole.duration_s, run.outcome.whole.goodput_bps()))
    groups = by_setting(shortest_first, lambda run: run.setting)
    wanted = {
        (number, setting): repeats or max(len(runs), USUAL_REPEATS)
        for number in range(len(processes))
        for setting, runs in groups.items()
    }
    replays: dict[tuple[int, Setting], list[Outcome]] = {key: [] for key in wanted}
    compared: dict[tuple[int, Setting], dict[str, Comparison]] = {}
    while wanted:
        plan = {
            (number, setting): [
                Trial.replay(engine, network, processes[number], setting, duration_s=length_s, seed=_draw(seeds))
                for length_s in _durations_s(groups[setting], count)
            ]
            for (number, setting), count in wanted.items()
        }
        outcomes = _run(chosen, [trial for group in plan.values() for trial in group], measured, jobs)
        for key, trials in plan.items():
            replays[key] += [outcomes[trial.name] for trial in trials]
            runs = [run.outcome for run in groups[key[1]]]
            compared[key] = compare(runs, replays[key], threshold_s=threshold_s, margin=margin, seed=seed)
        failed = {key[0] for key, figures in compared.items() if overall_verdict([figures]) == "fail"}
        undecided = [
            key
            for key in plan
            if chosen.cheap and not repeats and key[0] not in failed
            if more_replays_could_decide(compared[key]) and _may_double(replays[key], network)
        ]
        wanted = {key: len(replays[key]) for key in undecided if (0, key[1]) in undecided}

    def judged(setting: Setting) -> ReplayedSetting:
        reference = compared.get((1, setting), {})
        figures = {
            name: ModelComparison(**vars(figure), bernoulli=reference.get(name))
            for name, figure in compared[0, setting].items()
        }
        runs, replayed = len(groups[setting]), len(replays[0, setting])
        return ReplayedSetting(**vars(setting), measured_runs=runs, replayed_runs=replayed, figures=figures)

    return [judged(setting) for setting in groups]


def _draw(seeds: np.random.Generator) -> int:
    return int(seeds.integers(1, 2**31))


def _may_double(replays: Sequence[Outcome], network: Network) -> bool:
    packets = sum(sum(outcome.whole.delivered_bytes) for outcome in replays) / network.mss_bytes
    return 2 * len(replays) <= _MOST_UNASKED_REPEATS and 2 * packets <= _MOST_UNASKED_PACKETS


def _durations_s(runs: Sequence[MeasuredRun], count: int) -> list[float]:
    """The measured runs' lengths in the same proportions, since slow start weighs more in a short run."""
    return [runs[(2 * number + 1) * len(runs) // (2 * count)].outcome.whole.duration_s for number in range(count)]


def _run(engine: Engine, trials: list[Trial], measured: Sequence[MeasuredRun], jobs: int | None) -> dict[str, Outcome]:
    engine.check(trials)
    runs = [run.outcome.whole for run in measured]
    packets = len(trials) * np.mean([sum(run.delivered_bytes) for run in runs]) / trials[0].bottleneck.mss_bytes
    if packets > _MANY_PACKETS:
        note(f"That is about {packets:.1g} packets, which may take hours. --repeats 5 and --no-bernoulli shorten it.")
    outcomes: dict[str, Outcome] = {}
    jobs = jobs or engine.side_by_side(_PEAK_OVER_MEAN * max(run.goodput_bps() for run in runs))
    engine.run(trials, lambda trial, outcome: outcomes.update({trial.name: outcome}), jobs=jobs)
    if late := sum(bool(outcome.fell_behind) for outcome in outcomes.values()):
        warn(
            f"The lab fell behind real time in {late} of {len(outcomes)} replays, which lowers their throughput. "
            "Replay on a quieter machine, or with --engine virtual."
        )
    return outcomes
