"""The ping of Cisco IOS, IOS XR and ASA: a mark for each request, of which only `!` is a reply."""

import math
import re

from lossprint.analysis.inputs.logs.lines import host, lines_of, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Log, Run
from lossprint.analysis.inputs.source import MAX_ROWS, Reading, Source

_HEADER = re.compile(r"Sending (\d{1,12}), \S+-byte ICMP Echoe?s to ([^\s,]+)")
_TOTALS = re.compile(r"Success rate is \d+ percent \((\d{1,12})/(\d{1,12})\)(?:.* = (\d{1,9})/)?")
# The console may put a message right behind the marks.
_MARKS = re.compile(r"[!.?&@A-Z]++(?=$|[*%])|[!.]{2,}+")
_MARK = re.compile(f"{_HEADER.pattern}|{_TOTALS.pattern}|^(?=.*!!)(?=.*\\.)[!.U]{{20,}}$")


def read(source: Source) -> list[Reading] | None:
    """One run for each ping in a terminal's text."""
    if not shows(source, _MARK):
        return None
    log, target, asked, count = Log(), None, 0, 0
    for line in lines_of(source):
        if header := _HEADER.search(line.text):
            target, asked = host(header[2]), int(header[1])
            log.start(line, target, headed=True)
        elif totals := _TOTALS.search(line.text):
            run = log.close(line, target, int(totals[2]), int(totals[1]))
            run.rtt_s = int(totals[3] or 0) / 1000
            if int(totals[2]) < asked:
                _drop_aborted(run)
            asked = 0
        # A configuration has lines of one `!`.
        elif (marks := _MARKS.match(line.whole)) and (target in log.open or "!!" in marks[0][3:]):
            if (count := count + len(marks[0])) > MAX_ROWS:
                raise source.too_many_rows()
            run = log.open.get(target) or log.start(line, target)
            for mark in marks[0]:
                run.add(math.nan if mark == "!" else None)
    for run in log.runs:
        run.ending, run.marked = "waited", True
    return readings(source, log.runs)


def _drop_aborted(run: Run) -> None:
    """The escape sequence ends the wait for a reply, and that request is marked and counted as lost."""
    if run.totals and run.highest and run.highest not in run.replies and run.highest - 1 in run.replies:
        run.totals, run.highest = (run.totals[0] - 1, run.totals[1]), run.highest - 1
        run.notes.append("its last request was left out, since the ping was aborted while it waited for the reply.")
