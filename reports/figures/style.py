"""One look for every figure, and its way into a page or a file."""

import io
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import matplotlib as mpl
from cycler import cycler
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from lossprint.base.files import replacing

Points = Mapping[str, Any]
"""The content of plots.json, or a part of it."""

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY = "#1c2733", "#8a96a3"
PALETTE = (BLUE, RED, GREEN, ORANGE, PURPLE, SKY, INK, GREY)

WIDE = (9.6, 3.0)
HALF = (4.7, 3.1)

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "xtick.color": "#55616e",
    "ytick.color": "#55616e",
    "svg.fonttype": "none",
    "svg.hashsalt": "lossprint",  # Otherwise the ids differ from run to run.
}

styled = mpl.rc_context(_STYLE)
"""Decorates a function that draws and saves figures. Matplotlib reads the style at both steps."""


def new_figure(size: tuple[float, float], *, left: float = 0.65, top: float = 0.27) -> Figure:
    """A figure with margins in inches, for labels of known size. Measuring labels takes most of a figure's time.

    It does not use pyplot, so it needs no display and no closing.
    """
    width, height = size
    figure = Figure(figsize=size)
    figure.subplots_adjust(left / width, 0.48 / height, 1 - 0.15 / width, 1 - top / height, wspace=0.3, hspace=0.12)
    return figure


def one_panel(size: tuple[float, float] = HALF, **margins: float) -> tuple[Figure, Axes]:
    """The same with a single pair of axes."""
    figure = new_figure(size, **margins)
    return figure, figure.subplots()


def legend_above(first: Axes, *others: Axes) -> None:
    """One legend in a row above `first`, where it hides no data, for it and any other panels."""
    handles = [handle for axes in (first, *others) for handle in axes.get_legend_handles_labels()[0]]
    columns = 6 if first.bbox.width > 7 * first.figure.dpi else 4
    if handles:
        first.legend(
            handles=handles,
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncols=columns,
            borderaxespad=0.1,
            columnspacing=1.2,
        )


def label_logarithmic(axis: Axis, label: Callable[[float], str]) -> None:
    """Label a logarithmic axis in words. The default labels are formulas, which are slow to set."""
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1,) if high > 30 * low else (1, 2, 5), numticks=8))
    axis.set_major_formatter(FuncFormatter(lambda value, _: label(value)))
    axis.set_minor_locator(NullLocator())


def to_svg(figure: Figure) -> Markup:
    """The figure as an element for a page. Draw many points with `rasterized=True`, which keeps it small."""
    text = io.StringIO()
    figure.savefig(text, format="svg", dpi=160, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = text.getvalue()
    # Groups are numbered the same in every figure, and an id may stand only once in a page.
    return Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :]))


def save_figure(figure: Figure, path: Path) -> None:
    """Write the figure as SVG or PDF, by the name's ending."""
    kind = path.suffix.removeprefix(".")
    with replacing(path) as scratch:
        figure.savefig(scratch, format=kind, dpi=300, metadata={"CreationDate" if kind == "pdf" else "Date": None})
