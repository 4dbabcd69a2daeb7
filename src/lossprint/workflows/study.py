"""Reruns a paper's experiments, and writes a report that judges its claims."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast, get_args

import pandas as pd

from lossprint.base.errors import LossprintError, warn
from lossprint.base.estimate import plain
from lossprint.base.files import write_json, write_text
from lossprint.base.names import one_of
from lossprint.base.progress import note, step
from lossprint.models.loss.file import load_model
from lossprint.models.simulation.engines import ENGINES, default_engine
from lossprint.reports.study import StudySummary, render_study
from lossprint.store.ownership import check_room_for_study
from lossprint.studies.folder import StudyFolder
from lossprint.studies.papers import STUDIES
from lossprint.studies.study import Preset, Setup, Study


@dataclass(frozen=True)
class StudyResult:
    """A finished study."""

    claims: pd.DataFrame
    """One row for each claim: id, paper, measure, ours, low, high, verdict and fell_behind."""
    summary: dict[str, Any]
    """What summary.json holds."""
    report: Path


def study(
    name: str,
    *,
    out: Path | str,
    engine: str | None = None,
    preset: Preset = "quick",
    model: Path | str | None = None,
    seed: int = 0,
    jobs: int | None = None,
) -> StudyResult:
    """Run the study of this name, and write report.html and summary.json to `out`.

    `model` puts a user's path in place of the paper's. `jobs` is the number of trials that run at once. Trials that
    are already in `out` are not run again, so a study that was stopped goes on where it left off. The engine is by
    default the one that ran those; for a new study it is `virtual` where that is built, and otherwise `ns2`.
    """
    chosen = choose_study(name, engine=engine, preset=preset, model=model, seed=seed, out=Path(out))
    run_share(chosen, Path(out), jobs=jobs)
    return write_report(name, chosen, Path(out))


def choose_study(
    name: str, *, engine: str | None, preset: str, model: Path | str | None, seed: int, out: Path | None = None
) -> Study:
    """The study with these settings, once they are checked. Without an engine, it keeps to that of `out`'s trials."""
    kind = STUDIES[one_of("study", name, STUDIES)]
    engine = None if engine is None else one_of("engine", engine, ENGINES)
    preset = one_of("preset", preset, get_args(Preset))
    if seed < 0:
        raise LossprintError(f"The seed cannot be {seed}. Give 0 or more.")
    fitted = None if model is None else load_model(model)

    def on(engine: str) -> Study:
        return kind(Setup(engine, cast(Preset, preset), fitted, seed))

    if engine:
        return on(engine)
    if out and (folder := StudyFolder(out)).trials.is_dir():
        stored = {each: sum(map(folder.has, on(each).distinct_trials())) for each in ENGINES}
        if any(stored.values()):
            return on(max(stored, key=stored.__getitem__))
    return on(default_engine(list(on("virtual").plan().values())))


def run_share(chosen: Study, out: Path, *, share: int = 0, shares: int = 1, jobs: int | None = None) -> None:
    """Run one of several equal shares of the trials, as one of many workers does."""
    if jobs is not None and jobs < 1:
        raise LossprintError(f"--jobs cannot be {jobs}. Give 1 or more.")
    check_room_for_study(out)
    folder, trials = StudyFolder(out), chosen.distinct_trials()[share::shares]
    if missing := [trial for trial in trials if not folder.has(trial)]:
        chosen.engine.check(missing)
        folder.create()
    if chosen.setup.model:
        note(chosen.settings()["Path"])
    if missing and chosen.cost > 2:
        warn(
            f"Your path carries {chosen.cost:.0f} times the packets that this preset is sized for. The study takes "
            "longer, and windows that large may not settle within a trial; the full preset gives them more time."
        )
    if len(missing) < len(trials):
        note(f"{len(trials) - len(missing)} of {len(trials)} trials are already in {folder.trials}.")
    if missing:
        jobs = jobs or chosen.engine.side_by_side(chosen.traffic_bps)
        if chosen.engine.real_time:
            total_s = sum(trial.warm_up_s + trial.measured_s for trial in missing)
            note(f"The lab runs in real time, so this takes at least {math.ceil(total_s / jobs / 60)} min.")
        chosen.engine.run(missing, folder.save, jobs=jobs)


def write_report(name: str, chosen: Study, out: Path) -> StudyResult:
    """Judge the claims by the stored outcomes of all trials."""
    folder = StudyFolder(out)
    with step("Writing the report"):
        outcomes = {trial.name: folder.load(trial) for trial in chosen.distinct_trials()}
        results = chosen.results(outcomes)
        claims = chosen.claims(results)
        late = {trial: outcome.fell_behind for trial, outcome in outcomes.items() if outcome.fell_behind}
        summary = StudySummary(
            study=one_of("study", name, STUDIES),
            title=chosen.title,
            paper=chosen.paper,
            engine=chosen.setup.engine,
            preset=chosen.setup.preset,
            seed=chosen.setup.seed,
            own_path=chosen.setup.model is not None,
            trials=len(outcomes),
            fell_behind=late,
            claims=claims,
            settings=chosen.settings(),
            charts=chosen.charts(results),
        )
        write_json(folder.summary, stored := plain(summary))
        write_text(folder.report, render_study(summary))
    if late:
        warn(
            f"The lab fell behind real time in {len(late)} of {len(outcomes)} trials. To repeat those, delete "
            f"{folder.trials}/*.late.json and run again, with fewer --jobs or on a quieter machine."
        )
    rows = [(c.id, c.paper, c.measure, c.ours.value, c.ours.low, c.ours.high, c.verdict, c.fell_behind) for c in claims]
    columns = ["id", "paper", "measure", "ours", "low", "high", "verdict", "fell_behind"]
    return StudyResult(pd.DataFrame(rows, columns=columns), stored, folder.report)
