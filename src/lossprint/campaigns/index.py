"""Works out the figures of a campaign's index page."""

import time
from pathlib import Path
from statistics import median
from typing import Any

from lossprint.analysis.stats.change import FALSE_ALARM_RATE, MIN_RUNS_A_SIDE
from lossprint.base.files import write_text
from lossprint.campaigns.folder import EXPORTS, CampaignFolder
from lossprint.campaigns.history import History, ratio, setting_of
from lossprint.campaigns.plan import Plan
from lossprint.campaigns.results import Results
from lossprint.campaigns.status import status_of
from lossprint.reports.index import render_index
from lossprint.schema.settings import HostPair, by_setting


def write_index(title: str, plan: Plan, folder: CampaignFolder, results: Results) -> Path:
    """Write `index.html`, and return where it is."""
    derived = folder.journal.read().derived
    paths = []
    for path, history in results.histories.items():
        analyzed, exported = derived.get(("analyze", path)), derived.get(("export", path))
        # An export from before the analysis is of an older model.
        steps = [event for event in (analyzed, exported) if event and analyzed and event.time >= analyzed.time]
        made = {
            "findings": {key: value for event in steps for key, value in event.findings.items()},
            "problems": [event.problem for event in steps if event.problem],
            "stale": analyzed is not None and analyzed.time < history.runs[-1][1].end,
        }
        figures = _figures(history, plan.file.analysis.latest_runs)
        paths.append(path._asdict() | figures | made | _links(folder, path, plan.file.analysis.export))
    starts = [figures.start for figures in results.runs.values()]
    overview = {
        "title": title,
        "written": time.time(),
        "hosts": list(dict.fromkeys([*plan.file.hosts, *(host for path in results.histories for host in path)])),
        "planned_paths": len(plan.paths),
        "schedule": plan.file.schedule,
        "latest_runs": plan.file.analysis.latest_runs,
        "first_start": min(starts, default=None),
        "last_start": max(starts, default=None),
        "false_alarm_rate": FALSE_ALARM_RATE,
        "runs_to_test": 2 * MIN_RUNS_A_SIDE,
        "status": status_of(plan, folder, folder.journal.read(), results.runs, results.damaged),
        "paths": paths,
    }
    write_text(folder.index, render_index(overview, planned=set(plan.paths)))
    return folder.index


def _figures(history: History, latest_runs: int) -> dict[str, Any]:
    current = history.current(latest_runs)
    settings = by_setting(current, setting_of)
    rates = {setting: median(figures.goodput_bps for _, figures in runs) for setting, runs in settings.items()}
    best = max(rates, key=rates.__getitem__)
    return {
        "runs": len(history.runs),
        "current_runs": len(current),
        "loss_rate": ratio(current, "loss_rate"),
        "goodput_bps": rates[best],
        "goodput_streams": best.streams,
        "rtt_s": min((figures.rtt_s for _, figures in current if figures.rtt_s is not None), default=None),
        "history": [
            (figures.start, (figures.lost_segments or 0) / figures.segments)
            for _, figures in history.runs
            if figures.segments
        ],
        "tested": history.tested,
        "shifts": history.shifts,
    }


def _links(folder: CampaignFolder, path: HostPair, targets: tuple[str, ...]) -> dict[str, Any]:
    """The path's files that exist, relative to the index."""
    home = folder.path_folder(path)

    def link(file: Path) -> str | None:
        return file.relative_to(folder.root).as_posix() if file.is_file() else None

    exports = {target: sorted(filter(None, map(link, (home / EXPORTS / target).glob("*")))) for target in targets}
    return {
        "report": link(home / "report.html"),
        "model": link(home / "model.json"),
        "exports": {target: files for target, files in exports.items() if files},
    }
