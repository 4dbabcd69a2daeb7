"""The ping of MikroTik's RouterOS 6 and 7: a table with a row for each request, and running totals."""

import re

from lossprint.analysis.inputs.logs.lines import addresses, host, lines_of, seconds, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Log
from lossprint.analysis.inputs.source import Reading, Source

_TIME = r"(?:\d{1,9}(?:ms|us|s))+"
_ROW = re.compile(
    rf"(?P<number>\d{{1,10}})\s+(?:(?P<host>\S*[.:]\S+)\s*)?(?:\d+\s+(?:\d+\s+)?(?P<time>{_TIME})\s*|\d+\s+\d+\s+)?"
    r"(?P<status>(?:\d+ \()?[a-zA-Z][a-zA-Z .()-]*)?"
)
_TOTALS = re.compile(r"sent=(\d{1,12}) received=(\d{1,12}) packet-loss=")
_COMMAND = re.compile(r"\] ?[^>]*> */?(?:tool[ /])?ping\b")
_INTERVAL = re.compile(rf"interval=(?:({_TIME})|(\d{{1,9}}(?:\.\d{{1,9}})?)(?!\S))")
_MARK = re.compile(rf"SEQ\s+HOST\s+SIZE\s+TTL\s+TIME|{_TOTALS.pattern}|^\d+ +\S*[.:]\S+  +\d+ +\d+ {_TIME}$")


def read(source: Source) -> list[Reading] | None:
    """One run for each ping in a terminal's text."""
    if not shows(source, _MARK):
        return None
    log = Log()
    for line in lines_of(source):
        if _COMMAND.search(line.text):
            run = log.start(line, None)
            run.target = next(iter(addresses(re.sub(r"src-address=\S+", "", line.text.partition(">")[2]))), None)
            if interval := _INTERVAL.search(line.text):
                run.interval_s = seconds(interval[1]) if interval[1] else float(interval[2])
        elif totals := _TOTALS.search(line.text):
            run = log.open.get(None) or log.start(line, None)
            run.totals = (int(totals[1]), min(int(totals[1]), int(totals[2])))
        elif (row := _ROW.fullmatch(line.text)) and (row["time"] or row["status"]):
            number, status, latest = int(row["number"]), row["status"] or "", log.open.get(None)
            answered = bool(row["time"]) and status in ("", "echo reply")
            # A request has several rows if it is redirected, or answered more than once.
            again = latest and not latest.totals and latest.highest == latest.unwrapped(number)
            run = latest if latest and again else log.run_of(line, None, number)
            run.totals, place = None, run.sent(number)
            if not answered:
                run.failed.add(place)
            elif place not in run.replies:
                run.reply(number, seconds(row["time"]), line.stamp)
            if row["host"] and (answered or status == "timeout"):
                run.target = run.target or host(row["host"])
    for run in log.runs:
        run.ending = "waited"
        if run.totals and run.highest is not None and run.totals[0] == run.highest + 2:
            run.totals = (run.totals[0] - 1, run.totals[1])  # The last request was still awaited.
    return readings(source, log.runs)
