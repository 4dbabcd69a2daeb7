"""From the runs in a log to traces, or to counts where the log does not show which requests were lost."""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from statistics import median

import numpy as np

from lossprint.analysis.inputs.logs.lines import refusal
from lossprint.analysis.inputs.logs.run import Run
from lossprint.analysis.inputs.logs.timing import in_flight, stamped_times, surely_in_flight, with_times
from lossprint.analysis.inputs.source import MAX_ROWS, Reading, Source
from lossprint.analysis.inputs.trace import LossCounts, LossTrace
from lossprint.base.errors import LossprintError

_MAX_RUNS = 100_000
_SHORTEST_TAIL = 20
_KEEP_ALL = "Keep all that the program prints."
_IN_FLIGHT = "the last requests were left out, since the program seems to have stopped before their replies were due."


def readings(source: Source, runs: list[Run]) -> list[Reading]:
    """The runs to one target all get the same form, since only then are they pooled."""
    by_target: dict[str | None, list[Run]] = defaultdict(list)
    named = {run.target for run in runs} - {None}
    for run in runs:
        if len(named) == 1:  # A run that got no reply may not name its target.
            run.target = next(iter(named))
        if run.highest is not None or any(sent for sent, _ in [*run.intervals, run.totals or (0, 0)]):
            _check(source, run)
            by_target[run.target].append(run)
    if not by_target:
        raise LossprintError(f"{source.name} shows no request being sent. {_KEEP_ALL}")
    if sum(len(_span(run)) for run in runs if not run.intervals) > MAX_ROWS:
        raise source.too_many_rows()
    found: list[Reading] = []
    for target, alike in by_target.items():
        _complete_loop(source, alike)
        first, *rest = [_counts(source, alike)] if any(r.intervals for r in alike) else _traces(source, _joined(alike))
        routes = tuple(route for run in alike for route in run.routes)
        found += [Reading(first, destination=target, routes=routes), *(Reading(r, destination=target) for r in rest)]
    noted: dict[str, list[int]] = defaultdict(list)
    for run in runs:
        for note in dict.fromkeys(run.notes):
            noted[note].append(run.line)
    for note, places in noted.items():
        more = f" and {len(places) - 1} more" if len(places) > 1 else ""
        source.warn(f"{source.name}, the run from line {places[0]}{more}: {note}")
    return found


def _check(source: Source, run: Run) -> None:
    """Hold a run's lines against its totals. If lines are missing, the totals take their place."""
    if run.totals and not 0 <= run.totals[1] <= run.totals[0]:
        raise refusal(source, run.line, "the totals of the run that begins here are impossible. Copy the file again.")
    shown, seen = len(run.replies), 0 if run.highest is None else run.highest - run.lowest + 1
    sent, received = run.totals or (math.inf, shown)
    if run.marked and run.totals and (shown != received or seen not in (sent, sent - 1)):
        run.intervals = [run.totals]
        run.notes += [f"its lines do not add up to its totals, so only the totals were used. {_KEEP_ALL}"] * bool(seen)
        return
    if run.marked and seen:
        run.totals = None  # They may count one more request, which was still awaited.
    if run.out_of_turn > 5 + shown / 10 or shown > received or (seen > sent and shown == received):
        raise refusal(
            source,
            run.line,
            "the lines from here on do not fit one run. Two programs may have probed one target at the same time. "
            "Give each a file of its own.",
        )
    if run.intervals:
        return
    if not run.totals:
        if not shown and run.ending != "waited" and not run.headed:
            run.notes.append("it shows only failures, so its replies may have been filtered out. " + _KEEP_ALL)
    elif shown < received and not run.headed and shown >= _SHORTEST_TAIL and run.lowest >= received - shown:
        run.notes.append(f"its start is missing. Only its lines were counted, and not its totals of {sent} requests.")
        run.totals = None
    elif shown < received:
        run.intervals = [run.totals]
        if seen:
            run.notes.append(f"some replies are counted but not shown, so only the totals were used. {_KEEP_ALL}")


def _span(run: Run) -> range:
    """The numbers of the requests that were sent."""
    if run.highest is None:
        return range(run.totals[0] if run.totals else 0)
    if not run.totals:
        return range(min(run.base, run.lowest) if run.headed else run.lowest, run.highest + 1)
    # The numbers that appear outweigh what the program is thought to start from.
    first = min(max(run.base, run.highest + 1 - run.totals[0]), run.lowest)
    return range(first, first + run.totals[0])


def _complete_loop(source: Source, runs: list[Run]) -> None:
    """Short runs that were filtered down to their replies hide the losses at both of their ends."""
    bare = [run for run in runs if not (run.headed or run.totals or run.intervals or run.ending == "waited")]
    if len(bare) < 2:
        return
    ((usual, count),) = Counter(map(_span, bare)).most_common(1)
    if len(usual) == 1 and count > len(bare) / 2:
        problem = f"each run from here on is one line, so a run that got no answer left no trace. {_KEEP_ALL}"
        raise refusal(source, bare[0].line, problem)
    for run in bare:
        run.notes.append(f"there is no header and no total, so losses at the ends of runs may be missed. {_KEEP_ALL}")
        if count > len(bare) / 2 and run not in (bare[0], bare[-1]) and run.lowest in usual and run.highest in usual:
            run.lowest, run.highest, run.ending = usual[0], usual[-1], "waited"


def _joined(runs: list[Run]) -> list[Run]:
    """A loop that sends one request at a time is one run."""
    if len(runs) < 2 or any(len(_span(run)) > 1 for run in runs):
        return runs
    whole = Run(runs[0].line, ending="waited", notes=runs[0].notes)
    for run in runs:
        whole.add(next(iter(run.replies.values()), None), next(iter(run.stamps.values()), run.started))
    return [whole]


def _counts(source: Source, runs: list[Run]) -> LossCounts:
    rows: list[tuple[int, int]] = []
    watched_s, usual_s = 0.0, _usual([run.interval_s for run in runs])
    for run in runs:
        own = run.intervals or [(len(_span(run)), len(run.replies))]
        if early := min(surely_in_flight(run), own[-1][0] - own[-1][1]):
            own = [*own[:-1], (own[-1][0] - early, own[-1][1])]
            run.notes.append(_IN_FLIGHT)
        rows += own
        watched_s += sum(sent for sent, _ in own) * (source.hints.interval_s or run.interval_s or usual_s or 0)
    sent, received = np.array(rows, dtype=np.float64).T
    if not 0 <= received.sum() <= sent.sum() < 1e15 or not sent.sum():
        raise refusal(source, runs[0].line, "the counts from here on are impossible. Copy the file again.")
    rtt_s = min((rtt for run in runs for rtt in (run.rtt_s, *run.replies.values()) if rtt and rtt > 0), default=None)
    return LossCounts(name=source.stem, sent=sent, lost=sent - received, watched_s=watched_s or None, rtt_s=rtt_s)


def _traces(source: Source, runs: list[Run]) -> list[LossTrace]:
    if len(runs) > _MAX_RUNS:
        raise LossprintError(f"{source.name} has over {_MAX_RUNS:,} runs, which is the limit. Give a part of it.")
    spans = [_span(run) for run in runs]
    stamped = [stamped_times(run, span) for run, span in zip(runs, spans, strict=True)]
    intervals = [
        (source.hints.interval_s or run.interval_s) if times is None else float(np.median(np.diff(times)))
        for run, times in zip(runs, stamped, strict=True)
    ]
    usual_s = _usual(intervals)
    # If most runs of a loop end with a reply, the program waits for it.
    waits = sum(span[-1] in run.replies for run, span in zip(runs, spans, strict=True)) > max(len(runs) / 2, 2)
    traces = []
    for number, (run, span, times, own_s) in enumerate(zip(runs, spans, stamped, intervals, strict=True), start=1):
        interval_s = own_s or usual_s
        if not (waits and run.ending is None) and (early := in_flight(run, span, times, interval_s)):
            span = span[:-early]
            run.notes.append(_IN_FLIGHT)
        is_lost, rtts_s = np.ones(len(span), dtype=bool), np.full(len(span), np.nan)
        answered = np.fromiter(run.replies, dtype=np.int64) - span.start
        is_lost[answered], rtts_s[answered] = False, list(run.replies.values())
        name = source.stem if len(runs) == 1 else f"{source.stem} {number}"
        trace = LossTrace.of_probes(name, is_lost, None, rtts_s=rtts_s)
        if interval_s:
            if times is None:
                times = next(iter(run.stamps.values()), run.started or 0.0) + interval_s * np.arange(len(span))
            trace = with_times(trace, is_lost, times[: len(span)], interval_s)
        traces.append(replace(trace, rtt_s=trace.rtt_s or run.rtt_s or None))
    return traces


def _usual(intervals_s: list[float | None]) -> float | None:
    return median(known) if (known := [each for each in intervals_s if each]) else None
