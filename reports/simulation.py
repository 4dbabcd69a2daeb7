"""The page of a simulation."""

from collections.abc import Sequence

import numpy as np

from lossprint.models.simulation.what_if import Row
from lossprint.reports.figures.panel import PERCENT, SHAPES, Panel, linear, named
from lossprint.reports.figures.vega import PALETTE, Spec
from lossprint.reports.page import render_page
from lossprint.reports.text import simulate as words


def _chart(rows: Sequence[Row], figure: str, y: Spec, scale: float, *, alternatives: bool) -> Spec:
    """Alternatives stand by their stream count. Traffic that ran together stands by its row of the table."""
    if not alternatives:
        panel = Panel(named("row of the table", [str(number + 1) for number in range(len(rows))]), y)
        return panel.estimates(np.arange(len(rows)), [getattr(row, figure) for row in rows], scale, joined=False).spec
    counts, controls = sorted({row.streams for row in rows}), list(dict.fromkeys(r.congestion_control for r in rows))
    panel = Panel(named("parallel streams", list(map(str, counts))), y)
    for number, control in enumerate(controls):
        own = sorted((row for row in rows if row.congestion_control == control), key=lambda row: row.streams)
        x = [counts.index(row.streams) + 0.2 * ((number + 0.5) / len(controls) - 0.5) for row in own]
        look = {"name": control, "colour": PALETTE[number % len(PALETTE)], "shape": SHAPES[number % len(SHAPES)]}
        panel.estimates(x, [getattr(row, figure) for row in own], scale, joined=True, size=60, **look)
    return panel.spec


def render_simulation(name: str, rows: Sequence[Row], notes: Sequence[str], *, alternatives: bool) -> str:
    """The rows are `alternatives` on one path, or else a topology's traffic, which ran together."""
    return render_page(
        "simulation.html.j2",
        scripts=["copy.js", "charts.js"],
        name=name,
        answer=words.best(rows) if alternatives else words.together(rows),
        rows=rows,
        notes=notes,
        alternatives=alternatives,
        goodput=_chart(rows, "goodput_bps", linear("goodput, Mb/s"), 1e-6, alternatives=alternatives),
        loss=_chart(rows, "loss_rate", linear("loss rate", PERCENT), 1, alternatives=alternatives),
    )
