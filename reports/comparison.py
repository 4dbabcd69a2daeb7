"""The page of a comparison."""

from lossprint.reports.figures.panel import PERCENT, Panel, linear, named
from lossprint.reports.figures.vega import Spec
from lossprint.reports.page import render_page
from lossprint.reports.text.compare import rows, side_title
from lossprint.schema.comparison import Change, Comparison

_AXES: dict[str, tuple[str, Spec | None, float]] = {
    "per packet": ("loss rate", PERCENT, 1),
    "per second": ("losses a second", None, 1),
    "bps": ("goodput, Mb/s", None, 1e-6),
}


def _chart(change: Change) -> tuple[str, Spec]:
    title, axis, scale = _AXES[change.unit]
    panel = Panel(named(None, ["A", "B"]), linear(title, axis), height=180)
    return title.capitalize().partition(",")[0], panel.estimates([0, 1], [change.a, change.b], scale, joined=False).spec


def render_comparison(result: Comparison) -> str:
    """B against A."""
    changes = [change for change in (result.loss_rate, result.goodput) if change.a.value or change.b.value]
    return render_page(
        "comparison.html.j2",
        scripts=["copy.js", *["charts.js"] * bool(changes)],
        result=result,
        rows=list(rows(result)),
        side_title=side_title,
        charts=[_chart(change) for change in changes],
    )
