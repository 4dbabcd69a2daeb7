"""Times written as dates and clocks.

dateutil reads some ten thousand cells a second, but a million cells hold few distinct days and zones. So one pattern
takes the clock out of every cell, and dateutil reads each distinct remainder once.
"""

import re
from datetime import datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pyarrow as pa
from dateutil import parser

from lossprint.analysis.inputs.tables.column import Column, matches
from lossprint.analysis.inputs.tables.table import Table
from lossprint.base.arrays import Floats

_CLOCK = (
    r"^(?P<day>[^:]*?[ T_,])??(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>(?:[0-5]\d|60)(?:[.,]\d+)?))?"
    r"(?P<after>(?:[a-zA-Z\s][a-zA-Z.\s]{0,20})?(?:[-+]\d\d?:?(?:\d\d)?)?(?:\s+\d{4})?)$"
)
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)[-/. ] ?\d+")
_AROUND_DAY = re.compile(r"(?i)^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[-/., ]+|(?<=\d)T$|[ _,]$")
_NOT_A_TIME = "is not a time. Write seconds, or a date like 2026-03-31 14:05:09.25, or remove that row."


def read_dates(table: Table, column: Column, cells: "pd.Series[str]") -> Floats:
    """The column's cells in epoch seconds. Times without a zone count as UTC, which leaves their gaps as they are."""
    has_clock = matches(cells, ".*:.*")
    table.require(column, has_clock | has_clock.any(), _NOT_A_TIME)
    days = _days(table)
    if clocks_only := matches(cells, r"\d\d?:.*").all():
        cells = ("1970-01-01" if days is None else days) + " " + cells
    # Spreadsheets leave out a clock that reads midnight.
    parts = cells.where(has_clock, cells + " 0:00").astype(pd.ArrowDtype(pa.string())).str.extract(_CLOCK)
    table.require(column, parts["hour"].notna().to_numpy(), _NOT_A_TIME)
    hour, minute, second = (
        ("0" + parts[name].str.replace(",", ".")).astype("float64[pyarrow]").to_numpy()
        for name in ("hour", "minute", "second")
    )
    # The twelve hours of p.m. come with the day's start.
    twelve_hour = matches(parts["after"], r"(?i:\s*[ap]\.?m\b.*)")
    table.require(column, hour <= np.where(twelve_hour, 12, 24), _NOT_A_TIME)
    hour = np.where(twelve_hour, hour % 12, hour)
    times: Floats = _starts_s(table, column, parts) + 3600 * hour + 60 * minute + second
    if not clocks_only or days is not None:
        return times
    steps = np.diff(times)
    midnights = steps < -12 * 3600
    # A few rows may be in order by chance.
    if len(steps) > 8 and midnights.any() and (steps % 86400 < 12 * 3600).all():
        table.source.warn(f"The times in {table.source.name} have no date, and were taken to run past midnight.")
        times[1:] += 86400 * np.cumsum(midnights)
    elif np.diff(np.sort(times)).max(initial=0) > 12 * 3600:
        table.require(column, times > times.min(), "has no date, and the times may run past midnight. Add the dates.")
    return times


def _days(table: Table) -> "pd.Series[str] | None":
    """The separate column of dates, if there is one."""
    if (column := table.first("date")) is None:
        return None
    codes, days = column.distinct
    return None if days.eq("").all() else days.iloc[codes].reset_index(drop=True)


def _starts_s(table: Table, column: Column, parts: pd.DataFrame) -> Floats:
    """When each row's clock last read 0:00."""
    date_order = table.source.hints.date_order
    codes, distinct = pd.factorize(parts["day"] + ":" + parts["after"])
    texts = [(_AROUND_DAY.sub("", day).strip(" ,"), after) for day, after in (text.split(":", 1) for text in distinct)]
    found = {code: match for code, (day, _) in enumerate(texts) if (match := _YEAR_LAST.fullmatch(day))}
    shown = [order for order, at in (("dmy", 1), ("mdy", 3)) if any(int(match[at]) > 12 for match in found.values())]
    # Dots mean that the day is first. Within a single day the order changes no gap.
    if not (date_order or shown) and len(dict(texts)) > 1 and any(match[2] != "." for match in found.values()):
        problem = "may have the day or the month first. Say --date-order dmy or --date-order mdy."
        table.require(column, codes != min(found), problem)
    order = date_order or next(iter(shown), "dmy")
    starts: list[datetime] = []
    for code, (day, after) in enumerate(texts):
        try:
            starts.append(_start(day, after, order))
        except (ValueError, ArithmeticError):
            table.require(column, codes != code, _NOT_A_TIME)
    zones = np.array([start.tzname() for start in starts])
    problem = "does not give its zone as the first time does. Give each an offset, like +02:00."
    table.require(column, (zones == zones[0])[codes], problem)
    return np.array([start.timestamp() for start in starts])[codes]


def _start(day: str, after: str, order: str) -> datetime:
    """dateutil, kept from guessing: it would fill in a missing year, swap day and month, and take GMT+2 for -02:00."""
    year_last = _YEAR_LAST.fullmatch(day)
    after = re.sub(r"\b(?![AP]M)[A-Z]+\s*(?=[-+])", "", after.upper().replace(".", ""))
    text = re.sub(r"[-/., ]+", " ", day[:60]) + " 0:00 " + re.sub(r"([-+]\d)(\d\d)\b", r"\1:\2", after)
    rules = parser.parserinfo(dayfirst=bool(year_last) and order == "dmy", yearfirst=day[:4].isdigit())
    start, check = (parser.parse(text, rules, default=datetime(n, n, n), tzinfos=_zone) for n in (1, 3))
    if start != check or (year_last and start.day != int(year_last[1 if order == "dmy" else 3])):
        raise ValueError(text)
    return start


def _zone(name: str | None, offset_s: int | None) -> timezone:
    """Zones with an offset are all alike in name. One with a name alone will do if all the times share it."""
    return timezone(timedelta(seconds=offset_s or 0), (name or "") if offset_s is None else "offset")
