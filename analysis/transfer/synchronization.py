"""Do parallel flows lose together? (Altman, Barman, Tuffin and Vojnović, section V.)"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from lossprint.analysis.stats import intervals
from lossprint.analysis.stats.verdict import LEVEL
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats, Ints
from lossprint.base.estimate import Estimate, Z
from lossprint.schema.settings import by_setting, main_sweep
from lossprint.schema.summary.path import ChanceAtWindow, FlowsHit, Synchronization, Together

EVENT_RTTS = 2.0
"""A full queue drops for one round trip, until the first flow reacts; two cover flows that react later."""

_MIN_EVENTS = 5
_MIN_INDEX = 0.1
_SHIFTS = 199
_MAX_SHIFTED = 5000  # Loss events; more would only slow the comparison with chance.
_EXPONENTS = np.linspace(-4, 16, 201)


@dataclass(frozen=True, kw_only=True)
class _Hits:
    """One transfer's loss events after its first slow start, which ends for all flows at once on any path."""

    timeline: Timeline
    time: Floats
    flow: Ints
    """Positions in `timeline.flow_ids`."""
    streams: int
    rtt_s: float

    def events(self, rtts: float) -> Ints:
        return clumped(self.time, rtts * self.rtt_s)


def clumped(times: Floats, length: float) -> Ints:
    """Number the events. Each lasts a fixed time from a loss: chaining would merge all losses on a busy path."""
    following = np.searchsorted(times, times + length, side="right").tolist()
    opens, at = np.zeros(len(times), dtype=np.int64), 0
    while at < len(following):
        opens[at], at = 1, following[at]
    return np.cumsum(opens) - 1


def flows_hit(event: Ints, flow: Ints) -> Ints:
    """The number of different flows in each event."""
    width = flow.max(initial=0) + 1
    return np.bincount(np.unique(event * width + flow) // width)


def _hits(timeline: Timeline) -> _Hits | None:
    if timeline.typical_rtt_s is None:
        return None
    events = timeline.loss_events
    events = events[(events["time"] >= timeline.steady_from) & events["flow"].isin(timeline.flow_ids)]
    return _Hits(
        timeline=timeline,
        time=events["time"].to_numpy(dtype=np.float64),
        flow=np.searchsorted(timeline.flow_ids, events["flow"].to_numpy()),
        streams=timeline.transfer.streams,
        rtt_s=timeline.typical_rtt_s,
    )


def _by_chance(runs: Sequence[_Hits], rtts: float, rng: np.random.Generator) -> list[Ints]:
    """Flows hit in each event after each flow's losses are turned round the run by a random time.

    That keeps every flow's own rate and rhythm, and breaks only the tie between flows.
    """
    draws = []
    share = min(1.0, _MAX_SHIFTED / max(sum(len(run.time) for run in runs), 1))
    for _ in range(_SHIFTS):
        sizes = []
        for run in runs:
            start, end = run.timeline.steady_from, run.timeline.transfer.span[1]
            length = max(share * (end - start), 1e-9)
            n = np.searchsorted(run.time, start + length, side="right")
            moved = (run.time[:n] - start + rng.uniform(0, length, len(run.timeline.flow_ids))[run.flow[:n]]) % length
            order = np.argsort(moved)
            sizes.append(flows_hit(clumped(moved[order], rtts * run.rtt_s), run.flow[:n][order]))
        draws.append(np.concatenate(sizes))
    return draws


def _at_least(sizes: Ints, streams: int) -> Floats:
    """The share of events that hit at least 1, 2, ... flows."""
    return np.cumsum(np.bincount(np.minimum(sizes, streams), minlength=streams + 1)[::-1])[::-1][1:] / max(
        len(sizes), 1
    )


def _exposed(runs: Sequence[_Hits], rtts: float) -> list[tuple[Floats, Ints]]:
    """For each event, every flow's window just before it, in segments, and the flows hit, in order."""
    rows = []
    for run in runs:
        cuts = np.flatnonzero(np.diff(run.events(rtts), prepend=-1))[:_MAX_SHIFTED]
        windows = run.timeline.windows_before(run.time[cuts])
        for window, flows in zip(windows, np.split(run.flow, cuts[1:]), strict=False):
            order = np.array([flow for flow in dict.fromkeys(flows[: 4 * run.streams].tolist()) if window[flow] > 0])
            if len(order) and np.count_nonzero(window) > 1:
                rows.append((window, order))
    return rows


def _exponent(rows: list[tuple[Floats, Ints]]) -> Estimate:
    """The power of its window to which a flow's chance of being hit next is proportional, with a profile interval."""
    if len(rows) < 2 * _MIN_EVENTS:
        return Estimate.unknown("too few congestion events")
    profile = np.zeros(len(_EXPONENTS))
    for window, order in rows[:: max(1, len(rows) // 1000)]:
        spared = np.setdiff1d(np.flatnonzero(window), order)
        scores = np.outer(_EXPONENTS, np.log(window[np.concatenate([order, spared])]))
        still_there = np.logaddexp.accumulate(scores[:, ::-1], axis=1)[:, ::-1]
        profile += (scores - still_there)[:, : len(order)].sum(axis=1)
    likely = _EXPONENTS[profile >= profile.max() - Z**2 / 2]
    value, low, high = (round(float(x), 2) for x in (_EXPONENTS[np.argmax(profile)], likely[0], likely[-1]))
    return Estimate(value, low, high)


def _policy(rows: list[tuple[Floats, Ints]], exponent: Estimate, streams: int) -> str | None:
    if exponent.value is None or exponent.low is None or exponent.high is None:
        return None
    repeats = sum(len(a) == len(b) == 1 and a[0] == b[0] for (_, a), (_, b) in pairwise(rows))
    if repeats > 0.6 * len(rows) and special.bdtrc(repeats - 1, len(rows), 1 / streams) < LEVEL:
        return "beatdown"
    if exponent.low > 3:
        return "largest-rate"
    if exponent.covers(0) and exponent.covers(1):
        return None
    return "rate-proportional" if exponent.value > 0.5 else "rate-independent"


def _chance_by_window(rows: list[tuple[Floats, Ints]]) -> list[ChanceAtWindow]:
    if len(rows) < _MIN_EVENTS:
        return []
    windows = np.concatenate([window for window, _ in rows])
    hit = np.concatenate([np.isin(np.arange(len(window)), order) for window, order in rows])
    order = np.argsort(windows, kind="stable")[np.count_nonzero(windows == 0) :]
    groups = np.array_split(order, int(np.clip(len(order) // 25, 2, 8)))
    return [
        ChanceAtWindow(window_packets=windows[g].mean(), chance=intervals.share(hit[g].sum(), len(g))) for g in groups
    ]


def synchronization(timelines: Sequence[Timeline], *, event_rtts: float = EVENT_RTTS, seed: int = 0) -> Synchronization:
    """Judge the runs of the setting with the most streams: an uncapped one if there is any, and the most measured."""
    settings = by_setting(timelines, lambda timeline: timeline.transfer.setting)
    main = main_sweep(settings, lambda setting: setting)
    widest = max(
        settings, key=lambda its: (its.streams, not its.rate_cap_bps, len(settings[its]), its in main), default=None
    )

    def undecided(reason: str, verdict: Together = "too little data") -> Synchronization:
        unknown, count = Estimate.unknown(reason), widest.streams if widest else None
        return Synchronization(verdict=verdict, streams=count, event_rtts=event_rtts, mean_flows_per_event=unknown)

    if widest is None:
        return undecided("it needs a capture of parallel flows")
    if (streams := widest.streams) == 1:
        return undecided("no flows ran in parallel", "one flow")
    if not (parallel := [timeline for timeline in settings[widest] if timeline.transfer.is_parallel]):
        return undecided("the flows come and go, or are too many to compare")
    if not (runs := [hits for timeline in parallel if (hits := _hits(timeline))]):
        return undecided("the capture does not show the round-trip time")
    if not any(len(run.time) for run in runs):
        return undecided("no loss after the first slow start")

    def sizes(rtts: float) -> Ints:
        return np.concatenate([flows_hit(run.events(rtts), run.flow) for run in runs])

    seen, draws = sizes(event_rtts), _by_chance(runs, event_rtts, np.random.default_rng(seed))
    chance = np.array([draw.mean() if len(draw) else 1.0 for draw in draws])
    mean = intervals.mean(seen.astype(np.float64), what="congestion events")
    room = max(streams - chance.mean(), 1e-9)
    index = mean.through(lambda flows: min((flows - chance.mean()) / room, 1.0))
    p_value = (1 + int(np.count_nonzero(chance >= seen.mean()))) / (1 + _SHIFTS)
    verdict: Together = "synchronized" if p_value < LEVEL and (index.value or 0) >= _MIN_INDEX else "not synchronized"
    # If chance alone already hits nearly every flow, there is nothing left to detect.
    if len(seen) < _MIN_EVENTS or (verdict != "synchronized" and room < 0.1 * (streams - 1)):
        verdict = "too little data"
    rows = _exposed(runs, event_rtts)
    exponent = _exponent(rows)
    found = Synchronization(
        verdict=verdict,
        setting=widest,
        streams=streams,
        event_rtts=event_rtts,
        events=len(seen),
        mean_flows_per_event=mean,
        flows_per_event_by_chance=Estimate(chance.mean(), *np.quantile(chance, [0.05, 0.95])),
        index=index,
        p_value=p_value,
        share_hitting_at_least=[
            FlowsHit(event_rtts=rtts, shares=_at_least(sizes(rtts), streams).tolist())
            for rtts in (event_rtts / 2, event_rtts, 2 * event_rtts)
        ],
        share_hitting_at_least_by_chance=_at_least(np.concatenate(draws), streams).tolist(),
        chance_by_window=_chance_by_window(rows),
        window_exponent=exponent,
        policy=_policy(rows, exponent, streams),
    )
    if not found.policy:
        found.policy_reason = "the windows differ too little, or the events are too few, to tell the policies apart"
    return found
