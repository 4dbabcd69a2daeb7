"""How many streams to use on a measured path, what to expect of them, and what they cost others."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from lossprint.analysis.transfer.steady import Steady
from lossprint.base.estimate import Estimate
from lossprint.models.throughput.against_runs import FULL, Path
from lossprint.models.throughput.fairness import fair_share_taken
from lossprint.models.throughput.sockets import streams_for_utilisation, utilisation

MAX_STREAMS = 32
COMPETING_FLOWS = (1, 3, 5)

_NEARLY = 0.93  # Of the best throughput: close enough that more streams are not worth their cost.
_MODEL_ERROR = 0.2  # The tolerance of the loss formulas, which an extrapolation cannot beat.


@dataclass(frozen=True, kw_only=True)
class Advice:
    """A stream count. `measured` says whether its throughput was seen or is extrapolated."""

    streams: Estimate
    expected_bps: Estimate
    measured: bool = False
    why: str
    cost: str = ""
    utilisation: float | None = None
    taken_when_full: list[dict[str, object]] = field(default_factory=list)
    """The share of their throughput that 1, 3 and 5 competing flows would lose on a full link, by stream count."""


def _goodput(run: Steady) -> float:
    return run.goodput_bps.value or 0.0


def _extrapolated(run: Steady, streams: int, ceiling: float | None) -> Estimate:
    """Streams that only loss or a window holds back add up, until they meet the link."""
    value, most = _goodput(run) * streams / run.streams, ceiling or math.inf
    low = (run.goodput_bps.low or _goodput(run)) * streams / run.streams * (1 - _MODEL_ERROR)
    high = (run.goodput_bps.high or _goodput(run)) * streams / run.streams * (1 + _MODEL_ERROR / 2)
    return Estimate(min(value, most * 0.97), min(low, most * (1 - _MODEL_ERROR)), min(high, most))


def _adding_up(sweep: Sequence[Steady], path: Path, holder: str) -> tuple[int, Estimate | None, str]:
    """Where each stream is held back by itself."""
    best = max(sweep, key=_goodput)
    enough = next(run for run in sweep if _goodput(run) >= _NEARLY * _goodput(best))
    most = None if path.bottleneck.capacity_is_lower_bound else path.bottleneck.goodput_bps
    if most and _goodput(enough) >= FULL * _NEARLY * most:
        fewest = (
            "" if enough is not sweep[0] or enough.streams == 1 else "; fewer were not measured, and may do as well"
        )
        return enough.streams, None, f"that nearly fills the link{fewest}"
    if enough is not sweep[-1]:
        return enough.streams, None, "more streams were measured, and gained nothing"
    if most:
        streams = min(math.ceil(FULL * most / _goodput(best) * best.streams), max(MAX_STREAMS, best.streams))
        return (
            streams,
            _extrapolated(best, streams, most),
            f"{holder} holds each stream back, so streams add up until the link is full",
        )
    why = f"{holder} holds each stream back and the link never stayed full, so more should add; measure them to be sure"
    return 2 * best.streams, _extrapolated(best, 2 * best.streams, None), why


def _filling(sweep: Sequence[Steady], path: Path) -> tuple[int, Estimate | None, str]:
    """Where the transfer's own traffic fills the queue."""
    best, most = max(sweep, key=_goodput), path.bottleneck.goodput_bps or 0.0
    enough = next(run for run in sweep if _goodput(run) >= _NEARLY * _goodput(best))
    needed = streams_for_utilisation(target=FULL)
    if enough.streams > 1 and enough is sweep[0] and (path.bottleneck.buffer_in_rtts or 0) >= 0.5:
        # With half a bandwidth-delay product of buffer, Reno's sawtooth leaves the link idle 4% of the time.
        return 1, Estimate(0.96 * most, FULL * most, most), "the buffer is large enough for one stream to fill the link"
    if enough.streams > needed and enough is sweep[0]:
        expected = Estimate(utilisation(streams=needed) * most, utilisation(streams=1) * most, most)
        if path.synchronized:
            like_one = Estimate(min(_goodput(best), expected.value or 0), expected.low, expected.high)
            return needed, like_one, "the flows lose together and so act as one, and a few do nearly as well as many"
        return needed, expected, "by the N-socket formula that already fills 90% of the link"
    if _goodput(best) >= FULL * most or path.synchronized or sweep[-1].streams >= needed:
        together = ", and as the flows lose together more of them gain little" if path.synchronized else ""
        return enough.streams, None, f"the link's capacity is the limit{together}"
    expected = Estimate(max(utilisation(streams=needed) * most, _goodput(best)), _goodput(best), most)
    return (
        needed,
        expected,
        "by the N-socket formula that fills 90% of the link, unless the flows turn out to lose together",
    )


def _choose(sweep: Sequence[Steady], path: Path) -> tuple[int, Estimate | None, str]:
    """The count, its throughput unless that was measured, and the reason."""
    fewest = sweep[0]
    if path.cause == "policer":
        return 1, fewest.goodput_bps, "the policer limits all streams together; pace one just below its rate"
    if path.cause == "congestion" and not path.self_inflicted:
        return (
            1,
            fewest.goodput_bps.scaled(1 / fewest.streams),
            "other traffic fills the link, so more streams only take from others",
        )
    if fewest.limit == "sender" and fewest is sweep[-1]:
        return fewest.streams, None, "the sender is the limit, not the path"
    if fewest.limit == "receiver window":
        return _adding_up(sweep, path, "the receiver's window")
    if path.cause == "congestion" and not path.bottleneck.capacity_is_lower_bound:
        return _filling(sweep, path)
    if path.cause in ("systemic", "mixed"):
        return _adding_up(sweep, path, "loss")
    if len(sweep) > 1 or (path.bottleneck.utilisation(_goodput(fewest)) or 0) > FULL:
        return _adding_up(sweep, path, "something other than the link")
    return fewest.streams, None, "nothing in the data shows that more would help; measure several counts to be sure"


def _cost(streams: int, used: float | None, path: Path) -> str:
    if streams == 1:
        return "One stream takes no more than its fair share."
    one, _, five = (f"{fair_share_taken(streams=streams, competing_flows=n):.0%}" for n in COMPETING_FLOWS)
    taken = f"would take {one} of one competing flow's throughput, or {five} of five flows'"
    if used is not None and used > FULL * _NEARLY:
        return f"The link is then full, so compared with one stream they {taken}."
    return f"While the link has room they take nothing from others; once it is full they {taken}."


def recommend(pooled: Sequence[Steady], path: Path) -> Advice:
    """Advise from the pooled runs of each setting, by the uncapped runs of the most measured congestion control."""
    usable = [run for run in pooled if _goodput(run) and not run.rate_cap_bps]
    if not usable:
        unknown = Estimate.unknown("no run without a rate cap delivered data")
        return Advice(streams=unknown, expected_bps=unknown, why=unknown.reason or "")
    controls = [run.congestion_control for run in usable]
    sweep = [run for run in usable if run.congestion_control == max(controls, key=controls.count)]
    streams, expected, why = _choose(sweep, path)
    seen = next((run.goodput_bps for run in sweep if run.streams == streams), None)
    expected = seen or expected or sweep[0].goodput_bps
    used = path.bottleneck.utilisation(expected.value)
    counts = np.arange(1, max(12, streams) + 1)
    return Advice(
        streams=Estimate(streams),
        expected_bps=expected,
        measured=seen is not None,
        why=why,
        cost=_cost(streams, used, path),
        utilisation=used,
        taken_when_full=[
            {"competing_flows": n, "shares": [fair_share_taken(streams=int(s), competing_flows=n) for s in counts]}
            for n in COMPETING_FLOWS
        ],
    )
