"""mtr --raw, which shows each request and reply.

Only the destination's loss is the path's, since routers answer when they please. The log does not name it, but mtr
probes no further once it has found it.
"""

import re
from collections import Counter

from lossprint.analysis.inputs.logs.lines import lines_of, refusal, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Run
from lossprint.analysis.inputs.source import Reading, Source
from lossprint.collectors.probes.mtr import Trace, read_traces, routes_in

NEVER_REACHED = (
    "mtr never heard from the destination, and a router's silence is no loss of the path. "
    "Probe a host that answers, or try mtr's --tcp or --udp."
)
_MARK = re.compile(r"^h\s+\d{1,3}\s+[\da-f]*[.:][\da-f.:]*[.:][\da-f]+$|^x \d{1,3} 330\d\d$")


def read(source: Source) -> list[Reading] | None:
    """One run for each start of mtr, with one request for each cycle."""
    if not shows(source, _MARK):
        return None
    traces = read_traces((line.number, line.text, line.stamp) for line in lines_of(source))
    return readings(source, [_run(source, trace) for trace in traces])


def _run(source: Source, trace: Trace) -> Run:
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
    run = Run(trace.line, target, headed=True, routes=routes_in(trace.cycles[:-1], target))
    for cycle in trace.cycles:
        if request := next((each for each in cycle if (each.address or trace.addresses.get(each.hop)) == target), None):
            run.add(request.rtt_s, request.stamp)
    # No line says that the last request is overdue.
    run.totals, run.highest = ((run.highest or 0) + 1, len(run.replies)), max(run.replies, default=None)
    return run


def _from_replies(source: Source, trace: Trace) -> Run:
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
