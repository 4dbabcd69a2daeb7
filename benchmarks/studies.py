"""Runs each study's quick preset on both engines, and prints the tables of docs/studies.md."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.support.checks import Checks
from lossprint.base.estimate import estimate_at
from lossprint.models.throughput.sockets import utilisation
from lossprint.reports.study import show_accepted
from lossprint.reports.text.numbers import show_estimate
from lossprint.studies.papers import STUDIES

ENGINES = {"ns2": "ns-2", "lab": "Lab"}
LIMIT_S = 300
TOLERANCE = 0.04
VERDICTS = {"replicates": "yes", "does not replicate": "**no**", "too little data": "unsure"}


def run(name: str, engine: str, folder: Path) -> dict:
    """The study's summary, and the time that its command took. A folder that has both is not run again."""
    out = folder / f"{name}-{engine}"
    if not (took := out / "seconds.txt").exists():
        began = time.monotonic()
        command = [Path(sys.executable).with_name("lossprint"), "study", name, "--engine", engine, "--out", out]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        took.write_text(f"{time.monotonic() - began:.0f}")
    return json.loads((out / "summary.json").read_text()) | {"seconds": int(took.read_text())}


def cell(claim: dict | None) -> str:
    if claim is None or not claim["measure"]:
        return "not on this engine"
    figure = show_estimate(estimate_at(claim, "ours"), claim["style"]).replace("-", "−")
    figure = re.sub(r"^(\S+) \(\1 to \1\)$", r"\1", figure)
    return f"{figure}{' †' * claim['fell_behind']}: {VERDICTS[claim['verdict']]}"


def print_claims(name: str, summaries: dict[str, dict]) -> None:
    by_engine = [{claim["id"]: claim for claim in summary["claims"]} for summary in summaries.values()]
    print(f"\n### `{name}`\n\n| Claim | Our figure | Agrees if | {' | '.join(ENGINES.values())} |\n{'|---' * 5}|")
    for key in dict.fromkeys(key for claims in by_engine for key in claims):
        found = [claims.get(key) for claims in by_engine]
        tested = next(claim for claim in found if claim and claim["measure"])
        words = [
            tested["paper"],
            tested["measure"],
            show_accepted(tested["accepted"], tested["style"]).replace("-", "−"),
            *map(cell, found),
        ]
        print(f"| {' | '.join(words)} |")


def print_threshold_dropper(summaries: dict[str, dict]) -> float:
    """Returns how far from the formula ns-2 is at worst."""
    lines = {
        (engine, series["label"]): series
        for engine, summary in summaries.items()
        for chart in summary["charts"]
        for series in chart["series"]
        if chart["title"].startswith("Threshold dropper (") and series["style"] == "points"
    }
    counts = next(iter(lines.values()))["x"]
    formula = [utilisation(streams=round(count)) for count in counts]
    print(f"\n| N | {' | '.join(map(str, counts))} |\n{'|---' * (len(counts) + 1)}|")
    print(f"| 1 − 1/(1+3N) | {' | '.join(f'{used:.3f}' for used in formula)} |")
    for (engine, policy), series in lines.items():
        figures = (f"{used:.3f} ± {high - used:.3f}" for used, high in zip(series["y"], series["high"], strict=True))
        print(f"| {ENGINES[engine]}, {policy} | {' | '.join(figures)} |")
    simulated = (series["y"] for (engine, _), series in lines.items() if engine == "ns2")
    return max(abs(used - exact) for row in simulated for used, exact in zip(row, formula, strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="keep the studies here, and reuse them")
    keep = parser.parse_args().keep
    with tempfile.TemporaryDirectory() as scratch:
        found = {name: {engine: run(name, engine, keep or Path(scratch)) for engine in ENGINES} for name in STUDIES}
    for name, summaries in found.items():
        print_claims(name, summaries)
    worst = print_threshold_dropper(found["parallel-sockets"])
    print()
    checks = Checks()
    checks.add(f"The threshold dropper in ns-2 is within {TOLERANCE}", f"{worst:.3f}", worst <= TOLERANCE)
    for name, summaries in found.items():
        for engine, summary in summaries.items():
            measured = f"{summary['seconds']} s for {summary['trials']} trials, {len(summary['fell_behind'])} late"
            checks.add(f"{name} on {engine} takes at most {LIMIT_S} s", measured, summary["seconds"] <= LIMIT_S)
    return int(checks.missed)


if __name__ == "__main__":
    sys.exit(main())
