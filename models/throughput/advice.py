"""How many streams to use on a measured path, what to expect of them, and what they cost others."""

import math
from collections.abc import Sequence

from lossprint.base.estimate import Estimate
from lossprint.models.throughput.against_runs import FULL, Diagnosed
from lossprint.models.throughput.fairness import fair_share_taken
from lossprint.models.throughput.sockets import streams_for_utilisation, utilisation
from lossprint.schema.summary.throughput import Achieved, Basis, Recommendation, Taken

MAX_STREAMS = 32
COMPETING_FLOWS = (1, 3, 5)

_NEARLY = 0.93  # Of the best throughput: close enough that more streams are not worth their cost.
_MODEL_ERROR = 0.2  # The tolerance of the loss formulas, which an extrapolation cannot beat.


Choice = tuple[int, Estimate | None, Basis]
"""A stream count, its throughput unless that was measured, and the reason."""


def _goodput(run: Achieved) -> float:
    return run.goodput_bps.value or 0.0


def _extrapolated(run: Achieved, streams: int, ceiling: float | None) -> Estimate:
    """Streams that only loss or a window holds back add up, until they meet the link."""
    value, most = _goodput(run) * streams / run.streams, ceiling or math.inf
    low = (run.goodput_bps.low or _goodput(run)) * streams / run.streams * (1 - _MODEL_ERROR)
    high = (run.goodput_bps.high or _goodput(run)) * streams / run.streams * (1 + _MODEL_ERROR / 2)
    return Estimate(min(value, most * 0.97), min(low, most * (1 - _MODEL_ERROR)), min(high, most))


def _adding_up(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    """Where each stream is held back by itself."""
    best = max(sweep, key=_goodput)
    enough = next(run for run in sweep if _goodput(run) >= _NEARLY * _goodput(best))
    most = None if path.bottleneck.capacity_is_lower_bound else path.bottleneck.goodput_bps
    if most and _goodput(enough) >= FULL * _NEARLY * most:
        untried = enough is sweep[0] and enough.streams > 1
        return enough.streams, None, "fewest measured fill link" if untried else "fills link"
    if enough is not sweep[-1]:
        return enough.streams, None, "no gain"
    if most:
        streams = min(math.ceil(FULL * most / _goodput(best) * best.streams), max(MAX_STREAMS, best.streams))
        return streams, _extrapolated(best, streams, most), "add until full"
    return 2 * best.streams, _extrapolated(best, 2 * best.streams, None), "should add"


def _filling(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    """Where the transfer's own traffic fills the queue."""
    best, most = max(sweep, key=_goodput), path.bottleneck.goodput_bps or 0.0
    enough = next(run for run in sweep if _goodput(run) >= _NEARLY * _goodput(best))
    needed = streams_for_utilisation(target=FULL)
    if enough.streams > 1 and enough is sweep[0] and (path.bottleneck.buffer_in_rtts or 0) >= 0.5:
        # With half a bandwidth-delay product of buffer, Reno's sawtooth leaves the link idle 4% of the time.
        return 1, Estimate(0.96 * most, FULL * most, most), "large buffer"
    if enough.streams > needed and enough is sweep[0]:
        expected = Estimate(utilisation(streams=needed) * most, utilisation(streams=1) * most, most)
        if path.synchronized:
            like_one = Estimate(min(_goodput(best), expected.value or 0), expected.low, expected.high)
            return needed, like_one, "act as one"
        return needed, expected, "n-socket enough"
    if _goodput(best) >= FULL * most or path.synchronized or sweep[-1].streams >= needed:
        return enough.streams, None, "capacity"
    return (
        needed,
        Estimate(max(utilisation(streams=needed) * most, _goodput(best)), _goodput(best), most),
        "n-socket needed",
    )


def _choose(sweep: Sequence[Achieved], path: Diagnosed) -> Choice:
    fewest, cause = sweep[0], path.cause.verdict
    if cause == "policer":
        return 1, fewest.goodput_bps, "policer"
    if cause == "congestion" and not path.cause.self_inflicted:
        return 1, fewest.goodput_bps.scaled(1 / fewest.streams), "cross traffic"
    if fewest.limit == "sender" and fewest is sweep[-1]:
        return fewest.streams, None, "sender"
    if fewest.limit == "receiver window" or cause in ("systemic", "mixed"):
        return _adding_up(sweep, path)
    if cause == "congestion" and not path.bottleneck.capacity_is_lower_bound:
        return _filling(sweep, path)
    if len(sweep) > 1 or (fewest.utilisation or 0) > FULL:
        return _adding_up(sweep, path)
    return fewest.streams, None, "no sign"


def recommend(sweep: Sequence[Achieved], path: Diagnosed) -> Recommendation:
    """Advise from one sweep over stream counts, the fewest first."""
    if not sweep or sweep[0].rate_cap_bps:
        unknown = Estimate.unknown("no run without a rate cap delivered data")
        return Recommendation(streams=None, streams_reason=unknown.reason, expected_bps=unknown, utilisation=None)
    streams, expected, basis = _choose(sweep, path)
    seen = next((run.goodput_bps for run in sweep if run.streams == streams), None)
    expected = seen or expected or sweep[0].goodput_bps
    used, counts = path.bottleneck.utilisation(expected.value), range(1, max(12, streams) + 1)
    return Recommendation(
        streams=streams,
        expected_bps=expected,
        measured=seen is not None,
        utilisation=used,
        taken_when_full=[
            Taken(competing_flows=n, shares=[fair_share_taken(streams=count, competing_flows=n) for count in counts])
            for n in COMPETING_FLOWS
        ],
        basis=basis,
        fills_link=(used or 0) > FULL * _NEARLY,
    )
