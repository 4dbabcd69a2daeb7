"""A short way to write one layered view of Vega-Lite. Series differ by shape or dashes as well as by colour."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from lossprint.base.estimate import Estimate
from lossprint.reports.figures.vega import BLUE, SKY, Spec

Points = Mapping[str, Any]
"""The content of plots.json, or a part of it."""

Values = ArrayLike | Sequence[float | None]
Dashes = Literal["solid", "dashed", "dotted", "dash-dot"]

SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left", "triangle-right")
WIDE = 860
PERCENT: Spec = {"format": ".3~%"}
WHOLE: Spec = {"format": "d", "tickMinStep": 1, "labelExpr": "datum.value % 1 ? '' : datum.label"}
"""On a very short axis Vega still puts ticks at the halves."""

_DASHES = {"solid": (), "dashed": (6, 4), "dotted": (2, 3), "dash-dot": (8, 3, 2, 3)}
# Pieces of line for the legend, as where each begins and how long it is.
_PIECES = {
    "solid": [(-1.5, 3.0)],
    "dashed": [(-1.5, 1.2), (0.3, 1.2)],
    "dotted": [(-1.5, 0.4), (-0.2, 0.4), (1.1, 0.4)],
    "dash-dot": [(-1.5, 1.9), (1.1, 0.4)],
}


def numbers(values: Values) -> np.ndarray:
    """With NaN for None."""
    return np.array(values, dtype=np.float64)


def linear(title: str | None, axis: Spec | None = None, **scale: Any) -> Spec:
    """A channel that starts at zero, unless `scale` says otherwise."""
    return {"title": title, "scale": {"zero": True} | scale, "axis": {"tickCount": 5} | (axis or {})}


def labelled(ticks: Iterable[float], labels: Iterable[str]) -> Spec:
    """An axis with these ticks alone."""
    values = list(ticks)
    return {"values": values, "labelExpr": f"{json.dumps(list(labels))}[indexof({json.dumps(values)}, datum.value)]"}


def named(title: str | None, names: Sequence[str]) -> Spec:
    """A channel whose values count `names` from 0."""
    axis = labelled(range(len(names)), names) | {"grid": False, "format": "d", "tickCount": len(names)}
    return linear(title, axis, domain=[-0.5, len(names) - 0.5], zero=False, nice=False)


def logarithmic(title: str, values: Values, label: Callable[[float], str]) -> Spec:
    """A channel that spans the positive `values`."""
    positive = (every := numbers(values))[every > 0]
    low, high = (float(positive.min()) / 1.2, float(positive.max()) * 1.2) if len(positive) else (1, 10)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [float(f"{digit}e{power}") for power in powers for digit in ((1,) if high > 30 * low else (1, 2, 5))]
    ticks = [tick for tick in ticks if low <= tick <= high] or [float(f"{math.sqrt(low * high):.2g}")]
    scale = {"type": "log", "domain": [low, high], "nice": False}
    return {"title": title, "scale": scale, "axis": labelled(ticks, map(label, ticks)) | {"labelOverlap": "greedy"}}


@dataclass
class Panel:
    """One pair of axes. Each method adds marks, and those with a name get a place in the legend."""

    x: Spec
    y: Spec
    height: int = 200
    width: int = 420
    """In a file. On a page it is that of its place."""
    _layers: list[Spec] = field(default_factory=list)
    _legend: dict[str, tuple[str, str]] = field(default_factory=dict)

    def add(self, mark: Spec, name: str = "", symbol: str = "square", **columns: Values) -> Self:
        """Any mark. `columns` are named for their channels: x, y, x2 and y2."""
        data = {channel: numbers(values) for channel, values in columns.items()}
        if not np.isfinite(list(data.values())).all(axis=0).any():
            return self
        axes = {channel: axis for channel, axis in (("x", self.x), ("y", self.y)) if channel in data}
        encoding: Spec = {channel: {"field": channel} for channel in data}
        encoding |= {channel: {"field": channel, "type": "quantitative"} | axis for channel, axis in axes.items()}
        if mark["type"] in ("point", "rect"):
            encoding["tooltip"] = [
                {"field": channel, "title": axis["title"], "format": axis["axis"].get("format", ",.4~r")}
                for channel, axis in axes.items()
                if axis["title"]
            ]
        self._layers.append(
            {
                "data": {"values": [data]},
                "transform": [{"flatten": list(data)}],
                "mark": {"clip": mark["type"] != "point", "aria": False} | mark,
                "encoding": encoding,
            }
        )
        if name:
            self._legend[name] = (mark["color"], symbol)
        return self

    def line(self, x: Values, y: Values, colour: str = BLUE, name: str = "", dashes: Dashes = "solid") -> Self:
        """Through the points, and broken where one is missing."""
        return self.add({"type": "line", **_stroke(colour, dashes)}, name, _piece(dashes), x=x, y=y)

    def rule(self, colour: str, name: str = "", **place: float) -> Self:
        """A dashed line across the panel, at an `x` or a `y`."""
        mark = {"type": "rule", **_stroke(colour, "dashed")}
        return self.add(mark, name, _piece("dashed"), **{channel: [at] for channel, at in place.items()})

    def points(
        self, x: Values, y: Values, colour: str = BLUE, name: str = "", shape: str = "circle", **look: Any
    ) -> Self:
        """`look` has more properties of the mark."""
        return self.add({"type": "point", "color": colour, "shape": shape} | look, name, shape, x=x, y=y)

    def whiskers(self, x: Values, low: Values, high: Values, colour: str = BLUE) -> Self:
        """An upright line from each `low` to its `high`."""
        return self.add({"type": "rule", "color": colour}, x=x, y=low, y2=high)

    def estimates(
        self, x: Values, figures: Sequence[Estimate], scale: float = 1, *, joined: bool = True, **look: Any
    ) -> Self:
        """Points with their intervals. `look` is as for `points`."""
        value, low, high = scale * numbers([(each.value, each.low, each.high) for each in figures]).T  # type: ignore[arg-type]
        colour = look.get("colour", BLUE)
        if joined:
            self.line(x, value, colour)
        return self.whiskers(x, low, high, colour).points(x, value, **look)

    def histogram(self, edges: Values, counts: Values) -> Self:
        """A bar between each pair of neighbouring edges."""
        at = numbers(edges)
        return self.add({"type": "rect", "color": SKY}, x=at[:-1], x2=at[1:], y=counts, y2=np.zeros(len(at) - 1))

    @property
    def spec(self) -> Spec:
        """The view. Its legend comes from marks of no size, so that lines and points share one."""
        layers = list(self._layers)
        if names := list(self._legend):
            colours, symbols = zip(*self._legend.values(), strict=True)
            legend = {"symbolSize": 90, "symbolStrokeWidth": 0, "columnPadding": 14}
            layers.append(
                {
                    "data": {"values": [{"name": name} for name in names]},
                    "mark": {"type": "point", "size": 0, "aria": False},
                    "encoding": {
                        channel: {"field": "name", "scale": {"domain": names, "range": looks}, "legend": legend}
                        for channel, looks in (("color", colours), ("shape", symbols))
                    },
                }
            )
        nothing = {"data": {"values": [{}]}, "mark": {"type": "text", "text": "Nothing to draw"}}
        return {"width": self.width, "height": self.height, "layer": layers or [nothing]}


def _stroke(colour: str, dashes: Dashes) -> Spec:
    return {"color": colour, "strokeDash": _DASHES[dashes], "strokeWidth": 1.5}


def _piece(dashes: Dashes) -> str:
    return "".join(f"M{start},-.18h{length}v.36h-{length}Z" for start, length in _PIECES[dashes])
