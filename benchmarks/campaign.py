"""Campaigns at scale: 50 lab hosts, a plan for 500, an index over 10,000 runs, and the change flag's error rates."""

import argparse
import json
import resource
import shutil
import sys
import tempfile
import time
from itertools import permutations
from pathlib import Path

import numpy as np

import lossprint
from benchmarks.support.checks import Checks
from lossprint.analysis.stats.change import FALSE_ALARM_RATE
from lossprint.campaigns.history import histories
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.schema.process import LossProcess
from tests.support import cli
from tests.support.campaigns import bursty_run, clashes, events, store_made_up, write_campaign

AIRFLOW_MAP_LIMIT = 1024


def timed(*words: object) -> tuple[float, str]:
    """The wall time of a whole command, and that with its CPU time in words."""
    before, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
    cli(*words)
    wall_s, cpu_s = time.monotonic() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return wall_s, f"{wall_s:.1f} s ({cpu_s:.1f} s of CPU)"


def write_mesh(file: Path, hosts: int, **settings: object) -> list[str]:
    names = [f"node-{number:03}.invalid" for number in range(hosts)]
    file.write_text(json.dumps({"hosts": names, "paths": "mesh"} | settings))
    return names


def fleet(checks: Checks, folder: Path) -> None:
    """Each of 50 hosts sends to two others. Overhead is all of an attempt but the transfer's own duration."""
    hosts, duration_s = [f"h{number:02}" for number in range(50)], 2
    pairs = [(host, hosts[(number + hop) % 50]) for number, host in enumerate(hosts) for hop in (1, 7)]
    with Fleet(hosts, loss=dict.fromkeys(pairs, LossProcess.independent(0.01)), rate_bps=5e6, rtt_s=0.01) as lab:
        paths = [{"source": source, "destination": destination} for source, destination in pairs]
        file = write_campaign(folder / "fleet.yaml", lab, paths=paths, duration=duration_s, limits={"parallel_runs": 3})
        wall_s, _ = timed("campaign", "run", file, "--no-report")
    campaign = lossprint.campaign(file)
    status, shared = campaign.status(), clashes(campaign.folder)
    done = f"{status.done} of {status.planned} runs in {wall_s:.0f} s; {len(shared)} shared a host"
    checks.add("A campaign over 50 lab hosts completes", done, status.complete and not shared)
    began = {str(event["run"]): event["time"] for event in events(campaign.folder, "started")}
    extra_s = [event["time"] - began[str(event["run"])] - duration_s for event in events(campaign.folder, "finished")]
    spread = f"mean {np.mean(extra_s):.2f} s, median {np.median(extra_s):.2f} s, longest {max(extra_s):.2f} s"
    checks.add("At most 3 s of overhead a run", spread, np.mean(extra_s) <= 3)
    before = campaign.runs()
    (campaign.folder / "journal.jsonl").unlink()
    start = time.monotonic()
    same = lossprint.campaign(file).runs().equals(before)
    checks.add("A lost journal is rebuilt", f"{1000 * (time.monotonic() - start) / len(before):.0f} ms a run", same)


def plan(checks: Checks, folder: Path) -> None:
    write_mesh(file := folder / "plan.yaml", 500, streams=[1, 2, 4, 8], repeats=10, limits={"workers": 8})
    wall_s, shown = timed("campaign", "plan", file)
    checks.add("`campaign plan` for a mesh of 500 hosts takes under 10 s", shown, wall_s < 10)
    start = time.monotonic()
    campaign = lossprint.campaign(file, out=folder / "plan")
    tasks = len(campaign.batches(campaign.open_cycle(again=False), at_most=AIRFLOW_MAP_LIMIT))
    wall_s = time.monotonic() - start
    shown = f"{tasks:,} tasks for {campaign.plan().runs:,} runs, in {wall_s:.1f} s"
    checks.add(f"Its DAG maps at most {AIRFLOW_MAP_LIMIT:,} tasks", shown, tasks <= AIRFLOW_MAP_LIMIT and wall_s < 10)


def index(checks: Checks, folder: Path) -> None:
    """Made-up runs, in three shapes. Every tenth path changes halfway, since proving a change costs most."""
    rng = np.random.default_rng(1)
    for hosts, cycles in ((6, 334), (16, 42), (50, 5)):
        names = write_mesh(file := folder / f"index-{hosts}.yaml", hosts)
        runs = [
            bursty_run(rng, (3 + number % 37) * (3 if number % 10 == 0 and cycle > cycles / 2 else 1), path, cycle)
            for number, path in enumerate(permutations(names, 2))
            for cycle in range(1, cycles + 1)
        ]
        store_made_up(lossprint.campaign(file).folder, runs)
        wall_s, shown = timed("campaign", "report", file, "--no-analyze")
        size_mb = (lossprint.campaign(file).folder / "index.html").stat().st_size / 1e6
        what = f"An index over {len(runs):,} runs on {hosts * (hosts - 1):,} paths takes under 60 s"
        checks.add(what, f"{shown}; {size_mb:.1f} MB", wall_s < 60)


def flags(checks: Checks, _folder: Path) -> None:
    """Campaigns of 12 paths with 40 runs each, and about 20 bursts of 4 losses in a run."""
    rng, paths = np.random.default_rng(2), list(permutations("abcd", 2))

    def flagged(factor: float) -> list[bool]:
        runs = dict(
            bursty_run(rng, 20 * (factor if path == paths[0] and cycle > 20 else 1), path, cycle)
            for path in paths
            for cycle in range(1, 41)
        )
        return [bool(history.shifts) for history in histories(runs).values()]

    campaigns = 400
    alarms = sum(any(flagged(1)) for _ in range(campaigns))
    allowed = campaigns * FALSE_ALARM_RATE + 2.33 * np.sqrt(campaigns * FALSE_ALARM_RATE * (1 - FALSE_ALARM_RATE))
    shown = f"{alarms} of {campaigns} ({alarms / campaigns:.1%})"
    checks.add("Campaigns without a change get a flag 5% of the time", shown, alarms <= allowed)
    found = {factor: sum(flagged(factor)[0] for _ in range(50)) for factor in (2, 1.5, 1.25)}
    shown = "; ".join(f"×{factor}: {count} of 50" for factor, count in found.items())
    checks.add("A loss rate that doubles halfway is flagged", shown, found[2] >= 48)


PARTS = {"plan": plan, "index": index, "flags": flags, "fleet": fleet}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--keep", type=Path, help="copy the results to this folder")
    options, checks = parser.parse_args(), Checks()
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.only:
            PARTS[name](checks, Path(scratch))
        if options.keep:
            shutil.copytree(scratch, options.keep, dirs_exist_ok=True)
    return checks.missed


if __name__ == "__main__":
    sys.exit(main())
