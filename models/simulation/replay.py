"""Replays measured runs with a model, and with independent loss of the same rate, and says how each did."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lossprint.analysis.bursts.grouping import find_threshold
from lossprint.base.errors import LossprintError
from lossprint.base.progress import note, step
from lossprint.models.export.network import Network
from lossprint.models.simulation.compare import compare
from lossprint.models.simulation.engine import Engine, Outcome, Trial
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting, by_setting
from lossprint.schema.summary.replay import ModelComparison, ReplayedSetting

USUAL_REPEATS = 10

_MANY_PACKETS = 3e8


def burst_threshold_s(measured: Sequence[Outcome], network: Network) -> float:
    """Where to split both sides' bursts: where the measured gaps part, but never within a round trip.

    Inside a round trip, gaps tell of how the sender clumps its packets, which differs between TCPs.
    """
    found = find_threshold([run.trace for run in measured if run.trace])
    return max(found.value if found.two_scales else 0.0, network.rtt_s)


def replay(
    processes: Sequence[LossProcess],
    measured: Sequence[Outcome],
    *,
    engine: Engine,
    network: Network,
    threshold_s: float,
    margin: float,
    repeats: int | None = None,
    jobs: int | None = None,
    seed: int = 0,
) -> list[ReplayedSetting]:
    """Replay every load with the model and, if a second process is given, with that as the Bernoulli reference.

    By default there are as many replays as measured runs, and at least ten.
    """
    by_load = by_setting(sorted(measured, key=lambda run: (run.duration_s, run.goodput_bps)), lambda run: run.load)
    for load in by_load:
        _check_congestion_control(engine, load.congestion_control)

    seeds = np.random.default_rng(seed)
    plan = {
        (number, load): [
            Trial(process=process, load=load, duration_s=float(duration_s), seed=int(seeds.integers(1, 2**31)))
            for duration_s in _durations_s(runs, repeats or max(len(runs), USUAL_REPEATS))
        ]
        for number, process in enumerate(processes)
        for load, runs in by_load.items()
    }
    trials = [trial for group in plan.values() for trial in group]
    packets = len(trials) * np.mean([run.goodput_bps * run.duration_s for run in measured]) / 8 / network.mss_bytes
    if packets > _MANY_PACKETS:
        note(f"That is about {packets:.1g} packets, which may take hours. --repeats 5 and --no-bernoulli shorten it.")
    jobs = jobs or engine.side_by_side(max(run.goodput_bps for run in measured))
    outcomes = dict(zip(trials, _run(engine, network, processes, trials, jobs), strict=True))

    def judged(load: Setting, runs: list[Outcome]) -> ReplayedSetting:
        model, *reference = (
            compare(
                runs, [outcomes[trial] for trial in plan[n, load]], threshold_s=threshold_s, margin=margin, seed=seed
            )
            for n in range(len(processes))
        )
        figures = {
            name: ModelComparison(**vars(figure), bernoulli=reference[0][name] if reference else None)
            for name, figure in model.items()
        }
        return ReplayedSetting(**vars(load), measured_runs=len(runs), replayed_runs=len(plan[0, load]), figures=figures)

    return [judged(load, runs) for load, runs in by_load.items()]


def _check_congestion_control(engine: Engine, name: str | None) -> None:
    if engine.congestion_controls is not None and name not in engine.congestion_controls:
        raise LossprintError(
            f"These runs used {name}, which {engine.title} lacks. Replay them with --engine lab, "
            "or measure with --congestion-control reno."
        )


def _durations_s(runs: Sequence[Outcome], count: int) -> list[float]:
    """The measured runs' lengths in the same proportions, since slow start weighs more in a short run."""
    return [runs[(2 * number + 1) * len(runs) // (2 * count)].duration_s for number in range(count)]


def _run(
    engine: Engine, network: Network, processes: Sequence[LossProcess], trials: list[Trial], jobs: int
) -> list[Outcome]:
    outcomes = []
    with (
        engine.prepare(network, processes) as run,
        step(f"Replaying {len(trials)} transfers in {engine.title}", total=len(trials)) as advance,
        ThreadPoolExecutor(jobs) as pool,
    ):
        # On an error or Ctrl-C, `map` cancels the transfers that have not begun.
        for outcome in pool.map(run, trials):
            outcomes.append(outcome)
            advance(1)
    return outcomes
