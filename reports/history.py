"""The page of one path's runs over time."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from lossprint.reports.page import LIBRARY_FILE, Links, render_page
from lossprint.reports.text.diagnosis.mesh import show_hops
from lossprint.reports.text.numbers import counted, show

COLUMNS: dict[str, Any] = {
    "time": float,
    "series": object,
    "count": int,
    "sent": float,
    "lost": float,
    "goodput_bps": float,
    "rtt_s": float,
    "span_s": int,
    "name": object,
    "id": object,
    "failure": object,
}
"""A point is one run, or the `count` runs of one series within `span_s`. It has an `id` if the report has that run."""

PROBE, OVERLAPPING, FAILED = "probe", "during a transfer", "failed"
"""The series that are not a setting."""

_LISTED = 50


def name_of_setting(streams: int, control: str, cap_bps: float | None, window_bytes: int | None, ipv6: bool) -> str:
    """Short enough for a legend."""
    more = cap_bps and f"cap {show(cap_bps, 'rate')}", window_bytes and f"window {show(window_bytes, 'bytes')}"
    return ", ".join([counted(streams, "stream"), control, *(each for each in more if each), *["IPv6"] * ipv6])


def render_history(path: Mapping[str, Any], points: pd.DataFrame, *, runs_at: str, up: Links) -> str:
    """`path` is its row of the index. Addresses are relative to the campaign's folder, two above the page."""
    points = points.round({"time": 3, "goodput_bps": 0, "rtt_s": 6})
    columns = {name: list(map(_stored, points[name].tolist())) for name in points}
    rows = zip(*(column[: -_LISTED - 1 : -1] for column in columns.values()), strict=True)
    return render_page(
        "campaign/history.html.j2",
        up=up,
        scripts=["tables.js", "charts.js", "history.js"],
        library_at=f"../../{LIBRARY_FILE}",
        path=path,
        points=columns,
        latest=[dict(zip(columns, row, strict=True)) for row in rows],
        runs_at=runs_at,
        failed=FAILED,
        show_hops=show_hops,
    )


def _stored(value: Any) -> Any:
    """JSON has no NaN, and a whole number is shorter without its point."""
    if isinstance(value, float):
        return None if value != value else int(value) if value.is_integer() else value
    return value
