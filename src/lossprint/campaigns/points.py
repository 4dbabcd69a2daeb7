"""A path's past as the points of a chart: one a run, and one an hour or a day where there are too many."""

import json
from collections.abc import Container, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import pandas as pd

from lossprint.base.files import write_text
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.history import History
from lossprint.campaigns.watch.probe_history import DAYS, ProbeHistory
from lossprint.reports.history import COLUMNS, FAILED, OVERLAPPING, PROBE, name_of_setting
from lossprint.schema.campaign import Failed

SINGLE_RUNS, SINGLE_PROBES = 6000, 1500
"""So many of the latest have a point each: a year of sixteen runs a day, and a day of a probe a minute."""

_HOUR_S, _DAY_S = 3600, 86_400
_DAYS_FILE = ".days.json"
_POOLED = {"time": "min", "count": "sum", "sent": "sum", "lost": "sum", "goodput_bps": "median", "rtt_s": "median"}


def of_transfers(
    history: History | None, failures: Sequence[Failed], folder: CampaignFolder, reported: Container[str]
) -> pd.DataFrame:
    """`reported` names the folders of the runs that the path's report rests on."""
    rows: list[Sequence[object]] = []
    setting = cache(name_of_setting)
    for run, made in history.runs if history else ():
        name = folder.run_name(run).partition("/")[2]
        series = setting(run.streams, run.congestion_control, made.rate_cap_bps, made.window_bytes, made.ipv6)
        figures = made.segments, made.lost_segments, made.goodput_bps, made.rtt_s
        rows.append((made.start, series, 1, *figures, 0, name, made.id if name in reported else None, None))
    rows += [(each.time, FAILED, 1, None, None, None, None, 0, None, None, each.message) for each in failures]
    return _thinned(_frame(rows), SINGLE_RUNS, _DAY_S)


def of_probes(history: ProbeHistory, latest_runs: int, home: Path, reported: Container[str]) -> pd.DataFrame:
    """`reported` has the ids of the probes that the path's report rests on. `home` is the folder of its results."""
    points = _of_attempts(history.attempts)
    ids = (
        {record.start: record.id for record in history.records(latest_runs) if record.id in reported}
        if reported
        else {}
    )
    points["id"] = points["time"].map(ids).astype(object)
    return pd.concat([_earlier_days(history, home), _thinned(points, SINGLE_PROBES, _HOUR_S)], ignore_index=True)


def _frame(rows: Sequence[Sequence[object]]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(COLUMNS), dtype=object).astype(COLUMNS)
    return frame.sort_values("time", kind="stable", ignore_index=True)


def _of_attempts(attempts: pd.DataFrame) -> pd.DataFrame:
    made = attempts["sent"] > 0
    series = attempts["overlaps_transfer"].map({True: OVERLAPPING, False: PROBE}).where(made, FAILED)
    points = attempts.assign(time=attempts["start"], series=series, count=1, span_s=0)
    return points.reindex(columns=list(COLUMNS)).astype(COLUMNS)


def _thinned(points: pd.DataFrame, single: int, span_s: int) -> pd.DataFrame:
    if len(points) <= single:
        return points
    return pd.concat([_pooled(points.iloc[:-single], span_s), points.iloc[-single:]], ignore_index=True)


def _pooled(points: pd.DataFrame, span_s: int) -> pd.DataFrame:
    groups = points.groupby([(points["time"] // span_s).rename("slot"), "series"])
    pooled = groups.agg(_POOLED | {"failure": "last"}).reset_index().assign(span_s=span_s)
    return pooled.reindex(columns=list(COLUMNS)).astype(COLUMNS).sort_values("time", ignore_index=True)


def _earlier_days(history: ProbeHistory, home: Path) -> pd.DataFrame:
    """A past day's probes never change, so each day is read once and its points are kept."""
    days, kept = history.log.days()[:-DAYS], {}
    with suppress(OSError, ValueError, TypeError):
        stored = dict(json.loads((home / _DAYS_FILE).read_bytes()))
        _frame([row for rows in stored.values() for row in rows])
        kept = stored
    if unread := [day for day in days if day not in kept]:
        pooled = _pooled(_of_attempts(history.attempts_on(unread)), _DAY_S)
        dates = pd.to_datetime(pooled["time"], unit="s").dt.strftime("%Y-%m-%d")
        for date, row in zip(dates, json.loads(pooled.to_json(orient="values")), strict=True):
            kept.setdefault(date, []).append(row)
        write_text(home / _DAYS_FILE, json.dumps(kept))
    return _frame([row for day in days for row in kept.get(day, ())])
