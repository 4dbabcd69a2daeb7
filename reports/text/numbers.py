"""Numbers, intervals and counts as they stand in a sentence or a table."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from lossprint.base import units
from lossprint.base.estimate import Estimate

MISSING = "–"

_DATED_S = 1e8


def show_date(epoch_s: float) -> str:
    """A moment, in UTC."""
    return datetime.fromtimestamp(epoch_s, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def show_moment(time_s: float) -> str:
    """A moment on an input's clock, which may count from the epoch or from the input's own start."""
    return show_date(time_s) if time_s > _DATED_S else units.show_seconds(time_s)


STYLES: dict[str, Callable[[float], str]] = {
    "number": units.show_number,
    "count": lambda value: f"{value:,.0f}",
    "seconds": units.show_seconds,
    "rate": units.show_rate,
    "bytes": units.show_bytes,
    "percent": units.show_percent,
    "error": lambda value: f"{value:+.0%}" if round(value, 2) else "0%",
    "date": show_date,
    "moment": show_moment,
}
"""Ways to show a number. Each is a template filter too: `{{ rtt_s | seconds }}`."""


def show(value: Estimate | float | None, style: str = "number") -> str:
    """A number in one of `STYLES`, or a dash."""
    number = value.value if isinstance(value, Estimate) else value
    return MISSING if number is None or not math.isfinite(number) else STYLES[style](number)


def show_interval(figure: Estimate, style: str = "number") -> str:
    """A figure's interval, or nothing if it has none."""
    if figure.low is None or not math.isfinite(figure.low):
        return "" if figure.high is None else f"at most {show(figure.high, style)}"
    if figure.high is None or not math.isfinite(figure.high):
        return f"at least {show(figure.low, style)}"
    first, last = show(figure.low, style), show(figure.high, style)
    return f"{first.removesuffix(' ' + last.partition(' ')[2])} to {last}"


def show_estimate(figure: Estimate, style: str = "number") -> str:
    """A figure with its interval, or else the reason that it is missing."""
    if figure.value is None:
        return f"unknown ({figure.reason})" if figure.reason else "unknown"
    interval = show_interval(figure, style)
    return show(figure, style) + (f" ({interval})" if interval else "")


def counted(count: int, one: str, many: str | None = None) -> str:
    """`1 run`, `2 runs`."""
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def listed(parts: Sequence[str]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))
