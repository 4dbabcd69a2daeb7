"""Campaigns at scale: 50 lab hosts, a plan for 500, a year of 1,000 paths, a month of probes, and changes."""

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
from lossprint.analysis.stats.jumps import FALSE_JUMP_RATE, Counts
from lossprint.campaigns.history import histories
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.schema.process import LossProcess
from tests.support import cli
from tests.support.browser import chromium
from tests.support.campaigns import (
    bursty_run,
    clashes,
    events,
    made_up_probe,
    store_made_up,
    store_probes,
    write_campaign,
)
from tests.support.site import browsing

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


def year(checks: Checks, folder: Path) -> None:
    """Made-up runs, one a day on each path of a mesh, and made-up probes, one a minute on one path."""
    rng, probed = np.random.default_rng(5), [{"source": "node-000.invalid", "destination": "node-001.invalid"}]
    names = write_mesh(file := folder / "year.yaml", 33, probes={"paths": probed})
    root = lossprint.campaign(file).folder
    for number, path in enumerate(permutations(names, 2)):
        factors = {cycle: 3 if number % 10 == 0 and cycle > 730 else 1 for cycle in range(1, 1461, 4)}
        store_made_up(root, [bursty_run(rng, (3 + number % 37) * x, path, cycle) for cycle, x in factors.items()])
    (log := root / "probes/node-000.invalid--node-001.invalid").mkdir(parents=True)
    for day in range(20_255, 20_619):
        starts, losses = range(86_400 * day, 86_400 * (day + 1), 60), rng.binomial(200, 0.01, 1440).tolist()
        lines = ({"start": at, "end": at + 20, "sent": 200, "lost": n} for at, n in zip(starts, losses, strict=True))
        name = time.strftime("%Y-%m-%d.jsonl", time.gmtime(starts[0]))
        (log / name).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    store_probes(root, [made_up_probe(rng, 86_400 * 20_619 + 60 * n, 0.01, names[:2]) for n in range(200)])
    wall_s, shown = timed("campaign", "report", file, "--no-analyze")
    checks.add("The pages of 1,056 paths with a year of daily runs take under 300 s", shown, wall_s < 300)
    pages = {
        "The index": (root / "index.html", "output:not(:empty)"),
        "A year of runs": (min(root.glob("paths/*invalid/history.html")), "#history .role-mark path"),
        "A year of probes": (min(root.glob("paths/*--probes/history.html")), "#history .role-mark path"),
    }
    with chromium() as browser:
        for name, (page, ready) in pages.items():
            with browsing(browser, root.as_uri()) as tab:
                began = time.monotonic()
                tab.goto(page.as_uri())
                tab.locator(ready).first.wait_for(state="attached")
                wall_s, size_mb = time.monotonic() - began, page.stat().st_size / 1e6
            shown = f"{size_mb:.2f} MB, {wall_s:.1f} s"
            checks.add(f"{name} is under 3 MB and opens in 5 s", shown, size_mb < 3 and wall_s < 5)


def probes(checks: Checks, folder: Path) -> None:
    """A month of made-up probes of five hops, one a minute, that lose 0.5% and then 4% for the last six hours."""
    rng, minutes, route = np.random.default_rng(3), 30 * 1440, [f"10.0.{hop}.1" for hop in range(5)]
    source, *others = write_mesh(file := folder / "probes.yaml", 13)
    file.write_text(
        json.dumps({"hosts": [source, *others], "probes": {"paths": [{"source": source, "destination": others}]}})
    )
    root, first = lossprint.campaign(file).folder, 86_400 * 20_000
    rates = np.where(np.arange(minutes) < minutes - 360, 0.005, 0.04)
    store_probes(
        root, (made_up_probe(rng, first + 60 * n, x, (source, others[0]), route, 3) for n, x in enumerate(rates))
    )
    [log] = root.glob("probes/*")
    packed, today = (sum(each.stat().st_size for each in log.glob(kind)) / 1e6 for kind in ("*.parquet", "*.jsonl"))
    shown = f"{packed:.1f} MB for 29 days, and {today:.1f} MB for the last"
    checks.add("A month of one path's probes takes under 10 MB", shown, packed + today < 10)
    for other in others[1:]:
        shutil.copytree(log, root / f"probes/{source}--{other}")
    for words in (["metrics"], ["report", "--no-analyze"], ["report"]):
        wall_s, shown = timed("campaign", *words, file)
        checks.add(f"`campaign {' '.join(words)}` on a month of 12 paths takes under 120 s", shown, wall_s < 120)


def jumps(checks: Checks, _folder: Path) -> None:
    """On one of 12 paths. Probes send 200 packets and transfers 10,000."""
    rng, level = np.random.default_rng(4), FALSE_JUMP_RATE / 12

    def found(rates: list[float], packets: int, scatter: float = 0.0) -> bool:
        lost = rng.binomial(packets, np.minimum(rates * rng.lognormal(0, scatter, len(rates)), 1))
        ones = np.ones(len(rates))
        return bool(Counts(lost * ones, packets * ones, ones, 0 * ones.astype(int)).jumps(level))

    for kind, packets, before in (("probes", 200, 1440), ("transfers", 10_000, 3)):
        for worse in (0.08, 0.03):
            enough = (
                n for n in range(1, 60) if sum(found([0.01] * before + [worse] * n, packets) for _ in range(50)) >= 45
            )
            needed = next(enough, None)
            shown = f"after {needed} {kind}, 9 times in 10" if needed else "not within 60"
            checks.add(
                f"A step from 1% to {worse:.0%} after {before} {kind} is found", shown, bool(needed) or worse < 0.08
            )
    for scatter in (0.0, 0.3, 0.5, 1.0):
        alarms = {runs: sum(found([0.01] * runs, 10_000, scatter) for _ in range(500)) for runs in (2, 8, 40)}
        shown = "; ".join(f"{count} of 500 with {runs} runs" for runs, count in alarms.items())
        checks.add(f"A steady path whose runs scatter by {scatter:g} seldom jumps", shown, alarms[40] <= 5)
    alarms_in_months = sum(found([0.01] * 43_200, 200) for _ in range(100))
    checks.add("Nor does a month of steady probes", f"{alarms_in_months} of 100", alarms_in_months <= 1)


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


PARTS = {"plan": plan, "index": index, "year": year, "probes": probes, "jumps": jumps, "flags": flags, "fleet": fleet}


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
