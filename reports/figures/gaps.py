"""Figures of the gaps between losses and of the bursts."""

import numpy as np

from lossprint.base.units import show_percent, show_seconds
from lossprint.reports.figures.panel import WHOLE, Panel, Points, linear, logarithmic, numbers
from lossprint.reports.figures.vega import GREY, INK, RED
from lossprint.schema.summary import Summary


def _around_threshold(summary: Summary, title: str, times_s: list[float], counted: str) -> Panel:
    threshold_s = summary.bursts.threshold_s or np.nan
    return Panel(logarithmic(title, [*times_s, threshold_s], show_seconds), linear(counted, {"tickMinStep": 1}))


def all_gaps(summary: Summary, plots: Points) -> list[Panel]:
    """Every gap, on a logarithmic scale."""
    if not (data := plots["gaps"]["all"]):
        return []
    panel = _around_threshold(summary, "time from one loss to the next", data["edges_s"], "gaps")
    panel.histogram(data["edges_s"], data["counts"])
    return [panel.rule(RED, "threshold", x=summary.bursts.threshold_s or np.nan)]


def sensitivity(summary: Summary, plots: Points) -> list[Panel]:
    """The number of bursts against the threshold."""
    rows = summary.bursts.sensitivity
    if not rows or not plots["gaps"]["all"]:
        return []
    x, y = [row.threshold_s for row in rows], [row.count for row in rows]
    panel = _around_threshold(summary, "threshold", x, "bursts").line(x, y).points(x, y)
    return [panel.rule(RED, "threshold", x=summary.bursts.threshold_s or np.nan)]


def _against_law(data: Points | None, label: str) -> list[Panel]:
    if not data:
        return []
    scale, unit = (1e3, "ms") if data["edges_s"][-1] < 1 else (1, "s")
    gaps = linear("gaps", {"tickMinStep": 1}, domain=[0, 1.35 * max(data["counts"])])
    histogram = Panel(linear(f"{label}, {unit}", zero=False, nice=False), gaps, height=170, width=340)
    histogram.histogram(scale * numbers(data["edges_s"]), data["counts"])
    for number, (law, curve) in enumerate(data["curves"].items()):
        x = scale * numbers(data["curve_s"])
        if number:
            histogram.line(x, curve, INK, f"{law} (fits best)", "dashed")
        else:
            histogram.line(x, curve, RED, law)
    shares = Panel(linear("P-P: fitted share"), linear("measured share"), height=170, width=200)
    shares.line([0, 1], [0, 1], GREY).points(data["fitted_share"], data["measured_share"], size=14)
    fitted, measured = (scale * numbers(data[key]) for key in ("fitted_s", "measured_s"))
    quantiles = Panel(
        linear(f"Q-Q: fitted, {unit}", zero=False), linear(f"measured, {unit}", zero=False), height=170, width=200
    )
    diagonal = [measured.min(), measured.max()]
    return [histogram, shares, quantiles.line(diagonal, diagonal, GREY).points(fitted, measured, size=14)]


def within(_: Summary, plots: Points) -> list[Panel]:
    """Gaps within bursts against the exponential law."""
    return _against_law(plots["gaps"]["within"], "gap within a burst")


def between(_: Summary, plots: Points) -> list[Panel]:
    """Gaps between bursts against the normal law."""
    return _against_law(plots["gaps"]["between"], "gap between bursts")


def sizes(_: Summary, plots: Points) -> list[Panel]:
    """Burst sizes against the geometric law."""
    data = plots["gaps"]["sizes"]
    if not data or len(data["size"]) < 2:
        return []
    shares = logarithmic("bursts at least this large", data["share_at_least"], show_percent)
    panel = Panel(linear("losses in a burst", WHOLE), shares)
    geometric = np.maximum(data["geometric_share_at_least"], 1e-12)
    panel.points(data["size"], data["share_at_least"], name="measured")
    return [panel.line(data["size"], geometric, RED, "geometric, same mean")]
