"""A results folder: summary.json, plots.json, model.json, losses.parquet and report.html."""

import json
from dataclasses import dataclass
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
from lossprint.workflows.path.sections import model_section

FORMAT_VERSION = 1
SUMMARY_FILE = "summary.json"
PLOTS_FILE = "plots.json"
LOSSES_FILE = "losses.parquet"
REPORT_FILE = "report.html"

_MAX_BYTES = 500_000_000


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """What was found on one path, as it was written to `folder`."""

    folder: Path
    summary: dict[str, Any]
    """The content of summary.json."""
    model: ModelFile
    losses: pd.DataFrame
    """One row a loss."""

    @property
    def answer(self) -> str:
        """The findings in a few plain sentences."""
        return "\n\n".join(self.summary["answer"])

    @property
    def report(self) -> Path:
        """The HTML page."""
        return self.folder / REPORT_FILE


def write_results(
    folder: Path,
    *,
    summary: dict[str, object],
    plots: dict[str, object],
    model: ModelFile,
    losses: pd.DataFrame,
    figure_format: str | None,
) -> Analysis:
    """Write every file. The page comes last, so that whoever opens it finds the files that it names."""
    sections, points = plain(summary), plain(plots)
    sections = {"format_version": FORMAT_VERSION, "answer": answer(sections)} | sections
    with progress.step("Writing the report"):
        with replacing(folder / LOSSES_FILE) as scratch:
            losses.to_parquet(scratch, compression="zstd", index=False)
        model.save(folder / MODEL_FILE)
        write_text(folder / PLOTS_FILE, json.dumps(points, separators=(",", ":"), allow_nan=False))
        write_json(folder / SUMMARY_FILE, sections)
        write_report(sections, points, folder / REPORT_FILE, figure_format=figure_format)
    return Analysis(folder=folder, summary=sections, model=model, losses=losses)


def describes(folder: Path, model: ModelFile) -> bool:
    """Whether the folder has a report on this very model, and not on one from which it was edited."""
    if not (folder / SUMMARY_FILE).exists():
        return False
    shown, own = _read(folder / SUMMARY_FILE).get("model", {}), plain(model_section(model, None))
    return all(shown.get(key) == own[key] for key in ("family", "clock", "scope", "parameters"))


def attach_replay(folder: Path, replay: dict[str, Any]) -> None:
    """Add a validation's verdict to the summary and the page."""
    summary, plots = (_read(folder / name) for name in (SUMMARY_FILE, PLOTS_FILE))
    if summary.get("format_version") != FORMAT_VERSION:
        raise LossprintError(f"{folder / SUMMARY_FILE} is from another release. Run `lossprint analyze` again.")
    summary["replay"] = plain(replay)
    summary["answer"] = answer(summary)
    write_json(folder / SUMMARY_FILE, summary)
    write_report(summary, plots, folder / REPORT_FILE)


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path, what="a file that `lossprint analyze` wrote", max_bytes=_MAX_BYTES)))
    except (ValueError, TypeError, RecursionError):
        raise LossprintError(f"{path} is damaged. Run `lossprint analyze` again.") from None
