"""A figure with its uncertainty, and the plain JSON form of results that hold such figures."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, Self

CONFIDENCE = 0.90
"""The level of every interval that lossprint reports."""

Z = 1.6448536269514722
"""The normal quantile that gives a two-sided interval of that level."""


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A figure and its 90% interval. Where the value or a bound is missing, `reason` says why."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def unknown(cls, reason: str) -> Self:
        """A figure that the data cannot support."""
        return cls(None, reason=reason)

    def through(self, rising: Callable[[float], float]) -> Self:
        """A function of the figure, with its interval. The function must never fall."""
        value, low, high = (None if x is None else float(rising(x)) for x in (self.value, self.low, self.high))
        return type(self)(value, low, high, self.reason)

    def scaled(self, factor: float) -> Self:
        """The same figure in another unit. The factor must be positive."""
        return self.through(lambda x: x * factor)

    def covers(self, truth: float) -> bool:
        """Whether the interval holds `truth`. An interval that lacks a bound holds nothing."""
        return self.low is not None and self.high is not None and self.low <= truth <= self.high


def plain(result: Any) -> Any:
    """Turn a result into JSON values.

    An `Estimate` under the key `x` becomes the number `x`, with `x_interval` and `x_reason` beside it, so that a
    script reads a figure without unwrapping it. Numbers that JSON cannot hold become null.
    """
    if dataclasses.is_dataclass(result) and not isinstance(result, type):
        return plain({field.name: getattr(result, field.name) for field in dataclasses.fields(result)})
    if isinstance(result, Mapping):
        return {key: value for name, item in result.items() for key, value in _entries(str(name), item).items()}
    if isinstance(result, list | tuple):
        return [plain(item) for item in result]
    if isinstance(result, float):
        return float(result) if math.isfinite(result) else None
    if isinstance(result, PurePath):
        return str(result)
    if hasattr(result, "tolist"):  # NumPy arrays and scalars, without the cost of importing NumPy
        return plain(result.tolist())
    if hasattr(result, "model_dump"):
        return plain(dict(result))
    return result


def estimate_at(stored: Mapping[str, Any], name: str) -> Estimate:
    """The figure that `plain` wrote under this key."""
    low, high = stored.get(f"{name}_interval", (None, None))
    return Estimate(stored[name], low, high, stored.get(f"{name}_reason"))


def _entries(name: str, item: Any) -> dict[str, Any]:
    if not isinstance(item, Estimate):
        return {name: plain(item)}
    entries = {name: plain(item.value)}
    if item.low is not None or item.high is not None:
        entries[f"{name}_interval"] = plain([item.low, item.high])
    if item.reason:
        entries[f"{name}_reason"] = item.reason
    return entries
