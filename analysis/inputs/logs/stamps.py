"""The times that ping -D, ts, date, a shell, syslog or docker put on a log's lines.

A log is in order, so where a date is missing or in another language, the clock still tells when the day changes.
"""

import re
from contextlib import suppress
from datetime import date

_DAY_S = 86400
_SEPARATOR = r"[\]):,;|]*\s*(?:[-|>]\s+)?"
_SERVICE = re.compile(r"[\w.-]+ +\| ")
_FILE = re.compile(r"[\w./-]+\.(?:log|txt|out)(?:\.\d+)?:")
_WITHOUT_COLONS = re.compile(r"^(\[?20\d\d)-?([01]\d)-?([0-3]\d)[-_T ]?([0-2]\d)[-.]?([0-5]\d)[-.]?([0-5]\d)(?!\d)")
_SECONDS = re.compile(
    r"\s*+(?:\[? *+(?P<s>1\d{9}(?:[.,]\d{1,9})?|\d{1,9}[.,]\d{3,9})|\[?(?P<ms>1\d{12}))(?=[\]:,;|\s]|$)" + _SEPARATOR
)
_CLOCK = re.compile(
    r"(?:(?<![\w:.+])|(?<=\d[T_]))(?P<hour>[0-2]?\d):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-6]\d(?:[.,]\d{1,9}(?!\.))?))?"
    r"(?![\d]|:[\w:])(?: ?(?P<half>[AaPp])\.? ?[Mm]\b\.?)?"
    r"(?:Z| ?(?P<sign>[-+])(?P<hours>[01]\d):?(?P<minutes>\d\d)\b)?"
    r"(?: (?:(?!HOST)[A-Z]{3,5}|[-+]\d\d)(?= \d{4}\b|[\]:]| -|$))?"
    r"(?: (?P<year>(?:19|20)\d\d)(?=[\]:]| [-=\d]| [A-Z]|$))?" + _SEPARATOR,
    re.ASCII,
)
_SYSLOG_TAG = re.compile(r"[\w.-]+ (?:[\w./@-]+\[\d+\]|[\w.-]*(?:ping|mtr|irtt)[\w-]*|root): |std(?:out|err) F ")
_MESSAGE = re.compile(r"\d\.\d+\.\d+\.\d|::|\w[=%]|[^\W\d]{2} [^\W\d]{3,}\.|.{46}")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = "|".join(_MONTHS)
_DATE = re.compile(
    r"(?<![\d.])(?:(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)|(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>\d{4}|\d\d)"
    rf"|(?P<day>\d\d?)[ -](?P<month>{_MONTH})[a-z]*[ -](?P<year>\d{{4}})"
    rf"|\b(?P<name>{_MONTH})[a-z]* +(?P<of>\d\d?)(?:,? (?P<in>\d{{4}}))?)[ T,_-]*$",
    re.IGNORECASE,
)
_NO_YEAR = 1970
_SET_BACK_S = 2 * 3600
"""A clock that goes back by more than summer time explains has passed midnight."""


class Clock:
    """Reads the stamps of one log, in order."""

    def __init__(self, date_order: str | None) -> None:
        self._order = date_order
        self._before = ""
        self._dates: list[date | None] = []
        self._day: int | None = None
        self._clock_s = 0.0

    def split(self, line: str) -> tuple[float | None, str]:
        """A line's stamp in seconds, and the rest of it. Of two stamps, the program's own is the more exact."""
        stamp = None
        if service := _SERVICE.match(line) or _FILE.match(line):
            line = line[service.end() :]
        line = _WITHOUT_COLONS.sub(r"\1-\2-\3 \4:\5:\6", line)
        if not _SECONDS.match(line) and (clock := _CLOCK.search(line)):
            before, after = line[: clock.start()], line[clock.end() :]
            if _MESSAGE.search(before):  # The stamp was put after the message.
                day = _DATE.search(before)
                line, before = before[: day.start() if day else None] + after, day[0] if day else ""
            else:
                line = after[tag.end() :] if (tag := _SYSLOG_TAG.match(after)) else after
            stamp = self._time(before, clock)
        while number := _SECONDS.match(line):
            stamp = float(number["s"].replace(",", ".")) if number["s"] else int(number["ms"]) / 1000
            line = line[number.end() :]
        return stamp, line

    def _time(self, before: str, clock: re.Match[str]) -> float:
        hour = int(clock["hour"])
        if clock["half"]:
            hour = hour % 12 + 12 * (clock["half"] in "Pp")
        clock_s = 3600 * hour + 60 * int(clock["minute"]) + float((clock["second"] or "0").replace(",", "."))
        if self._day is None or before != self._before or clock_s < self._clock_s - _SET_BACK_S:
            self._turn_day(self._readings(before, clock["year"]), clock_s)
        self._before = before
        self._clock_s = clock_s
        zone_s = int(clock["sign"] + "60") * (60 * int(clock["hours"]) + int(clock["minutes"])) if clock["sign"] else 0
        return (self._day or 0) * _DAY_S + clock_s - zone_s

    def _turn_day(self, dates: list[date | None], clock_s: float) -> None:
        steps = [(new - old).days for old, new in zip(self._dates, dates, strict=False) if old and new]
        if self._day is None:
            self._day = next(((each - date(1970, 1, 1)).days for each in dates if each), 0)
        elif steps:
            step = min(steps, key=abs)  # Of day-first and month-first, the one that makes the shorter step is right.
            self._day += step % 365 if step < -1 and dates[0] and dates[0].year == _NO_YEAR else step
        else:
            self._day += clock_s < self._clock_s - _SET_BACK_S
        self._dates = dates

    def _readings(self, text: str, year: str | None) -> list[date | None]:
        """The dates that a text may mean."""
        if not (found := _DATE.search(text)):
            return []
        if found["y"]:
            return [_date(int(found["y"]), int(found["m"]), int(found["d"]))]
        if found["a"]:
            a, b, c = int(found["a"]), int(found["b"]), 2000 + int(found["c"]) % 100
            orders = {"dmy": _date(c, b, a), "mdy": _date(c, a, b)}
            return [each for order, each in orders.items() if self._order in (None, order)]
        month = _MONTHS.index((found["month"] or found["name"]).lower()) + 1
        return [_date(int(found["year"] or found["in"] or year or _NO_YEAR), month, int(found["day"] or found["of"]))]


def _date(year: int, month: int, day: int) -> date | None:
    with suppress(ValueError):
        return date(year, month, day)
    return None
