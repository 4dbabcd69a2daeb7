"""fping's text and JSON: a line for each request (-l, -c), a row of round trips (-C), or counts (-q, -Q)."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from lossprint.analysis.inputs.logs.lines import Line, host, lines_of, refusal, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Log, Run
from lossprint.analysis.inputs.source import MAX_ROWS, Reading, Source

_HOST = r"^(?:\^C)?(?P<host>[^\s,;]+(?: \(\S+\))?)\s+:\s+"
_RTT = r"\d{1,9}(?:[.,]\d{1,9})?"
_REQUEST = re.compile(rf"{_HOST}\[(?P<number>\d{{1,10}})\], (?:\d+ bytes, (?P<rtt>{_RTT}) ms|timed out)")
_COUNTS = re.compile(
    rf"{_HOST}xmt/rcv/%\w+ = (?P<sent>\d{{1,12}})/(?P<received>\d{{1,12}})/(?:.*max = (?P<rtt>{_RTT})/)?"
)
_ROW = re.compile(rf"{_HOST}(?P<rtts>(?:(?:{_RTT}|-)(?:\s++|$))++)$")
_REPORT = re.compile(r"\[\d\d:\d\d:\d\d\]\s*$")
_JSON = re.compile(r'\{\s*"(?:resp|timeout|summary|vSum|intSum)":\s*\{\s*"(?:host|time)"')
_VERDICT = re.compile(r"^\S+ is (?:alive|unreachable)(?: \(.*\))?$")
_MARK = re.compile(
    r"^\S+(?: \(\S+\))?\s+:\s+(?:\[\d+\], |xmt/rcv/%|[\d. ]*-(?: |$))"
    rf"|^(?:\S*[.:]\S+|localhost|\S+ \(\S+\))\s+: \d[\d., -]*$|^\S+ +: (?:\d+\.\d+ ){{9}}"
    rf"|{_JSON.pattern}|{_VERDICT.pattern}"
)


class _Counts(NamedTuple):
    line: Line
    sent: int
    received: int
    rtt_s: float
    periodic: bool
    """It is one of -Q's reports. The total has the same layout, but no time above it."""


def read(source: Source) -> list[Reading] | None:
    """One run for each target and each start of fping."""
    if not shows(source, _MARK):
        return None
    log, count, timeouts = Log(), 0, False
    counts: dict[str, list[_Counts]] = defaultdict(list)
    reported: set[str] | None = None
    report_stamp = None
    gave_up: dict[Run, dict[int, float]] = {}
    for line, begins_report in _lines(source):
        if begins_report:
            reported, report_stamp = set(), line.stamp
        if request := _REQUEST.match(line.text):
            run = log.run_of(line, host(request["host"]), number := int(request["number"]))
            if request["rtt"]:
                run.reply(number, _seconds(request["rtt"]), line.stamp)
            else:
                run.failed.add(place := run.sent(number))
                if line.stamp is not None:
                    gave_up.setdefault(run, {})[place] = line.stamp
                timeouts = True
        elif found := _COUNTS.match(line.text):
            target, sent = host(found["host"]), int(found["sent"])
            received = int(found["received"])
            if target in log.open:
                log.close(line, target, sent, min(received, len(log.open[target].replies) if received > sent else sent))
                continue
            periodic = reported is not None and target not in reported
            stamped = line._replace(stamp=report_stamp) if line.stamp is None else line
            counts[target].append(_Counts(stamped, sent, received, _seconds(found["rtt"] or "0"), periodic))
            (set() if reported is None else reported).add(target)
        elif row := _ROW.match(line.whole) if " :" in line.text else None:
            if (count := count + row["rtts"].count(" ")) > MAX_ROWS:
                raise source.too_many_rows()
            _add_row(log, line, target := host(row["host"]), row["rtts"].split())
            while counts[target] and counts[target][-1].periodic:
                counts[target].pop()
        elif _VERDICT.match(line.text):
            problem = "fping tries several times before this verdict, so it counts no loss. Run it with -c or -l."
            raise refusal(source, line.number, problem)
    # From version 5, fping counts a request only once it is answered or has timed out.
    for run in log.runs if timeouts else []:
        run.ending, run.stamps = "waited", run.stamps or gave_up.get(run, {})
    return readings(source, [*log.runs, *(run for target, own in counts.items() for run in _counted(target, own))])


def _lines(source: Source) -> Iterator[tuple[Line, bool]]:
    """Each line, with JSON put as the text that it stands for, and whether a report of -Q begins there."""
    for line in lines_of(source):
        if not _JSON.match(line.text):
            yield line, bool(_REPORT.search(source.lines[line.number - 1][-40:]))
            continue
        try:
            ((kind, fields),) = json.loads(line.whole).items()
            if kind == "vSum":
                text = " ".join("-" if rtt is None else f"{rtt:f}" for rtt in fields["values"])
            elif kind in ("resp", "timeout"):
                text = f"[{fields['seq']:d}], " + (f"0 bytes, {fields['rtt']:f} ms" if kind == "resp" else "timed out")
            else:
                text = f"xmt/rcv/%loss = {fields['xmt']:d}/{fields['rcv']:d}/, max = {fields.get('rttMin', 0):f}/"
            text, stamp = f"{fields['host']} : {text}", int(fields["time"]) % 2**32 if "time" in fields else line.stamp
        except (LookupError, TypeError, ValueError, OverflowError, RecursionError):
            raise refusal(source, line.number, "this line of fping's JSON is cut or damaged. Remove it.") from None
        yield Line(line.number, text[:400], text, stamp), kind == "intSum"


def _add_row(log: Log, line: Line, target: str, rtts: list[str]) -> None:
    """The row tells every request's fate. The lines before it, if there are any, add the times."""
    run = log.close(line, target, len(rtts), len(rtts) - rtts.count("-"))
    run.replies = {place: _seconds(rtt) for place, rtt in enumerate(rtts) if rtt != "-"}
    run.lowest, run.highest, run.ending = 0, len(rtts) - 1, "waited"


def _counted(target: str, counts: list[_Counts]) -> Iterator[Run]:
    if len(counts) > 2 and not any(each.periodic for each in counts):  # The times may have been filtered out.
        ends_in_total = counts[-1].sent >= sum(each.sent for each in counts[:-1])
        if ends_in_total or _is_cumulative(counts):
            counts = [*(each._replace(periodic=True) for each in counts[:-1]), counts[-1]]
    reports: list[_Counts] = []
    for each in counts:
        # A total is never far below the reports that it sums.
        if each.periodic or (not _is_cumulative(reports) and 2 * each.sent <= sum(r.sent for r in reports) > 0):
            reports.append(each)
        else:
            yield _run(target, reports, each)
            reports = []
    if reports:
        yield _run(target, reports, None)


def _run(target: str, reports: list[_Counts], total: _Counts | None) -> Run:
    every = [*reports, *([total] if total else [])]
    run = Run(every[0].line.number, target, rtt_s=min((each.rtt_s for each in every if each.rtt_s), default=None))
    rows = [(each.sent, each.received) for each in reports]
    if _is_cumulative(reports):
        rows[1:] = [(now[0] - then[0], now[1] - then[1]) if now[0] >= then[0] else now for then, now in pairwise(rows)]
    paces = [
        (now.line.stamp - then.line.stamp) / sent
        for (then, now), (sent, _) in zip(pairwise(reports), rows[1:], strict=True)
        if sent and then.line.stamp is not None and now.line.stamp is not None
    ]
    run.interval_s = max(median(paces), 0) if paces else None
    if total:
        rest = (total.sent - sum(row[0] for row in rows), total.received - sum(row[1] for row in rows))
        rows = [*rows, rest] if rest[0] >= 0 else [(total.sent, total.received)]
    if sum(received - sent for sent, received in rows) > 0:
        rows = [(sent, min(sent, received)) for sent, received in rows]
        run.notes.append("it has more replies than requests, so duplicates may hide losses. Run fping without -q.")
    run.intervals = rows
    return run


def _is_cumulative(reports: list[_Counts]) -> bool:
    """With `-Q SECONDS,cumulative`, each report counts from the start."""
    steps = [now.sent - then.sent for then, now in pairwise(reports)]
    return bool(steps) and median(steps) >= (1 if len(steps) > 3 else max(reports[0].sent / 2, 1))


def _seconds(milliseconds: str) -> float:
    return float(milliseconds.replace(",", ".")) / 1000
