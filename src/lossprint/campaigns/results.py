"""Which paths need their model, report or exports made again, and the record of having done so."""

import hashlib
import zlib
from collections.abc import Callable
from pathlib import Path

from lossprint import __version__
from lossprint.base import progress
from lossprint.base.errors import warn
from lossprint.campaigns.file import CampaignFile
from lossprint.campaigns.folder import EXPORTS, CampaignFolder
from lossprint.campaigns.history import histories
from lossprint.campaigns.runner import explain
from lossprint.reports.text.quality import damaged_run
from lossprint.schema.campaign import Derived, Step
from lossprint.schema.settings import HostPair

Findings = dict[str, str | None]
Derive = Callable[[list[Path], Path, list[str]], Findings]
"""Takes one step for one path, given its current runs, its folder of results, and a sentence on each damaged run."""


class Results:
    """The steps that follow measuring, for the runs that were whole when this was made."""

    def __init__(self, file: CampaignFile, folder: CampaignFolder) -> None:
        self._file, self._folder = file, folder
        self._read()

    def _read(self) -> None:
        self.runs = self._folder.whole_runs()
        self.damaged = self._folder.set_aside_runs()
        self.histories = histories(self.runs)

    def waiting(self, step: Step) -> list[HostPair]:
        """The paths for which the step has not succeeded with the inputs that it would get now."""
        derived = self._folder.journal.read().derived

        def waits(path: HostPair) -> bool:
            done, inputs = derived.get((step, path)), self._inputs(step, path)
            made = self._folder.path_folder(path) / ("report.html" if step == "analyze" else EXPORTS)
            return inputs is not None and not (done and done.inputs == inputs and not done.problem and made.exists())

        return list(filter(waits, self.histories))

    def take(self, step: Step, derive: Derive, *, share: int = 0, shares: int = 1) -> None:
        """Take the step for the waiting paths, or for one of several shares of them. A failure spoils only its path."""
        paths = [path for path in self.waiting(step) if zlib.crc32(str(path).encode()) % shares == share]
        # Only reading a run in full shows decay.
        runs = [run for path in paths for run in self._current_runs(path)] if step == "analyze" else []
        if sum(map(self._folder.keep_if_sound, runs)) < len(runs):
            self._read()
            paths = [path for path in paths if path in self.histories]
        if not paths:
            return
        doing = {"analyze": "Analyzing", "export": "Exporting"}[step]
        with progress.step(f"{doing} {len(paths):,} of {len(self.histories):,} paths", total=len(paths)) as advance:
            for path in paths:
                inputs = self._inputs(step, path) or ""
                try:
                    event = Derived(
                        step=step,
                        path=path,
                        inputs=inputs,
                        findings=derive(self._current_runs(path), self._folder.path_folder(path), self._damage(path)),
                    )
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
            inputs: object = __version__, self._file.seed, asked.validate_in, ids + self._damage(path)
        else:
            analyzed = self._folder.journal.read().derived.get(("analyze", path))
            if not (analyzed and analyzed.findings.get("model") and (asked.export or asked.validate_in)):
                return None
            inputs = analyzed.time, asked.export
        return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]

    def _damage(self, path: HostPair) -> list[str]:
        own = f"{self._folder.path_folder(path).name}/"
        return [damaged_run(each.folder, each.problem) for each in self.damaged if each.run.startswith(own)]

    def _current_runs(self, path: HostPair) -> list[Path]:
        current = self.histories[path].current(self._file.analysis.latest_runs)
        return [self._folder.run_folder(run) for run, _ in current]
