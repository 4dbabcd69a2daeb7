"""The page of a study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from lossprint.reports.figures.study import Chart, draw
from lossprint.reports.page import render_page
from lossprint.reports.text.numbers import show

ENGINES = {"ns2": "ns-2", "lab": "real Linux TCP in the lab"}
TONES = {"replicates": "good", "does not replicate": "bad", "too little data": "warn", "not on this engine": "neutral"}


def show_accepted(claim: Any) -> str:
    """The range of our figure that agrees with the paper."""
    low, high = (None if bound is None else show(bound, claim.style) for bound in claim.accepted)
    if low and high:
        return f"{low} to {high}"
    return f"above {low}" if low else f"below {high}" if high else ""


def render_study(summary: Mapping[str, Any], claims: Sequence[Any], charts: Sequence[Chart]) -> str:
    """The page for a study's summary."""
    sections: dict[str, list[tuple[Chart, str]]] = {}
    for chart in charts:
        sections.setdefault(chart.section, []).append((chart, draw(chart)))
    return render_page(
        "study.html.j2",
        study=summary,
        claims=claims,
        engine=ENGINES[summary["engine"]],
        verdicts=Counter(claim.verdict for claim in claims),
        tones=TONES,
        sections=sections,
        show_accepted=show_accepted,
    )
