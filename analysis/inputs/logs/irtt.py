"""What `irtt client` prints, and the JSON that it writes with -o. A loss is a round trip that failed, either way."""

import math
import re
from typing import Any

from lossprint.analysis.inputs.logs.lines import documents, host, lines_of, refusal, seconds, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Log, Run
from lossprint.analysis.inputs.source import Reading, Source

_OPENING = re.compile(
    r'\{\s*"(?:version"\s*:\s*\{|config"\s*:\s*\{|system_info"\s*:\s*\{|round_trips"|stats"\s*:\s*\{)'
)
_CONNECTED = re.compile(r"\[(\S+):\d+\] \[Connected\]")
_REPLY = re.compile(r"^seq=(\d{1,10}) rtt=(\d\S*s)\b")
_DURATION = re.compile(r"^duration: (\S+) \(wait (\S+)\)")
_TOTALS = re.compile(r"packets sent/received: (\d{1,12})/(\d{1,12})")
_MARK = re.compile(f"{_CONNECTED.pattern}|{_REPLY.pattern} .*ipdv=|{_TOTALS.pattern}")
_LOST = {"false": False, "true": True, "true_up": True, "true_down": True}


def read(source: Source) -> list[Reading] | None:
    """One run for each test."""
    if '"irtt"' in source.text and '"json_format"' in source.text:
        return readings(source, [_from_json(source, *found) for found in documents(source, _OPENING)])
    return readings(source, _from_text(source)) if shows(source, _MARK) else None


def _from_json(source: Source, line: int, test: Any) -> Run:
    try:
        run = Run(
            line, host(test["config"]["remote_address"].rpartition(":")[0].strip("[]")) or None, True, ending="waited"
        )
        run.interval_s = _seconds(test["config"]["params"]["interval"])
        for trip in test.get("round_trips") or []:
            lost = _LOST[str(trip["lost"]).lower()]
            rtt_s = 0.0 if lost else _seconds(trip["delay"]["rtt"])
            wall = trip.get("timestamps", {}).get("client", {}).get("send", {}).get("wall")
            run.add(None if lost else rtt_s, None if wall is None else _seconds(wall) + rtt_s)
        if run.highest is None:
            run.totals = (int(test["stats"]["packets_sent"]), int(test["stats"]["packets_received"]))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        problem = f"this is not the JSON that irtt writes ({error}). Give the file from `irtt client -o` unchanged."
        raise refusal(source, line, problem) from None
    return run


def _seconds(nanoseconds: Any) -> float:
    if not math.fabs(value := float(nanoseconds)) < 1e19:
        raise ValueError("a time is impossible")
    return max(value, 0) / 1e9


def _from_text(source: Source) -> list[Run]:
    log, target, sending_s = Log(), None, 0.0
    for line in lines_of(source):
        if connected := _CONNECTED.search(line.text):
            target = host(connected[1].strip("[]"))
            log.start(line, target, headed=True)
        elif reply := _REPLY.match(line.text):
            log.run_of(line, target, int(reply[1])).reply(int(reply[1]), seconds(reply[2]), line.stamp)
        elif duration := _DURATION.match(line.text):
            sending_s = seconds(duration[1]) - seconds(duration[2])
        elif totals := _TOTALS.search(line.text):
            run = log.close(line, target, sent := int(totals[1]), int(totals[2]))
            run.interval_s = sending_s / (sent - 1) if sent > 1 and sending_s > 0 else None
            run.ending, sending_s = "waited", 0.0
    return log.runs
