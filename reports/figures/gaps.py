"""Figures of the gaps between losses and of the bursts."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lossprint.reports.figures.style import (
    BLUE,
    GREY,
    INK,
    RED,
    SKY,
    WIDE,
    Points,
    label_logarithmic,
    legend_above,
    new_figure,
    one_panel,
)
from lossprint.reports.text.numbers import show
from lossprint.schema.summary import Summary


def _mark_threshold(axes: Axes, summary: Summary) -> None:
    """Make the x axis logarithmic, in seconds, and draw the burst threshold on it."""
    axes.axvline(summary.bursts.threshold_s or 0, color=RED, linestyle="--", linewidth=1.1, label="threshold")
    axes.set_xscale("log")
    label_logarithmic(axes.xaxis, lambda value: show(value, "seconds"))
    legend_above(axes)


def all_gaps(summary: Summary, plots: Points) -> Figure | None:
    """Every gap, on a logarithmic scale."""
    if not (histogram := plots["gaps"]["all"]):
        return None
    figure, axes = one_panel()
    axes.stairs(histogram["counts"], histogram["edges_s"], fill=True, color=SKY)
    _mark_threshold(axes, summary)
    axes.set(xlabel="time from one loss to the next", ylabel="gaps")
    return figure


def sensitivity(summary: Summary, plots: Points) -> Figure | None:
    """The number of bursts against the threshold."""
    rows = summary.bursts.sensitivity
    if not rows or not plots["gaps"]["all"]:
        return None
    figure, axes = one_panel()
    axes.plot([row.threshold_s for row in rows], [row.count for row in rows], "o-", color=BLUE)
    _mark_threshold(axes, summary)
    axes.set(xlabel="threshold", ylabel="bursts", ylim=(0, None))
    return figure


def _against_law(data: Points | None, label: str) -> Figure | None:
    if not data:
        return None
    scale, unit = (1e3, "ms") if data["edges_s"][-1] < 1 else (1, "s")
    figure = new_figure((WIDE[0], 2.8))
    histogram, shares, quantiles = figure.subplots(1, 3, width_ratios=(1.8, 1, 1))
    histogram.stairs(data["counts"], scale * np.array(data["edges_s"]), fill=True, color=SKY)
    for (law, curve), style in zip(data["curves"].items(), ("-", "--"), strict=False):
        colour, name = (RED, law) if style == "-" else (INK, f"{law} (fits best)")
        histogram.plot(scale * np.array(data["curve_s"]), curve, style, color=colour, label=name, linewidth=1.3)
    histogram.set(xlabel=f"{label}, {unit}", ylabel="gaps", ylim=(0, 1.35 * max(data["counts"])))
    histogram.legend(loc="upper right")
    shares.plot(data["fitted_share"], data["measured_share"], ".", color=BLUE)
    shares.set(title="P-P", xlabel="fitted share", ylabel="measured share", xlim=(0, 1), ylim=(0, 1))
    fitted, measured = (scale * np.array(data[key], dtype=np.float64) for key in ("fitted_s", "measured_s"))
    quantiles.plot(fitted, measured, ".", color=BLUE)
    quantiles.set(title="Q-Q", xlabel=f"fitted, {unit}", ylabel=f"measured, {unit}")
    for axes, through in ((shares, 0.5), (quantiles, float(np.median(measured)))):
        axes.axline((through, through), slope=1, color=GREY, linewidth=1, zorder=1)
        axes.locator_params(nbins=4)
    return figure


def within(_: Summary, plots: Points) -> Figure | None:
    """Gaps within bursts against the exponential law."""
    return _against_law(plots["gaps"]["within"], "gap within a burst")


def between(_: Summary, plots: Points) -> Figure | None:
    """Gaps between bursts against the normal law."""
    return _against_law(plots["gaps"]["between"], "gap between bursts")


def sizes(_: Summary, plots: Points) -> Figure | None:
    """Burst sizes against the geometric law."""
    data = plots["gaps"]["sizes"]
    if not data or len(data["size"]) < 2:
        return None
    figure, axes = one_panel()
    axes.plot(data["size"], data["share_at_least"], "o", color=BLUE, label="measured")
    axes.plot(data["size"], data["geometric_share_at_least"], color=RED, label="geometric, same mean")
    axes.set(yscale="log", xlabel="losses in a burst", ylabel="bursts at least this large")
    axes.set_ylim(min(data["share_at_least"]) / 2, 1.3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    label_logarithmic(axes.yaxis, lambda share: show(share, "percent"))
    legend_above(axes)
    return figure
