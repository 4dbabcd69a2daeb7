"""A study's folder: the stored outcome of each trial, and the report."""

import json
from pathlib import Path

from pydantic import ValidationError

from lossprint.base.errors import LossprintError
from lossprint.base.files import write_text
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.trial import Trial


class StudyFolder:
    """Outcomes are named after their trials, so any number of processes can fill one folder without a lock."""

    def __init__(self, root: Path) -> None:
        self.trials = root / "trials"
        self.summary = root / "summary.json"
        self.report = root / "report.html"

    def create(self) -> None:
        """Make the folder now, so that a bad place is found before any trial has run."""
        try:
            self.trials.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise LossprintError(
                f"Cannot make {self.trials}: {error.strerror}. Give --out a folder that you can write to."
            ) from error

    def _file(self, trial: Trial, *, late: bool) -> Path:
        """Outcomes that fell behind are named apart, so that they are easy to delete and run again."""
        return self.trials / f"{trial.name}{'.late' if late else ''}.json"

    def _stored(self, trial: Trial) -> Path | None:
        return next((file for late in (False, True) if (file := self._file(trial, late=late)).exists()), None)

    def has(self, trial: Trial) -> bool:
        """Whether the trial has run."""
        return self._stored(trial) is not None

    def save(self, trial: Trial, outcome: Outcome) -> None:
        """Store an outcome atomically."""
        write_text(self._file(trial, late=bool(outcome.fell_behind)), outcome.model_dump_json())

    def load(self, trial: Trial) -> Outcome:
        """The trial's stored outcome."""
        if file := self._stored(trial):
            return read_outcome(file)
        raise LossprintError(f"Trial {trial.name} has no outcome in {self.trials}. Run the study again to finish it.")


def read_outcome(file: Path) -> Outcome:
    """Read one trial's outcome."""
    try:
        return Outcome.model_validate_json(file.read_bytes())
    except ValidationError as error:
        versions = [problem["input"] for problem in error.errors() if problem["loc"] == ("format_version",)]
        if versions:
            raise LossprintError(
                f"{file} has format version {json.dumps(versions[0])}, and this lossprint reads 1. Upgrade lossprint."
            ) from None
        raise LossprintError(f"{file} is damaged. Delete it, and the study will run that trial again.") from None
