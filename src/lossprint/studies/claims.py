"""A paper's claim, set against our figure."""

import math
from collections.abc import Iterable
from dataclasses import replace

from lossprint.base.estimate import Estimate
from lossprint.schema.study import Claim, Style, Verdict
from lossprint.studies.measured import Measured


def judge(
    name: str,
    paper: str,
    measure: str,
    figure: Measured,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    style: Style = "number",
) -> Claim:
    """A claim replicates if our whole interval is from `low` to `high`, and does not if none of it is."""
    ours = figure.estimate()
    verdict: Verdict = "too little data"
    if ours.low is not None and ours.high is not None:
        if low <= ours.low and ours.high <= high:
            verdict = "replicates"
        elif ours.high < low or ours.low > high:
            verdict = "does not replicate"
    return Claim(
        id=name,
        paper=paper,
        measure=measure,
        ours=ours,
        style=style,
        accepted=(low if math.isfinite(low) else None, high if math.isfinite(high) else None),
        verdict=verdict,
        fell_behind=figure.fell_behind,
    )


def elsewhere(name: str, paper: str, reason: str) -> Claim:
    """A claim that this engine cannot test."""
    return Claim(id=name, paper=paper, measure="", ours=Estimate.unknown(reason), verdict="not on this engine")


def all_within(
    name: str, paper: str, measure: str, gaps: Iterable[Measured], tolerance: float, *, style: Style = "number"
) -> Claim:
    """The claim that every gap is small. Its figure is the gap with the worst verdict, and of those the largest."""
    claims = [judge(name, paper, measure, gap, low=-tolerance, high=tolerance, style=style) for gap in gaps]
    order = ["replicates", "too little data", "does not replicate"]
    worst = max(claims, key=lambda claim: (order.index(claim.verdict), abs(claim.ours.value or 0)))
    return replace(worst, fell_behind=any(claim.fell_behind for claim in claims))
