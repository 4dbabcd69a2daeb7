"""Gathers the figures of a campaign's index page."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lossprint.analysis.mesh import suspects
from lossprint.analysis.stats.change import FALSE_ALARM_RATE
from lossprint.analysis.stats.jumps import FALSE_JUMP_RATE
from lossprint.base.files import write_text
from lossprint.campaigns.folder import EXPORTS, CampaignFolder
from lossprint.campaigns.history import History
from lossprint.campaigns.plan import Plan
from lossprint.campaigns.results import Results
from lossprint.campaigns.status import status_of
from lossprint.campaigns.watch.probe_history import DAYS, ProbeHistory, usable
from lossprint.reports.index import render_index
from lossprint.schema.present import Level

_MOST_DOTS = 400


def write_index(title: str, plan: Plan, folder: CampaignFolder, results: Results, levels: Sequence[Level]) -> Path:
    """Write `index.html`, and return where it is."""
    derived = folder.journal.read().derived
    paths: list[dict[str, Any]] = []
    for level in levels:
        if level.last_success is None:
            continue
        analyzed, exported = (derived.get((step, level.method, level.path)) for step in ("analyze", "export"))
        # An export from before the analysis is of an older model.
        steps = [event for event in (analyzed, exported) if event and analyzed and event.time >= analyzed.time]
        made = {
            "findings": {key: value for event in steps for key, value in event.findings.items()},
            "problems": [event.problem for event in steps if event.problem],
            "stale": analyzed is not None and analyzed.time < level.last_success,
        }
        probed = level.method == "probe"
        past = _of_probes(results.probes[level.path]) if probed else _of_transfers(results.histories[level.path])
        paths.append(vars(level) | past | made | _links(folder, level, plan.file.analysis.export))
    planned = [level for level in levels if plan.measures(level.path, level.method)]
    overview = {
        "title": title,
        "written": time.time(),
        "hosts": list(dict.fromkeys([*plan.file.hosts, *(host for path in results.histories for host in path)])),
        "schedule": plan.file.schedule,
        "probes_every_s": plan.file.probes and plan.file.probes.every_s,
        "probe_days": DAYS,
        "latest_runs": plan.file.analysis.latest_runs,
        "first_start": min((path["first_start"] for path in paths), default=None),
        "last_end": max((path["last_success"] for path in paths), default=None),
        "false_alarm_rate": FALSE_ALARM_RATE + FALSE_JUMP_RATE,
        "status": status_of(plan, folder, folder.journal.read(), results.runs, results.damaged),
        "failing_probes": [level for level in levels if level.method == "probe" and level.failures],
        "suspects": list(suspects(planned)),
        "paths": paths,
    }
    write_text(folder.index, render_index(overview, planned={"probe": set(plan.probed), "transfer": set(plan.paths)}))
    return folder.index


def _of_transfers(history: History) -> dict[str, Any]:
    runs = [figures for _, figures in history.runs]
    dots = [(run.start, (run.lost_segments or 0) / run.segments) for run in runs if run.segments]
    return {"all_runs": len(runs), "overlapping": 0, "first_start": runs[0].start, "history": dots}


def _of_probes(history: ProbeHistory) -> dict[str, Any]:
    """Neighbours share a dot if there are very many."""
    made, kept = history.attempts[history.attempts["sent"] > 0], usable(history.attempts).reset_index()
    dots = kept.groupby(kept.index // (len(kept) // _MOST_DOTS + 1)).agg({"start": "min", "lost": "sum", "sent": "sum"})
    return {
        "all_runs": len(made),
        "overlapping": len(made) - len(kept),
        "first_start": made["start"].iloc[0],
        "history": list(zip(dots["start"], dots["lost"] / dots["sent"], strict=True)),
    }


def _links(folder: CampaignFolder, level: Level, targets: tuple[str, ...]) -> dict[str, Any]:
    """The path's files that exist, relative to the index."""
    home = folder.path_folder(level.path, level.method)

    def link(file: Path) -> str | None:
        return file.relative_to(folder.root).as_posix() if file.is_file() else None

    exports = {target: sorted(filter(None, map(link, (home / EXPORTS / target).glob("*")))) for target in targets}
    return {
        "report": link(home / "report.html"),
        "model": link(home / "model.json"),
        "exports": {target: files for target, files in exports.items() if files},
    }
