"""Figures against time: losses, round trip, goodput and windows. The page's own timeline is `scripts/timeline.js`."""

import numpy as np

from lossprint.reports.figures.panel import WHOLE, WIDE, Panel, Points, Values, labelled, linear, numbers
from lossprint.reports.figures.vega import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, PURPLE, RED, SKY
from lossprint.reports.text.numbers import counted
from lossprint.reports.text.page.timeline import CAUSES
from lossprint.schema.summary import Summary
from lossprint.schema.summary.path import Bottleneck, Cause

CAUSE_LOOKS = {
    "systemic": (RED, "circle"),
    "congestion": (ORANGE, "triangle-up"),
    "policer": (PURPLE, "diamond"),
    "outage": (INK, "square"),
    "unknown": (GREY, "cross"),
}
"""The colour and the shape of each cause's losses."""


def _over_time(run: Points, title: str, height: int, axis: Points | None = None, **scale: object) -> Panel:
    time = linear("seconds since the start", {"tickCount": 8}, domain=[0, run["duration_s"]], nice=False)
    return Panel(time, linear(title, {"minExtent": 40, **(axis or {})}, **scale), height=height, width=WIDE)


def _mark_losses(panel: Panel, losses: Points, height: Values) -> Panel:
    for cause, (colour, shape) in CAUSE_LOOKS.items():
        own = np.array([each == cause for each in losses["cause"]], dtype=bool)
        panel.points(numbers(losses["time_s"])[own], numbers(height)[own], colour, f"loss: {CAUSES[cause]}", shape)
    return panel


def ceiling(cause: Cause, path: Bottleneck) -> tuple[str, float] | None:
    """The name and the rate of what bounds goodput, if that is known."""
    if cause.policer and cause.policer.rate_bps.value:
        return "policer", cause.policer.rate_bps.value
    capacity_bps = path.capacity_bps.value
    return ("capacity", capacity_bps) if capacity_bps and not path.capacity_is_lower_bound else None


def overview(summary: Summary, plots: Points) -> list[Panel]:
    """Goodput above the round trip, with each loss at the delay that it met."""
    if not (run := plots["timeline"]):
        return []
    top = _over_time(run, "Mb/s", 110).line(run["goodput_time_s"], numbers(run["goodput_bps"]) / 1e6, BLUE, "goodput")
    if bound := ceiling(summary.cause, summary.path):
        top.rule(GREY, bound[0], y=bound[1] / 1e6)
    low, high = 1e3 * numbers(run["rtt_low_s"]), 1e3 * numbers(run["rtt_high_s"])
    bottom = _over_time(run, "round trip, ms", 190)
    bottom.add({"type": "area", "color": SKY, "stroke": SKY}, "round trip", x=run["time_s"], y=low, y2=high)
    return [top, _mark_losses(bottom, run["losses"], np.nan_to_num(1e3 * numbers(run["losses"]["rtt_s"])))]


def runs_raster(_: Summary, plots: Points) -> list[Panel]:
    """The losses of each run on a row."""
    raster = plots["raster"]
    if not raster or not any(row["at"] for row in raster["rows"]) or (len(raster["rows"]) == 1 and plots["timeline"]):
        return []
    rows = sorted(raster["rows"], key=lambda row: row["streams"])
    firsts = [y for y, row in enumerate(rows) if not y or row["streams"] != rows[y - 1]["streams"]]
    names = labelled(firsts, [counted(rows[y]["streams"], "stream") if len(rows) > 1 else "" for y in firsts])
    panel = Panel(
        linear("seconds since the start" if raster["unit"] == "time" else "packets sent", nice=False),
        linear(None, names | {"grid": False}, domain=[len(rows) - 0.4, -0.6], zero=False, nice=False),
        height=min(20 + 14 * len(rows), 400),
        width=WIDE,
    )
    watched = {"x": np.zeros(len(rows)), "x2": [row["length"] for row in rows], "y": np.arange(len(rows))}
    panel.add({"type": "rule", "color": GREY, "opacity": 0.3, "strokeWidth": 4}, **watched)  # type: ignore[arg-type]
    at, height = zip(*((x, y) for y, row in enumerate(rows) for x in row["at"]), strict=True)
    return [panel.points(at, height, RED, shape="M-.15,-1.4h.3v2.8h-.3Z")]


def flows_raster(_: Summary, plots: Points) -> list[Panel]:
    """The losses of each parallel flow on a row."""
    run = plots["timeline"]
    if not run or run["streams"] < 2 or not run["losses"]["time_s"]:
        return []
    rows = [0.4, max(run["streams"], *run["losses"]["stream"]) + 0.6]
    panel = _over_time(run, "stream", min(40 + 12 * run["streams"], 300), WHOLE, domain=rows, zero=False, nice=False)
    return [_mark_losses(panel, run["losses"], run["losses"]["stream"])]


def windows(_: Summary, plots: Points) -> list[Panel]:
    """Each flow's window, and their sum."""
    run = plots["timeline"]
    if not run or not any(run["total_window_packets"]):
        return []
    several = len(run["windows_packets"]) > 1
    panels = [_over_time(run, "each window, packets" if several else "window, packets", 140)]
    for number, window in enumerate(run["windows_packets"]):
        panels[0].line(run["time_s"], window, PALETTE[number % len(PALETTE)])
    if several:
        panels.append(_over_time(run, "their sum", 140).line(run["time_s"], run["total_window_packets"], INK))
    panels[-1].rule(GREEN, "end of the first slow start", x=run["steady_from_s"])
    return panels
