"""Figures of what hits flows, and of what they achieve together."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lossprint.base.estimate import Estimate
from lossprint.reports.figures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PURPLE,
    RED,
    SKY,
    Points,
    legend_above,
    one_panel,
)
from lossprint.reports.text.numbers import counted
from lossprint.schema.summary import Summary

_FORMULA_COLOURS = {"mathis": RED, "padhye": PURPLE, "cubic": ORANGE, "n_socket": GREEN, "synchronized": INK}
_CURVES = {"in_proportion_bps": ("in proportion", GREY), "n_socket_bps": ("N-socket curve", GREEN)}


def _with_intervals(axes: Axes, x: Sequence[float], figures: Sequence[Estimate], scale: float, **style: Any) -> None:
    values = np.array([figure.value for figure in figures], dtype=np.float64)
    bounds = np.array([(figure.low, figure.high) for figure in figures], dtype=np.float64)
    axes.errorbar(x, scale * values, scale * np.abs(bounds.T - values), capsize=2, elinewidth=1, **style)


def loss_by_queue(summary: Summary, _: Points) -> Figure | None:
    """The chance of loss against the queueing delay that a packet met."""
    if not (rows := summary.cause.loss_by_queue):
        return None
    figure, axes = one_panel()
    _with_intervals(axes, [1e3 * row.delay_s for row in rows], [row.rate for row in rows], 1e3, fmt="o-", color=BLUE)
    axes.set(xlabel="queueing delay, ms", ylabel="loss events per 1,000 packets", ylim=(0, None))
    return figure


def flows_hit(summary: Summary, _: Points) -> Figure | None:
    """How many flows a congestion event hits, beside chance."""
    together = summary.synchronization
    if not (together.streams and together.share_hitting_at_least and together.share_hitting_at_least_by_chance):
        return None
    flows = np.arange(1, together.streams + 1)
    figure, axes = one_panel()
    for row in together.share_hitting_at_least:
        main = row.event_rtts == together.event_rtts
        style = {"color": BLUE, "marker": "o"} if main else {"color": SKY, "linewidth": 1}
        dashes = ":" if row.event_rtts < together.event_rtts else "-"
        axes.plot(flows, row.shares, dashes, label=f"{row.event_rtts:g} RTT", **style)
    axes.plot(flows, together.share_hitting_at_least_by_chance, "--", color=RED, label="chance")
    axes.set(xlabel="flows hit", ylabel="events that hit at least so many", ylim=(0, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(axes)
    return figure


def chance_by_window(summary: Summary, _: Points) -> Figure | None:
    """The chance that an event hits a flow, against the flow's window."""
    if not (rows := summary.synchronization.chance_by_window):
        return None
    figure, axes = one_panel()
    _with_intervals(axes, [row.window_packets for row in rows], [row.chance for row in rows], 1, fmt="o-", color=BLUE)
    axes.set(xlabel="window before the event, packets", ylabel="chance of being hit", xlim=(0, None), ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def throughput(summary: Summary, _: Points) -> Figure | None:
    """Measured goodput against the stream count, with each formula's prediction."""
    if not (sweep := summary.throughput.sweep):
        return None
    streams = [setting.streams for setting in sweep]
    advice, reach = summary.recommendation, max(*streams, summary.recommendation.streams or 0, 4)
    figure, axes = one_panel((6.0, 3.4), top=0.45)
    for setting in sweep:
        runs = np.array(setting.run_goodputs_bps, dtype=np.float64) / 1e6
        if len(runs) >= 5:
            line = {"color": GREY}
            axes.boxplot(
                runs,
                positions=[setting.streams],
                widths=reach / 25,
                manage_ticks=False,
                boxprops=line,
                medianprops=line,
                whiskerprops=line,
                showcaps=False,
                showfliers=False,
            )
        elif len(runs) > 1:
            axes.plot(np.full(len(runs), setting.streams), runs, "_", color=GREY, markersize=9)
    goodputs = [setting.goodput_bps for setting in sweep]
    _with_intervals(axes, streams, goodputs, 1e-6, fmt="o-", color=BLUE, label="measured", zorder=4)
    top = axes.get_ylim()[1]
    for number, (name, colour) in enumerate(_FORMULA_COLOURS.items()):
        checks = [next(check for check in setting.formulas if check.formula == name) for setting in sweep]
        applies = np.array([check.verdict != "does not apply" for check in checks])
        values = np.array([check.predicted_bps.value for check in checks], dtype=np.float64) / 1e6
        if np.isfinite(values).any() and (applies.any() or name == "mathis"):
            x = np.array(streams) + reach * 0.014 * (number + 1)
            axes.plot(x, values, "D:", color=colour, markerfacecolor="white", label=checks[0].title, linewidth=1)
            axes.plot(x[applies], values[applies], "D", color=colour)
            top = max(top, min(float(np.nanmax(values)), 2 * top))
    curves = summary.throughput.curves
    for key, curve in curves.items():
        label, colour = _CURVES[key]
        axes.plot(
            np.arange(len(curve)) + 1, np.array(curve) / 1e6, "--", color=colour, linewidth=1, label=label, zorder=1
        )
    top = max(top, 1.05 * max(curves.get("n_socket_bps", [0])) / 1e6)
    if advice.streams and not advice.measured:
        style = {"fmt": "*", "color": BLUE, "markersize": 9, "label": "advised"}
        _with_intervals(axes, [advice.streams], [advice.expected_bps], 1e-6, **style)
        top = max(top, (advice.expected_bps.value or 0) / 1e6 * 1.1)
    axes.set(xlabel="parallel streams", ylabel="goodput, Mb/s", xlim=(0, reach * 1.1 + 0.3), ylim=(0, 1.06 * top))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    legend_above(axes)
    return figure


def taken(summary: Summary, _: Points) -> Figure | None:
    """What competing flows would lose on a full link, against the stream count."""
    advice = summary.recommendation
    if not advice.streams:
        return None
    figure, axes = one_panel((4.0, 3.4))
    for row in advice.taken_when_full:
        axes.plot(range(1, len(row.shares) + 1), row.shares, label=counted(row.competing_flows, "flow"))
    axes.axvline(advice.streams, color=GREY, linestyle="--", linewidth=1)
    axes.set(xlabel="parallel streams", ylabel="throughput that the others lose", ylim=(0, 1))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    legend_above(axes)
    return figure
