"""Runs the trials that a folder lacks, side by side."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

from lossprint.base.progress import note, step
from lossprint.models.simulation.engines import lab, ns2
from lossprint.models.simulation.trial import Trial
from lossprint.studies.folder import StudyFolder
from lossprint.studies.study import Study

_LAB_BPS_A_CORE = 80e6
_LABS_A_CORE = 8


def distinct_trials(study: Study) -> list[Trial]:
    """Every trial of the study, once.

    The order is that of their digests. It is the same on any machine, and it spreads the costly trials out.
    """
    by_name = {trial.name: trial for repeats in study.trials().values() for trial in repeats}
    return [by_name[name] for name in sorted(by_name)]


def usual_jobs(study: Study) -> int:
    """A simulation fills a core. A lab mostly waits, so a core holds as many as their traffic allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not study.in_lab:
        return cores
    return max(1, int(cores * min(_LAB_BPS_A_CORE / study.traffic_bps, _LABS_A_CORE)))


def run_trials(trials: Sequence[Trial], folder: StudyFolder, *, jobs: int) -> None:
    """Store each outcome as its trial ends. After a failure or an interrupt, no further trial starts."""
    missing = [trial for trial in trials if not folder.has(trial)]
    if len(missing) < len(trials):
        note(f"{len(trials) - len(missing)} of {len(trials)} trials are already in {folder.trials}.")
    if not missing:
        return
    stop = threading.Event()

    def run(trial: Trial) -> None:
        if outcome := lab.run(trial, stop) if trial.engine == "lab" else ns2.run(trial):
            folder.save(trial, outcome)

    # Threads are enough, since the work is done by the processes that they wait for.
    with step(
        f"Running {len(missing)} trial{'s' * (len(missing) > 1)}, up to {jobs} at a time", len(missing)
    ) as advance:
        pool = ThreadPoolExecutor(jobs)
        try:
            for finished in as_completed([pool.submit(run, trial) for trial in missing]):
                finished.result()
                advance(1)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)
