"""A results folder: summary.json, plots.json, model.json, losses.parquet and report.html."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from lossprint.base import progress
from lossprint.base.errors import LossprintError
from lossprint.base.estimate import plain
from lossprint.base.files import read_text, replacing, write_json, write_text
from lossprint.models.loss.file import MODEL_FILE, ModelFile
from lossprint.reports.path import write_report
from lossprint.reports.text.answer import answer
from lossprint.schema.summary import Summary
from lossprint.schema.summary.replay import Replay
from lossprint.workflows.path.investigate import Findings
from lossprint.workflows.path.sections import model_section

SUMMARY_FILE = "summary.json"
PLOTS_FILE = "plots.json"
LOSSES_FILE = "losses.parquet"
REPORT_FILE = "report.html"

_MAX_BYTES = 500_000_000


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What was found on one path, as it was written to `folder`."""

    folder: Path
    sections: Summary
    model: ModelFile
    losses: pd.DataFrame
    """One row a loss."""

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return dict(plain(self.sections))

    @property
    def answer(self) -> str:
        """The findings in a few plain sentences."""
        return "\n\n".join(self.sections.answer)

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self.folder / REPORT_FILE


def write_results(findings: Findings, folder: Path, figure_format: str | None) -> Analysis:
    """Write every file. The page comes last, so that whoever opens it finds the files that it names."""
    analysis = Analysis(folder=folder, sections=findings.summary, model=findings.model, losses=findings.losses)
    points = plain(findings.plots)
    with progress.step("Writing the report"):
        with replacing(folder / LOSSES_FILE) as scratch:
            findings.losses.to_parquet(scratch, compression="zstd", index=False)
        findings.model.save(folder / MODEL_FILE)
        write_text(folder / PLOTS_FILE, json.dumps(points, separators=(",", ":"), allow_nan=False))
        write_json(folder / SUMMARY_FILE, analysis.summary)
        write_report(findings.summary, points, analysis.report, figure_format=figure_format)
    return analysis


def read_summary(folder: Path) -> Summary:
    """The summary of a results folder."""
    path = folder / SUMMARY_FILE
    try:
        return Summary.from_json(_read(path))
    except (ValueError, TypeError):
        raise LossprintError(f"{path} is damaged, or from a newer release. Run `lossprint analyze` again.") from None


def attach_replay(folder: Path, model: ModelFile, replay: Replay) -> Path | None:
    """Add a validation to the folder's report, if that is on this very model and not one from which it was edited."""
    if not (folder / SUMMARY_FILE).exists():
        return None
    shown, own = _read(folder / SUMMARY_FILE).get("model", {}), plain(model_section(model, None))
    if any(shown.get(key) != own[key] for key in ("family", "clock", "scope", "parameters")):
        return None
    summary = read_summary(folder)
    summary.replay = replay
    summary.answer = answer(summary)
    write_json(folder / SUMMARY_FILE, plain(summary))
    write_report(summary, _read(folder / PLOTS_FILE), folder / REPORT_FILE)
    return folder / REPORT_FILE


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path, what="a file that `lossprint analyze` wrote", max_bytes=_MAX_BYTES)))
    except (ValueError, TypeError, RecursionError):
        raise LossprintError(f"{path} is damaged. Run `lossprint analyze` again.") from None
