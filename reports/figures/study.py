"""A study's figures: described as data, so that they go into summary.json too, and drawn here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lossprint.reports.figures.style import HALF, INK, PALETTE, WIDE, label_logarithmic, styled, to_svg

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


@styled
def draw(chart: Chart) -> Markup:
    """The chart as an element for a page."""
    figure = Figure(figsize=WIDE if chart.wide else HALF, layout="constrained")
    axes = figure.subplots()
    _draw_series(axes, chart.series)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    if chart.log:
        axes.set(xscale="log", yscale="log")
        for axis in (axes.xaxis, axes.yaxis):
            label_logarithmic(axis, "{:g}".format)
    else:
        axes.set_ylim(bottom=chart.y_from)
        if all(isinstance(x, int) for series in chart.series for x in series.x):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if chart.x_names:
        axes.set_xticks(range(len(chart.x_names)), chart.x_names)
        axes.grid(visible=False, axis="x")
    # Matplotlib would list lines before error bars, whatever their order.
    handles, labels = axes.get_legend_handles_labels()
    if order := [labels.index(series.label) for series in chart.series if series.label]:
        columns = len(order) if chart.wide or len(order) <= 3 else 2
        figure.legend(handles=[handles[place] for place in order], loc="outside upper left", ncols=columns)
    return to_svg(figure)


def _draw_series(axes: Axes, every: Sequence[Series]) -> None:
    bars = [series for series in every if series.style == "bars"]
    measured = [series for series in every if series.style != "theory"]
    theories = [series for series in every if series.style == "theory"]
    floor = np.zeros(1)
    for number, series in enumerate(measured):
        x, y = np.array(series.x, dtype=float), np.array(series.y, dtype=float)
        colour, label = PALETTE[number % len(PALETTE)], series.label or None
        errors = None
        if series.low is not None and series.high is not None:
            errors = [y - np.array(series.low, dtype=float), np.array(series.high, dtype=float) - y]
        if series.style == "bars":
            width = 0.8 / len(bars)
            x += width * (bars.index(series) - (len(bars) - 1) / 2)
            axes.bar(x, y, width, yerr=errors, color=colour, label=label, error_kw={"lw": 0.7, "ecolor": INK})
        elif series.style == "stack":
            axes.fill_between(x, floor, floor + y, color=colour, alpha=0.75, lw=0, label=label)
            floor = floor + y
        else:
            axes.errorbar(
                x, y, errors, fmt="o" if series.style == "dots" else "o-", color=colour, elinewidth=0.8, label=label
            )
    for series, dashes in zip(theories, ("--", ":", "-."), strict=False):
        axes.plot(series.x, np.array(series.y, dtype=float), dashes, color=INK, lw=1.1, label=series.label, zorder=3)
