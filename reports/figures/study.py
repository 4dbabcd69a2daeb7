"""A study's figures: described as data, so that they go into summary.json too, and drawn here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lossprint.reports.figures.panel import SHAPES, WHOLE, Dashes, Panel, linear, logarithmic, named, numbers
from lossprint.reports.figures.vega import INK, PALETTE, Spec

SeriesStyle = Literal["points", "dots", "theory", "bars", "stack"]


@dataclass(frozen=True)
class Series:
    """`points` are joined and `dots` are not, a `theory` is dashed, and `stack`s pile up on each other."""

    label: str
    x: Sequence[float]
    y: Sequence[float | None]
    style: SeriesStyle = "points"
    low: Sequence[float | None] | None = None
    high: Sequence[float | None] | None = None


@dataclass(frozen=True, kw_only=True)
class Chart:
    """One figure."""

    section: str
    title: str
    caption: str
    x_label: str
    y_label: str
    series: Sequence[Series]
    x_names: Sequence[str] = ()
    """If set, x counts these from 0."""
    log: bool = False
    """On both axes."""
    y_from: float | None = 0.0
    wide: bool = False


_THEORIES: tuple[Dashes, ...] = ("dashed", "dotted", "dash-dot")


def draw(chart: Chart) -> Spec:
    """The chart, for a page."""
    panel = Panel(*_axes(chart), height=220)
    bars = [series for series in chart.series if series.style == "bars"]
    floor = np.zeros(1)
    for number, series in enumerate(series for series in chart.series if series.style != "theory"):
        x, y = numbers(series.x), numbers(series.y)
        colour, shape, name = PALETTE[number % len(PALETTE)], SHAPES[number % len(SHAPES)], series.label
        if chart.log:
            x[x <= 0], y[y <= 0] = np.nan, np.nan
        if series.style == "bars":
            width = 0.8 / len(bars)
            x += width * (bars.index(series) - (len(bars) - 1) / 2)
            foot = np.full(len(x), chart.y_from or 0)
            panel.add(
                {"type": "rect", "color": colour, "opacity": 0.55}, x=x - width / 2, x2=x + width / 2, y=y, y2=foot
            )
        elif series.style == "stack":
            area = {"type": "area", "color": colour, "opacity": 0.75, "stroke": INK, "strokeWidth": 0.4}
            panel.add(area, name, x=x, y=floor + y, y2=floor + 0 * y)
            floor = floor + y
            continue
        elif series.style == "points":
            panel.line(x, y, colour)
        if series.low is not None and series.high is not None:
            panel.whiskers(x, np.maximum(numbers(series.low), 1e-12 if chart.log else -np.inf), series.high, colour)
        panel.points(x, y, colour, name, shape, clip=bool(chart.y_from and (y < chart.y_from).any()))
    for series, dashes in zip((series for series in chart.series if series.style == "theory"), _THEORIES, strict=False):
        panel.line(series.x, series.y, INK, series.label, dashes)
    return panel.spec


def _axes(chart: Chart) -> tuple[Spec, Spec]:
    xs = [x for series in chart.series for x in series.x]
    if chart.log:
        ys = [y for series in chart.series for y in series.y]
        return logarithmic(chart.x_label, xs, "{:g}".format), logarithmic(chart.y_label, ys, "{:g}".format)
    x = linear(chart.x_label, WHOLE if all(isinstance(x, int) for x in xs) else None, zero=False, padding=8, nice=False)
    y = linear(chart.y_label, None, zero=chart.y_from == 0, **{"domainMin": chart.y_from} if chart.y_from else {})
    return named(chart.x_label, chart.x_names) if chart.x_names else x, y
