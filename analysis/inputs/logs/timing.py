"""When a run's requests were sent, and whether the last ones had time to be answered."""

import math
from dataclasses import replace
from statistics import median

import numpy as np

from lossprint.analysis.inputs.logs.run import Run
from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.arrays import Floats, Mask

_USUAL_INTERVAL_S = 1.0
_SAME_STAMP_S = 0.002
_PAUSE_S = 30.0


def stamped_times(run: Run, span: range) -> Floats | None:
    """Sending times from a run's stamps. A request without one is placed between those around it."""
    if len(run.stamps) < 2:
        return None
    numbers, stamps, rtts = np.array([(n, at, run.replies.get(n, 0)) for n, at in sorted(run.stamps.items())]).T
    if run.interval_s and np.ptp(stamps) < 5 and not (stamps % 1).any():
        return None
    # Lines share a stamp if it has whole seconds, or if a pipe held them back. Only the first of them tells a time.
    telling = np.abs(np.diff(stamps, prepend=-np.inf)) > _SAME_STAMP_S
    numbers, times = numbers[telling], (stamps - np.nan_to_num(rtts))[telling]
    steps, counts = np.diff(times), np.diff(numbers)
    # `ts -i` prints the time since the line before, which falls as often as it rises.
    if not len(steps) or np.mean(steps <= 0) > 0.3:
        return None
    interval_s = np.median(steps / counts)
    steps = np.where(steps < -_PAUSE_S, counts * interval_s, steps)  # The clock was set back.
    times = np.maximum.accumulate(times[0] + np.append(0, np.cumsum(steps)))
    wanted = np.arange(span.start, span.stop, dtype=np.float64)
    beyond = wanted - np.clip(wanted, numbers[0], numbers[-1])
    placed: Floats = np.interp(wanted, numbers, times) + beyond * interval_s
    return placed


def with_times(trace: LossTrace, is_lost: Mask, times: Floats, interval_s: float) -> LossTrace:
    """Each request stands for the time until the next, unless the sender slept or was stopped in between."""
    paused = np.flatnonzero(np.diff(times) > _PAUSE_S + 10 * interval_s)
    silences = np.column_stack([times[paused] + interval_s, times[paused + 1]])
    edges = np.append(times, times[-1] + interval_s)
    axis = Axis(at=times[is_lost], start=float(edges[0]), end=float(edges[-1]), silences=silences)
    return replace(trace, time=axis, sent=np.column_stack([edges, np.arange(len(edges))]))


def in_flight(run: Run, span: range, times: Floats | None, interval_s: float | None) -> int:
    """How many requests at the end were probably still on their way when the program stopped."""
    if run.ending == "waited" or not run.replies or span[-1] in run.failed:
        return 0
    unanswered = span.stop - 1 - max(run.replies)
    rtts = [rtt for rtt in list(run.replies.values())[-10:] if rtt > 0]
    if not unanswered or not rtts:
        return 0
    interval_s = interval_s or _USUAL_INTERVAL_S
    # A request is reported as overdue only when the next is due.
    waited_s = max(run.waited_s, interval_s if run.highest == span[-1] else 0)
    if times is not None and run.stamps and run.ended is not None:
        waited_s = max(waited_s, run.ended - times[-1] - (run.ended % 1 == 0))
    reach = ((max(rtts) if run.ending == "deadline" else median(rtts)) - waited_s) / interval_s
    if reach <= 0:
        return 0
    if run.ending == "deadline" or (run.ending == "stopped" and reach >= 0.5):
        return min(unanswered, math.ceil(reach))
    if run.ending == "stopped":  # Is a stop within one round trip of a request likelier than a loss?
        return int(unanswered == 1 and reach > 1 - (len(run.replies) + 1) / len(span))
    return unanswered if reach >= 0.5 and unanswered <= math.ceil(reach) else 0


def surely_in_flight(run: Run) -> int:
    """The same for a run that gives only totals."""
    if run.ending not in ("deadline", "stopped") or not (run.interval_s and run.mean_rtt_s):
        return 0
    reach = max(run.mean_rtt_s - run.waited_s, 0) / run.interval_s
    return math.ceil(reach) if run.ending == "deadline" else math.floor(reach)
