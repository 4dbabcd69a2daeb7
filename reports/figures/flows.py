"""Figures of what hits flows, and of what they achieve together."""

import numpy as np

from lossprint.reports.figures.panel import PERCENT, SHAPES, WHOLE, Dashes, Panel, Points, linear, numbers
from lossprint.reports.figures.vega import BLUE, GREEN, GREY, INK, ORANGE, PALETTE, PURPLE, RED, SKY
from lossprint.reports.text.numbers import counted
from lossprint.schema.summary import Summary

_FORMULA_COLOURS = {"mathis": RED, "padhye": PURPLE, "cubic": ORANGE, "n_socket": GREEN, "synchronized": INK}
_CURVES: dict[str, tuple[str, str, Dashes]] = {
    "in_proportion_bps": (GREY, "in proportion", "dashed"),
    "n_socket_bps": (GREEN, "N-socket curve", "dash-dot"),
}


def loss_by_queue(summary: Summary, _: Points) -> list[Panel]:
    """The chance of loss against the queueing delay that a packet met."""
    if not (rows := summary.cause.loss_by_queue):
        return []
    panel = Panel(linear("queueing delay, ms"), linear("loss events per 1,000 packets"))
    return [panel.estimates([1e3 * row.delay_s for row in rows], [row.rate for row in rows], 1e3)]


def loss_by_hop(summary: Summary, _: Points) -> list[Panel]:
    """The share of probes that each hop left unanswered. Hops that never answer are left out."""
    rows = [hop for hop in (summary.hops.list if summary.hops else []) if hop.addresses]
    if len(rows) < 2 or not any(hop.loss_rate.value for hop in rows):
        return []
    hops = linear("hop", WHOLE, domain=[0.5, rows[-1].number + 0.5], zero=False, nice=False)
    panel = Panel(hops, linear("unanswered", PERCENT), height=150)
    return [panel.estimates([hop.number for hop in rows], [hop.loss_rate for hop in rows])]


def flows_hit(summary: Summary, _: Points) -> list[Panel]:
    """How many flows a congestion event hits, beside chance."""
    together = summary.synchronization
    if not (together.streams and together.share_hitting_at_least and together.share_hitting_at_least_by_chance):
        return []
    flows = np.arange(1, together.streams + 1)
    panel = Panel(linear("flows hit", WHOLE, zero=False), linear("events that hit at least so many", PERCENT))
    for row in together.share_hitting_at_least:
        name = f"{row.event_rtts:g} RTT"
        if row.event_rtts == together.event_rtts:
            panel.line(flows, row.shares).points(flows, row.shares, name=name)
        else:
            panel.line(flows, row.shares, SKY, name, "dotted" if row.event_rtts < together.event_rtts else "solid")
    return [panel.line(flows, together.share_hitting_at_least_by_chance, RED, "chance", "dashed")]


def chance_by_window(summary: Summary, _: Points) -> list[Panel]:
    """The chance that an event hits a flow, against the flow's window."""
    if not (rows := summary.synchronization.chance_by_window):
        return []
    panel = Panel(linear("window before the event, packets"), linear("chance of being hit", PERCENT, domain=[0, 1]))
    return [panel.estimates([row.window_packets for row in rows], [row.chance for row in rows])]


def throughput(summary: Summary, _: Points) -> list[Panel]:
    """Measured goodput against the stream count, with each formula's prediction."""
    if not (sweep := summary.throughput.sweep):
        return []
    streams, advice, curves = [row.streams for row in sweep], summary.recommendation, summary.throughput.curves
    reach = max(*streams, advice.streams or 0, 4)
    checks = {
        name: [next(check for check in row.formulas if check.formula == name) for row in sweep]
        for name in _FORMULA_COLOURS
    }
    applies = {name: np.array([check.verdict != "does not apply" for check in own]) for name, own in checks.items()}
    predicted = {
        name: numbers([check.predicted_bps.value for check in own]) / 1e6
        for name, own in checks.items()
        if applies[name].any() or name == "mathis"
    }
    runs = [(row.streams, (rate or 0) / 1e6) for row in sweep if row.runs > 1 for rate in row.run_goodputs_bps]
    seen = [rate for row in sweep for rate in (row.goodput_bps.value, row.goodput_bps.high, *row.run_goodputs_bps)]
    top = max(rate or 0 for rate in [*seen, *curves.get("n_socket_bps", []), advice.expected_bps.value, 1]) / 1e6
    top = 1.1 * max([top, *(value for values in predicted.values() for value in values if value <= 2 * top)])
    panel = Panel(
        linear("parallel streams", WHOLE, domain=[0, reach * 1.1 + 0.3], nice=False),
        linear("goodput, Mb/s", domain=[0, top]),
        height=230,
    )
    panel.points([count for count, _ in runs], [rate for _, rate in runs], GREY, shape="stroke", size=120, filled=False)
    panel.estimates(streams, [row.goodput_bps for row in sweep], 1e-6, name="measured", size=60)
    for number, (name, values) in enumerate(predicted.items(), start=1):
        x, shown, colour = np.array(streams) + reach * 0.014 * number, values <= top, _FORMULA_COLOURS[name]
        panel.line(x, values, colour, dashes="dotted")
        panel.points(x[shown], values[shown], colour, checks[name][0].title, SHAPES[number], filled=False)
        panel.points(x[shown & applies[name]], values[shown & applies[name]], colour, shape=SHAPES[number])
    for key, curve in curves.items():
        panel.line(np.arange(len(curve)) + 1, np.array(curve) / 1e6, *_CURVES[key])
    if advice.streams and not advice.measured:
        look = {"name": "advised", "shape": SHAPES[-1], "colour": BLUE, "size": 110}
        panel.estimates([advice.streams], [advice.expected_bps], 1e-6, joined=False, **look)
    return [panel]


def taken(summary: Summary, _: Points) -> list[Panel]:
    """What competing flows would lose on a full link, against the stream count."""
    advice = summary.recommendation
    if not advice.streams:
        return []
    lose = linear("throughput that the others lose", PERCENT, domain=[0, 1])
    panel = Panel(linear("parallel streams", WHOLE), lose, height=230)
    for row, colour, shape in zip(advice.taken_when_full, PALETTE, SHAPES, strict=False):
        x = np.arange(len(row.shares)) + 1
        panel.line(x, row.shares, colour).points(x, row.shares, colour, counted(row.competing_flows, "flow"), shape)
    return [panel.rule(GREY, x=advice.streams)]
