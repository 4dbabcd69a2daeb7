"""Renders templates into self-contained pages. Every value is escaped unless it is marked as markup."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from typing import Any

import jinja2

from lossprint import __version__
from lossprint.base import units

MISSING = "–"


def show_date(epoch_s: float) -> str:
    """A moment, in UTC."""
    return datetime.fromtimestamp(epoch_s, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


STYLES: dict[str, Callable[[float], str]] = {
    "number": units.show_number,
    "count": lambda value: f"{value:,.0f}",
    "seconds": units.show_seconds,
    "rate": units.show_rate,
    "bytes": units.show_bytes,
    "percent": units.show_percent,
    "date": show_date,
}
"""Ways to show a number. Each is a template filter too: `{{ rtt_s | seconds }}`."""


def show(value: float | None, style: str = "number") -> str:
    """A number in one of `STYLES`, or a dash."""
    return MISSING if value is None else STYLES[style](value)


def show_interval(section: Mapping[str, Any], key: str, style: str = "number") -> str:
    """The interval beside a figure that `plain` wrote, or nothing if it has none."""
    low, high = section.get(f"{key}_interval") or (None, None)
    if low is None:
        return "" if high is None else f"at most {show(high, style)}"
    if high is None:
        return f"at least {show(low, style)}"
    first, last = show(low, style), show(high, style)
    return f"{first.removesuffix(' ' + last.partition(' ')[2])} to {last}"


def show_estimate(section: Mapping[str, Any], key: str, style: str = "number") -> str:
    """A figure that `plain` wrote: with its interval, or else the reason that it is missing."""
    if section.get(key) is None:
        return f"unknown ({reason})" if (reason := section.get(f"{key}_reason")) else "unknown"
    interval = show_interval(section, key, style)
    return show(section[key], style) + (f" ({interval})" if interval else "")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lossprint.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update({name: lambda value, name=name: show(value, name) for name in STYLES})
    environment.globals.update(version=__version__, show=show, show_interval=show_interval, show_estimate=show_estimate)
    return environment


def render_page(template: str, /, **context: Any) -> str:
    """Fill a template of `reports/templates`."""
    return _environment().get_template(template).render(**context)
