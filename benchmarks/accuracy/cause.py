"""How often the cause and the limit are named rightly from the sender's capture alone, on fresh virtual paths."""

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from benchmarks.support.checks import Checks
from benchmarks.support.virtual_paths import pairs, truth
from benchmarks.support.virtual_paths.corpus import BENCHMARK, MANY_BENCHMARK, NEAR_BENCHMARK, Case, each
from lossprint.analysis.diagnosis.diagnose import diagnose
from lossprint.analysis.diagnosis.findings import find_all
from lossprint.analysis.diagnosis.limits.judge import find_limits
from lossprint.base.estimate import Estimate

SETS = {
    "Far paths": (BENCHMARK, 0.95, 0.02),
    "Near paths": (NEAR_BENCHMARK, 0.9, 0.05),
    "Many streams": (MANY_BENCHMARK, 0.9, 0.05),
}
"""The seeds, the least share of right answers, and the most of wrong ones."""
BANDS = [0.25, 0.5, 0.7, 0.85, 0.95, 0.99, 1]


def _covers(figure: Estimate | None, true: float | None) -> float | None:
    return float(figure.covers(true)) if figure and figure.high and true else None


def judged(case: Case) -> dict[str, Any]:
    """One path's verdicts beside its truth."""
    facts, diagnosis = case.facts, diagnose(case.timelines)
    cause, limit = diagnosis.cause, find_limits(case.timelines, diagnosis).summary()
    found = {finding.kind: finding for finding in find_all(case.timelines, diagnosis)}
    policer, shaper, outage = (found.get(kind) for kind in ("policer", "shaper", "outage"))
    causes, limits = truth.right_causes(case.drops, facts), truth.right_limits(case.drops, facts)
    main, likeliest = truth.main_cause(case.drops, facts), max(cause.probabilities, key=cause.probabilities.__getitem__)
    return {
        "seed": case.seed,
        "kind": facts["kind"],
        "true cause": main,
        "cause": cause.verdict,
        "cause right": cause.verdict in causes,
        "true limit": limit.verdict if limit.verdict in limits else min(limits),
        "limit": limit.verdict,
        "limit right": limit.verdict in limits,
        "probability": cause.probabilities[likeliest] if cause.loss_by_queue or cause.queue else None,
        "likeliest right": likeliest == main,
        "policer's rate": _covers(policer and policer.rate_bps, facts.get("policer_bps")),
        "policer's bucket": _covers(policer and policer.bucket_bytes, facts.get("bucket_bytes")),
        "shaper's bucket": _covers(shaper and shaper.bucket_bytes, facts.get("bucket_bytes")),
        "outages' length": _covers(outage and outage.mean_length_s, "period_s" in facts and facts["outage_s"]),
        **{f"{kind} found": kind in found for kind in ("policer", "shaper", "outage")},
        "policer true": "policer" in set(case.drops["cause"]),
        "shaper true": "shaper_bps" in facts,
        "outage true": "outage" in set(case.drops["cause"]),
    }


def report(paths: pd.DataFrame, least_right: float, most_wrong: float) -> int:
    checks = Checks()
    for name in ("cause", "limit"):
        print(pd.crosstab(paths[f"true {name}"], paths[name]).to_string(), end="\n\n")
        right = paths[f"{name} right"]
        wrong = ~right & ~paths[name].isin(["unknown", "mixed"])
        checks.add(f"{name}: right", f"{right.mean():.1%}", right.mean() >= least_right)
        checks.add(f"{name}: wrong", f"{wrong.mean():.1%}", wrong.mean() <= most_wrong)
    bands = paths.groupby(pd.cut(paths["probability"], BANDS), observed=True)
    print(bands.agg(paths=("seed", "size"), given=("probability", "mean"), right=("likeliest right", "mean")).round(3))
    covered = paths[["policer's rate", "policer's bucket", "shaper's bucket", "outages' length"]].astype(float)
    print(covered.agg(["count", "mean"]).T.round(3).set_axis(["intervals", "cover"], axis="columns"), end="\n\n")
    for kind in ("policer", "shaper", "outage"):
        found, true = paths[f"{kind} found"], paths[f"{kind} true"]
        print(f"{kind}: found on {sum(found & true)} of {sum(true)} paths with one, and on {sum(found & ~true)} others")
    return int(checks.missed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="A folder in which to keep the paths, and find them again.")
    keep = parser.parse_args().keep
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        for title, (seeds, *bounds) in SETS.items():
            print(f"\n{title}\n")
            missed |= report(pd.DataFrame(each(judged, keep or Path(scratch), seeds)), *bounds)
    return missed | (not pairs.main())


if __name__ == "__main__":
    sys.exit(main())
