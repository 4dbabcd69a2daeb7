"""Figures against time: losses, round trip, goodput and windows."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from lossprint.base.arrays import Floats
from lossprint.reports.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    WIDE,
    Points,
    legend_above,
    new_figure,
    one_panel,
)
from lossprint.reports.text.numbers import counted
from lossprint.schema.summary import Summary

CAUSE_COLOURS = {"congestion": ORANGE, "systemic": RED, "policer": PURPLE, "outage": INK, "unknown": GREY}
_MANY = 400  # More marks than this are drawn as a picture.


def _numbers(values: list[Any]) -> Floats:
    return np.array(values, dtype=np.float64)


def _mark_losses(axes: Axes, losses: Points, height: Floats, **style: Any) -> None:
    for cause, colour in CAUSE_COLOURS.items():
        if (own := np.array(losses["cause"]) == cause).any():
            time = _numbers(losses["time_s"])[own]
            label = "loss" if cause == "unknown" else f"loss: {cause}"
            axes.plot(time, height[own], linestyle="", color=colour, label=label, rasterized=len(time) > _MANY, **style)


def overview(summary: Summary, plots: Points) -> Figure | None:
    """Goodput above the round trip, with each loss at the delay that it met."""
    if not (run := plots["timeline"]):
        return None
    low, high = 1e3 * _numbers(run["rtt_low_s"]), 1e3 * _numbers(run["rtt_high_s"])
    figure = new_figure((WIDE[0], 3.9))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2, 3))
    top.plot(run["goodput_time_s"], _numbers(run["goodput_bps"]) / 1e6, color=BLUE, linewidth=1.1, label="goodput")
    if policer := summary.cause.policer:
        top.axhline((policer.rate_bps.value or 0) / 1e6, color=PURPLE, linestyle="--", linewidth=1, label="policer")
    elif not summary.path.capacity_is_lower_bound:
        top.axhline(
            (summary.path.capacity_bps.value or 0) / 1e6, color=GREY, linestyle="--", linewidth=1, label="capacity"
        )
    top.set(ylabel="Mb/s", ylim=(0, 1.08 * top.get_ylim()[1]))
    bottom.fill_between(run["time_s"], low, high, color=SKY, linewidth=1, edgecolor=SKY, label="round trip")
    at = 1e3 * _numbers(run["losses"]["rtt_s"])
    _mark_losses(bottom, run["losses"], np.nan_to_num(at), marker="o", markersize=3.2, markeredgewidth=0)
    bottom.set(xlabel="seconds since the start", ylabel="round trip, ms", xlim=(0, run["duration_s"]))
    if np.isfinite(high).any() and np.nanmax(high) < 1.2 * np.nanmin(low):
        bottom.set_ylim(0.9 * np.nanmin(low), 1.25 * np.nanmin(low))  # Zooming in would make jitter look like a queue.
    steady = high[_numbers(run["time_s"]) > run["steady_from_s"]]
    if np.isfinite(steady).any() and np.nanmax(high) > 2 * (usual := 1.3 * np.nanquantile(steady, 0.95)):
        bottom.set_ylim(0.9 * np.nanmin(low), 1.3 * usual)  # One tall spike would flatten all the rest.
    legend_above(top, bottom)
    return figure


def runs_raster(_: Summary, plots: Points) -> Figure | None:
    """The losses of each run on a row."""
    raster = plots["raster"]
    if not raster or not any(row["at"] for row in raster["rows"]) or (len(raster["rows"]) == 1 and plots["timeline"]):
        return None
    rows = sorted(raster["rows"], key=lambda row: row["streams"])
    figure, axes = one_panel((WIDE[0], min(1.0 + 0.2 * len(rows), 4.5)), left=0.85, top=0.1)
    axes.hlines(range(len(rows)), 0, [row["length"] for row in rows], color="#dfe5eb", linewidth=4)
    at, height = zip(*((x, y) for y, row in enumerate(rows) for x in row["at"]), strict=True)
    axes.plot(at, height, "|", color=RED, markersize=7, rasterized=len(at) > _MANY)
    firsts = [y for y, row in enumerate(rows) if not y or row["streams"] != rows[y - 1]["streams"]]
    axes.set_yticks(firsts, [counted(rows[y]["streams"], "stream") if len(rows) > 1 else "" for y in firsts])
    axes.set(
        xlabel="seconds since the start" if raster["unit"] == "time" else "packets sent",
        ylim=(len(rows) - 0.3, -0.7),
    )
    axes.margins(x=0.005)
    axes.grid(False)
    return figure


def flows_raster(_: Summary, plots: Points) -> Figure | None:
    """The losses of each parallel flow on a row."""
    run = plots["timeline"]
    if not run or run["streams"] < 2 or not run["losses"]["time_s"]:
        return None
    figure, axes = one_panel((WIDE[0], min(1.3 + 0.13 * run["streams"], 3.6)))
    streams = _numbers(run["losses"]["stream"])
    _mark_losses(axes, run["losses"], streams, marker="|", markersize=7, markeredgewidth=1.3)
    axes.set(xlabel="seconds since the start", ylabel="stream", xlim=(0, run["duration_s"]))
    axes.set_ylim(0.4, max(run["streams"], streams.max()) + 0.6)
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)
    return figure


def windows(_: Summary, plots: Points) -> Figure | None:
    """Each flow's window, and their sum."""
    run = plots["timeline"]
    if not run or not any(run["total_window_packets"]):
        return None
    several = len(run["windows_packets"]) > 1
    figure = new_figure((WIDE[0], 3.8 if several else 2.3))
    rows = figure.subplots(1 + several, sharex=True, squeeze=False)[:, 0]
    for window in run["windows_packets"]:
        rows[0].plot(run["time_s"], window, linewidth=0.9)
    rows[0].set(ylabel="each window, packets" if several else "window, packets", ylim=(0, None))
    if several:
        rows[1].plot(run["time_s"], run["total_window_packets"], color=INK, linewidth=1.1)
        rows[1].set(ylabel="their sum", ylim=(0, None))
    rows[-1].axvspan(0, run["steady_from_s"], color=GREEN, alpha=0.1, linewidth=0)
    rows[-1].set(xlabel="seconds since the start", xlim=(0, run["duration_s"]))
    return figure
