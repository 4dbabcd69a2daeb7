"""How many streams to use on a measured path, what to expect of them, and what they cost others."""

import json
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lossprint.base.estimate import Estimate
from lossprint.models.throughput.against_runs import EACH_STREAM, FULL, MIN_EVENTS, PAUSED, Diagnosed, holder
from lossprint.models.throughput.fairness import fair_share_taken
from lossprint.models.throughput.sockets import streams_for_utilisation, utilisation
from lossprint.schema.summary.throughput import Achieved, Basis, Recommendation, Taken

MAX_STREAMS = 32
COMPETING_FLOWS = (1, 3, 5)

ERRORS_FILE = Path(__file__).with_name("advice_errors.json")
"""For each kind of forecast, what the advised streams got over what was forecast: its median and 90% interval.

`python -m benchmarks.support.virtual_paths.advice FOLDER` rebuilds it.
"""

_PAUSES = 0.05  # Of the time.
_OFTEN = 0.2  # Of the time.
_NEARLY = 0.93  # Of the best throughput: close enough that more streams are not worth their cost.


class Choice(NamedTuple):
    """A stream count and the reason. If that count was not measured, also a forecast of its goodput and its kind."""

    streams: int
    basis: Basis
    forecast_bps: float = 0.0
    kind: str = ""


def _goodput(run: Achieved) -> float:
    return run.goodput_bps.value or 0.0


def _enough(sweep: Sequence[Achieved]) -> Achieved:
    return next(run for run in sweep if _goodput(run) >= _NEARLY * max(map(_goodput, sweep)))


def _adding_up(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    """The measured count that does best, or more while each stream is still held back by itself."""
    best, enough, most = max(sweep, key=_goodput), _enough(sweep), path.available_bps.value
    held = holder(best, path.cause.verdict)
    if most and _goodput(enough) >= FULL * _NEARLY * most:
        untried = enough is sweep[0] and enough.streams > 1
        return Choice(enough.streams, "fewest measured fill link" if untried else "fills link")
    if enough is not sweep[-1]:
        return Choice(enough.streams, "no gain")
    if held not in EACH_STREAM and (held != "unknown" or len(sweep) == 1):
        return Choice(enough.streams, "capacity" if held == "capacity" else "no sign")
    if not most and path.limit.shares.get("capacity", 0) >= _OFTEN:
        return Choice(enough.streams, "capacity")
    each_bps, kind = _goodput(best) / best.streams, "window" if held in ("receiver_window", "send_buffer") else "loss"
    if most:
        streams = min(math.ceil(FULL * most / each_bps), max(MAX_STREAMS, best.streams))
        return Choice(streams, "add until full", min(streams * each_bps, most), f"more against {kind}")
    # As many as the path is known to have room for, and at least twice as many.
    streams = max(min(int((path.available_bps.low or 0) / each_bps), MAX_STREAMS), 2 * best.streams)
    return Choice(streams, "should add", streams * each_bps, "more without a known capacity")


def _filling(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    """Where the transfer's own traffic fills the queue."""
    best, enough, most = max(sweep, key=_goodput), _enough(sweep), path.bottleneck.goodput_bps or 0.0
    needed = streams_for_utilisation(target=FULL)
    by_formula = utilisation(streams=needed) * most
    if enough.streams > 1 and enough is sweep[0] and (path.bottleneck.buffer_in_rtts or 0) >= 0.5:
        # With half a bandwidth-delay product of buffer, Reno's sawtooth leaves the link idle 4% of the time.
        return Choice(1, "large buffer", _goodput(best), "on a full link")
    if enough.streams > needed and enough is sweep[0]:
        return Choice(
            needed, "act as one" if path.synchronized else "n-socket enough", _goodput(best), "on a full link"
        )
    if _goodput(best) >= FULL * most or path.synchronized or sweep[-1].streams >= needed:
        return Choice(enough.streams, "capacity")
    return Choice(needed, "n-socket needed", max(by_formula, _goodput(best)), "on a full link")


def choose(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    """By what held the fewest streams back."""
    fewest, cause = sweep[0], path.cause
    held, alone = holder(fewest, cause.verdict), len(sweep) == 1
    # Fewer streams would fall back on the random loss, however little it is, or leave the path idle in their pauses.
    all_needed = cause.counts.get("systemic", 0) >= MIN_EVENTS or fewest.idle_share > _PAUSES
    if held == "policer":
        rate_bps = min(_goodput(fewest), path.available_bps.value or math.inf)
        return Choice(fewest.streams if all_needed else 1, "policer", rate_bps, "one through a policer")
    if alone and held in ("sender_application", "receiver_application"):
        return Choice(fewest.streams, "sender" if held == "sender_application" else "reader")
    stalls = held == "stalled" or path.limit.shares.get("stalled", 0) >= _OFTEN
    if alone and (held == "round_trips" or stalls or fewest.idle_share > PAUSED):
        return Choice(fewest.streams, "waits")
    if held == "capacity" and cause.verdict == "congestion":
        if not cause.self_inflicted:
            # Among many flows one stream gets its share of what these got, and beside unyielding traffic all of it.
            return Choice(1, "cross traffic", _goodput(fewest) / math.sqrt(fewest.streams), "one among others")
        if not all_needed and not path.bottleneck.capacity_is_lower_bound:
            return _filling(sweep, path)
    return _adding_up(sweep, path)


@cache
def _errors() -> dict[str, dict[str, float]]:
    return dict(json.loads(ERRORS_FILE.read_text()))


def _expected(choice: Choice, known_bps: float) -> Estimate:
    """Where the capacity is unknown, only the interval reaches beyond what the path is known to carry."""
    error = _errors()[choice.kind]
    low, value, high = (error[name] * choice.forecast_bps for name in ("low", "median", "high"))
    if choice.basis == "should add" and value > known_bps:
        return Estimate(known_bps, min(low, known_bps), high, "the path is not known to carry more")
    return Estimate(value, low, high)


def _within(rate_bps: Estimate, most: Estimate) -> Estimate:
    """A rate that stays below the link or the policer, at each end of their interval too."""
    rates, ceilings = (rate_bps.value, rate_bps.low, rate_bps.high), (most.value, most.low, most.high)
    if most.value is None:
        return rate_bps
    value, low, high = (rate and min(rate, top or most.value) for rate, top in zip(rates, ceilings, strict=True))
    return Estimate(value, low, high, rate_bps.reason)


def recommend(sweep: Sequence[Achieved], path: Diagnosed) -> Recommendation:
    """Advise from one sweep over stream counts, the fewest first."""
    if not sweep or sweep[0].rate_cap_bps:
        unknown = Estimate.unknown("no run without a rate cap delivered data")
        return Recommendation(streams=None, streams_reason=unknown.reason, expected_bps=unknown, utilisation=None)
    choice = choose(sweep, path)
    seen = next((run.goodput_bps for run in sweep if run.streams == choice.streams), None)
    known_bps = max(path.available_bps.low or 0, *map(_goodput, sweep))
    expected, most = _within(seen or _expected(choice, known_bps), path.available_bps), path.available_bps.value
    counts = range(1, max(12, choice.streams) + 1)
    return Recommendation(
        streams=choice.streams,
        expected_bps=expected,
        measured=seen is not None,
        utilisation=path.bottleneck.utilisation(expected.value),
        taken_when_full=[
            Taken(competing_flows=n, shares=[fair_share_taken(streams=count, competing_flows=n) for count in counts])
            for n in COMPETING_FLOWS
        ],
        basis=choice.basis,
        fills_link=bool(most and (expected.value or 0) > FULL * _NEARLY * most),
    )
