"""mtr --raw: `x HOP SEQ` is a request, `p HOP MICROSECONDS SEQ` its reply, and `h HOP ADDRESS` who answers there.

Only the destination's loss is the path's, since routers answer when they please. The log does not name it, but mtr
probes no further once it has found it.
"""

import re
from collections import Counter
from dataclasses import dataclass, field

from lossprint.analysis.inputs.logs.lines import host, lines_of, refusal, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Run
from lossprint.analysis.inputs.source import Reading, Source

NEVER_REACHED = (
    "mtr never heard from the destination, and a router's silence is no loss of the path. "
    "Probe a host that answers, or try mtr's --tcp or --udp."
)
_LINE = re.compile(r"^(?:([xp])\s+(\d{1,3})\s+(\d{1,10})(?:\s+(\d{1,10}))?|h\s+(\d{1,3})\s+([\da-f]*[.:][\da-f.:]+))$")
_MARK = re.compile(r"^h\s+\d{1,3}\s+[\da-f]*[.:][\da-f.:]*[.:][\da-f]+$|^x \d{1,3} 330\d\d$")
_FIRST_NUMBER, _LAST_NUMBER = 33000, 65535


@dataclass
class _Request:
    hop: int
    stamp: float | None
    address: str | None
    rtt_s: float | None = None


@dataclass
class _Trace:
    line: int
    cycles: list[list[_Request]] = field(default_factory=list)
    numbered: dict[int, _Request] = field(default_factory=dict)
    addresses: dict[int, str] = field(default_factory=dict)
    replies: Counter[int] = field(default_factory=Counter)


def read(source: Source) -> list[Reading] | None:
    """One run for each start of mtr, with one request for each cycle."""
    if not shows(source, _MARK):
        return None
    traces, latest = [_Trace(1)], _LAST_NUMBER
    for line in lines_of(source):
        if not (found := _LINE.match(line.text)):
            continue
        trace, (kind, hop, value, number, named_hop, address) = traces[-1], found.groups()
        if kind == "x":
            if int(value) == _FIRST_NUMBER and latest < _LAST_NUMBER - 1:
                traces.append(trace := _Trace(line.number))
            if not trace.cycles or int(hop) <= trace.cycles[-1][-1].hop:
                trace.cycles.append([])
            latest = int(value)
            trace.numbered[latest] = _Request(int(hop), line.stamp, trace.addresses.get(int(hop)))
            trace.cycles[-1].append(trace.numbered[latest])
        elif kind == "p":
            trace.replies[int(hop)] += 1
            if number and (request := trace.numbered.get(int(number))):
                request.rtt_s, request.stamp = int(value) / 1e6, line.stamp
                request.address = trace.addresses.get(int(hop))
        else:
            trace.addresses[int(named_hop)] = host(address)
    return readings(source, [_run(source, trace) for trace in traces])


def _run(source: Source, trace: _Trace) -> Run:
    if not trace.addresses:
        raise refusal(source, trace.line, NEVER_REACHED)
    if not any(request.rtt_s is not None for request in trace.numbered.values()):
        return _from_replies(source, trace)
    # The first cycle may overshoot, and the last may be cut short.
    ends = Counter(cycle[-1].hop for cycle in trace.cycles[1:-1] or trace.cycles[-1:])
    target = next((trace.addresses[hop] for hop, _ in ends.most_common() if hop in trace.addresses), None)
    if target is None and len(trace.cycles) == 1:
        raise refusal(source, trace.line, "one cycle does not show which hop is the destination. Run mtr with -c 100.")
    if target is None:
        raise refusal(source, trace.line, NEVER_REACHED)
    run = Run(trace.line, target, headed=True)
    for cycle in trace.cycles:
        if request := next((each for each in cycle if (each.address or trace.addresses.get(each.hop)) == target), None):
            run.add(request.rtt_s, request.stamp)
    # No line says that the last request is overdue.
    run.totals, run.highest = ((run.highest or 0) + 1, len(run.replies)), max(run.replies, default=None)
    return run


def _from_replies(source: Source, trace: _Trace) -> Run:
    """Old versions print no requests, so the cycles are counted at the router that answered most often."""
    target = trace.addresses[max(trace.addresses)]
    hop = min(hop for hop, address in trace.addresses.items() if address == target)
    cycles = max((count for earlier, count in trace.replies.items() if earlier < hop), default=0)
    remedy = "Use mtr --report, or a version whose --raw has `x` lines."
    if cycles < max(trace.replies[hop], 1):
        raise refusal(source, trace.line, f"the log has replies but no requests, so it cannot show a loss. {remedy}")
    note = (
        f"it has no requests, so their number was taken from the router that answered most, and the last host that "
        f"answered was taken for the destination. The loss may be higher. {remedy}"
    )
    return Run(trace.line, target, intervals=[(cycles, trace.replies[hop])], notes=[note])
