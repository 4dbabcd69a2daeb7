"""Turns each path's runs into a model and a report, and the model into exports, whenever they have changed."""

import hashlib
import shutil
import zlib
from pathlib import Path

from lossprint import __version__
from lossprint.base import progress
from lossprint.base.errors import warn
from lossprint.campaigns.file import CampaignFile
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.history import histories
from lossprint.campaigns.journal import Derived, Step
from lossprint.campaigns.rounds import HostPair
from lossprint.campaigns.runner import explain

EXPORTS = "exports"

_HELD_OUT = 0.5

Findings = dict[str, str | None]


class Results:
    """The steps that follow measuring, for the runs that were whole when this was made."""

    def __init__(self, file: CampaignFile, folder: CampaignFolder) -> None:
        self._file, self._folder = file, folder
        self.runs = folder.whole_runs()
        self.histories = histories(self.runs)

    def waiting(self, step: Step) -> list[HostPair]:
        """The paths for which the step has not succeeded with the inputs that it would get now."""
        derived = self._folder.journal.read().derived

        def waits(path: HostPair) -> bool:
            done, inputs = derived.get((step, path)), self._inputs(step, path)
            made = self._folder.path_folder(path) / ("report.html" if step == "analyze" else EXPORTS)
            return inputs is not None and not (done and done.inputs == inputs and not done.problem and made.exists())

        return list(filter(waits, self.histories))

    def take(self, step: Step, *, share: int = 0, shares: int = 1) -> None:
        """Take the step for the waiting paths, or for one of several shares of them. A failure spoils only its path."""
        paths = [path for path in self.waiting(step) if zlib.crc32(str(path).encode()) % shares == share]
        if not paths:
            return
        work, doing = {"analyze": (self._analyze, "Analyzing"), "export": (self._export, "Exporting")}[step]
        with progress.step(f"{doing} {len(paths):,} of {len(self.histories):,} paths", total=len(paths)) as advance:
            for path in paths:
                inputs = self._inputs(step, path) or ""
                try:
                    event = Derived(step=step, path=path, inputs=inputs, findings=work(path))
                except Exception as error:
                    event = Derived(step=step, path=path, inputs=inputs, problem=explain(error))
                    warn(f"{path}: {event.problem}")
                self._folder.journal.append(event)
                advance(1)

    def _inputs(self, step: Step, path: HostPair) -> str | None:
        """A hash of what the step's result depends on. None if the step does not apply."""
        asked = self._file.analysis
        if step == "analyze":
            ids = [figures.id for _, figures in self.histories[path].current(asked.latest_runs)]
            inputs: object = __version__, self._file.seed, asked.validate_in, ids
        else:
            analyzed = self._folder.journal.read().derived.get(("analyze", path))
            if not (analyzed and analyzed.findings.get("model") and (asked.export or asked.validate_in)):
                return None
            inputs = analyzed.time, asked.export
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    def _current_runs(self, path: HostPair) -> list[Path]:
        current = self.histories[path].current(self._file.analysis.latest_runs)
        return [self._folder.run_folder(run) for run, _ in current]

    def _analyze(self, path: HostPair) -> Findings:
        from lossprint.workflows.analyze import analyze  # Seconds to import, which a task that only lists paths saves.

        out = self._folder.path_folder(path)
        hold_out = _HELD_OUT if self._file.analysis.validate_in else 0.0
        analysis = analyze(self._current_runs(path), out=out, seed=self._file.seed, hold_out=hold_out)
        shutil.rmtree(out / EXPORTS, ignore_errors=True)  # They are of the model that was just replaced.
        model = analysis.model.title if analysis.model.family else None
        return {"cause": analysis.summary["cause"]["verdict"], "model": model}

    def _export(self, path: HostPair) -> Findings:
        from lossprint.workflows.export import export
        from lossprint.workflows.validate import validate

        asked, folder = self._file.analysis, self._folder.path_folder(path)
        (folder / EXPORTS).mkdir(parents=True, exist_ok=True)
        for target in asked.export:
            export(folder / "model.json", to=target, out=folder / EXPORTS / target, seed=self._file.seed)
        if not asked.validate_in:
            return {}
        replay = validate(
            folder / "model.json", self._current_runs(path), engine=asked.validate_in, seed=self._file.seed
        )
        return {"replay": replay.verdict}
