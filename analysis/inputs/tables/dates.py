"""Times written as dates and clocks.

A million cells hold few distinct days and zones. So one pattern takes the clock out of every cell, and what is left is
parsed once for each distinct value.
"""

import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lossprint.analysis.inputs.tables.table import Table
from lossprint.base.arrays import Floats

_CLOCK = (
    r"^(?P<before>[^:]*?[ T_,])??(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d+))?)?"
    r"(?P<after>[^\d.,:].*)?$"
)
_AFTER = re.compile(
    r"\s*(?P<half>[ap]\.?m\.?)?\s*(?P<zone>[a-z]{1,5})?\s*(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"\s*(?P<year>\d{4})?",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-/.]?(\d\d?)[-/.]?(\d\d?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]* ", re.IGNORECASE)
_NAMED_MONTHS = [
    f"{order} {year}" for year in ("%Y", "%y") for month in ("%b", "%B") for order in (f"%d {month}", f"{month} %d")
]
_DAY_S = 86_400
_NOT_A_TIME = "is not a time. Write seconds, or a date like 2026-03-31 14:05:09.25, or remove that row."


def read_dates(table: Table, date_order: str | None) -> Floats:
    """The `time` column in epoch seconds. Times without a zone count as UTC, which leaves their gaps as they are."""
    cells = table.cells["time"]
    if "date" in table.cells and cells.str.match(r"\d\d?:").all():
        cells = table.cells["date"] + " " + cells
    has_clock = cells.str.contains(":", regex=False).to_numpy(dtype=bool)
    if not has_clock.any():
        table.refuse("time", ~has_clock, _NOT_A_TIME)
    # Spreadsheets leave out a clock that reads midnight.
    parts = pc.extract_regex(pa.array(cells.where(has_clock, cells + " 0:00")), _CLOCK)
    if parts.null_count:
        table.refuse("time", np.asarray(parts.is_null()), _NOT_A_TIME)

    def number(name: str, prefix: str) -> Floats:
        text = pc.binary_join_element_wise(prefix, pc.struct_field(parts, name).cast(pa.string()), "")
        return np.asarray(text.cast(pa.float64()), dtype=np.float64)

    hour, minute, second = (number(name, "0") for name in ("hour", "minute", "second"))
    rest = pc.binary_join_element_wise(
        *(pc.struct_field(parts, n).cast(pa.string()) for n in ("before", "after")), "\n"
    )
    codes, distinct = pd.factorize(rest.to_pandas())
    days = _Days(table, codes, list(distinct), date_order)
    half = days.half[codes]
    if (wrong := (hour > np.where(half >= 0, 12, 24)) | (minute > 59) | (second > 60)).any():
        table.refuse("time", wrong, _NOT_A_TIME)
    hour = np.where(half >= 0, hour % 12 + 12 * half, hour)
    times = days.midnight_s[codes] + 3600 * hour + 60 * minute + second + number("fraction", "0.")
    if days.undated and np.diff(np.sort(times), prepend=times.min()).max() > _DAY_S / 2:
        table.refuse("time", times == times.min(), "has no date, and the times may run past midnight. Add the dates.")
    return np.asarray(times, dtype=np.float64)


class _Days:
    """For each distinct text around a clock: when its day began, and whether it says a.m. (0), p.m. (1) or neither."""

    def __init__(self, table: Table, codes: "np.ndarray", texts: list[str], date_order: str | None) -> None:
        self._table, self._codes = table, codes
        days, afters = [], []
        for code, text in enumerate(texts):
            before, _, after = text.partition("\n")
            if not (match := _AFTER.fullmatch(after)):
                table.refuse("time", codes == code, _NOT_A_TIME)
            afters.append(match)
            days.append(f"{re.sub(r'(?<=[0-9])T$', '', before).strip(' _,')} {match['year'] or ''}".strip())
        self.undated = not any(days)
        self.half = np.array(["ap".index(after["half"][0].lower()) if after["half"] else -1 for after in afters])
        order = date_order or self._order(days)
        starts = [0 if self.undated else self._start_s(code, day, order) for code, day in enumerate(days)]
        self.midnight_s = np.array(starts, dtype=np.float64) - self._offsets_s(afters)

    def _refuse(self, code: int, problem: str) -> None:
        self._table.refuse("time", self._codes == code, problem)

    def _order(self, days: list[str]) -> str:
        found = {code: match for code, day in enumerate(days) if (match := _YEAR_LAST.fullmatch(day))}
        if any(int(match[1]) > 12 for match in found.values()):
            return "dmy"
        if any(int(match[3]) > 12 for match in found.values()):
            return "mdy"
        # Dots mean that the day is first. Within a single day the order changes no gap.
        if len(set(days)) > 1 and any(match[2] != "." for match in found.values()):
            self._refuse(min(found), "may have the day or the month first. Say --date-order dmy or --date-order mdy.")
        return "dmy"

    def _start_s(self, code: int, text: str, order: str) -> int:
        day = _day(text, order)
        if day is None:
            self._refuse(code, _NOT_A_TIME)
        return (day - date(1970, 1, 1)).days * _DAY_S if day else 0

    def _offsets_s(self, afters: list[re.Match[str]]) -> Floats:
        """A zone's name is enough if all times share it. Otherwise each needs its offset."""
        offsets, kinds = [], []
        for after in afters:
            zone = (after["zone"] or "").upper()
            kinds.append("known" if after["sign"] or zone in ("Z", "UTC", "GMT") else zone)
            offset_s = 3600 * int(after["hours"] or 0) + 60 * int(after["minutes"] or 0)
            offsets.append(-offset_s if after["sign"] == "-" else offset_s)
        for code, kind in enumerate(kinds):
            if kind != kinds[0]:
                self._refuse(code, "does not give its zone as the first time does. Give each an offset, like +02:00.")
        return np.array(offsets, dtype=np.float64)


def _day(text: str, order: str) -> date | None:
    if match := _YEAR_LAST.fullmatch(text):
        day, month = (match[1], match[3]) if order == "dmy" else (match[3], match[1])
        text, layouts = f"{day} {month} {match[4]}", ["%d %m %Y", "%d %m %y"]
    elif match := _YEAR_FIRST.fullmatch(text):
        text, layouts = " ".join(match.groups()), ["%Y %m %d"]
    else:
        text, layouts = _WEEKDAY.sub("", re.sub(r"[-/., ]+", " ", text)), _NAMED_MONTHS
    for layout in layouts:
        try:
            return datetime.strptime(text, layout).date()
        except ValueError:
            continue
    return None
