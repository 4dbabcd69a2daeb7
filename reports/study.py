"""The page of a study."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lossprint.models.simulation.engines import ENGINES
from lossprint.reports.figures.study import Chart, draw
from lossprint.reports.figures.vega import Spec
from lossprint.reports.page import Links, render_page
from lossprint.reports.text.numbers import show
from lossprint.schema.study import Claim, Style

TONES = {"replicates": "good", "does not replicate": "bad", "too little data": "warn", "not on this engine": "neutral"}


@dataclass(frozen=True, kw_only=True)
class StudySummary:
    """What a study's summary.json holds, and its page shows."""

    format_version: int = 1
    study: str
    title: str
    paper: str
    engine: str
    preset: str
    seed: int
    own_path: bool
    trials: int
    fell_behind: Mapping[str, str]
    """How the lab did, by the trial's name."""
    claims: Sequence[Claim]
    settings: Mapping[str, str]
    charts: Sequence[Chart]


def show_accepted(accepted: Sequence[float | None], style: Style) -> str:
    """The range of our figure that agrees with the paper."""
    low, high = (None if bound is None else show(bound, style) for bound in accepted)
    if low and high:
        return f"{low} to {high}"
    return f"above {low}" if low else f"below {high}" if high else ""


def render_study(summary: StudySummary, up: Links = ()) -> str:
    """The page for a study's summary."""
    sections: dict[str, list[tuple[Chart, Spec]]] = {}
    for chart in summary.charts:
        sections.setdefault(chart.section, []).append((chart, draw(chart)))
    engine = ENGINES[summary.engine]
    return render_page(
        "study.html.j2",
        up=up,
        scripts=["charts.js"],
        study=summary,
        claims=summary.claims,
        engine=f"real Linux TCP in {engine.title}" if engine.linux else engine.title,
        verdicts=Counter(claim.verdict for claim in summary.claims),
        tones=TONES,
        sections=sections,
        show_accepted=show_accepted,
    )
