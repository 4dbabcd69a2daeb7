"""Gives each slot to one limit, and sums up a run or a path."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.available import Available, available
from lossprint.analysis.diagnosis.features.moments import Moments
from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits import LIMITS
from lossprint.analysis.diagnosis.limits.claim import Claim
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.schema.settings import main_sweep
from lossprint.schema.summary.limit import Limit, LimitKind

_BATCHES = 8
_ELSEWHERE = "it takes a capture of both directions at the sender"
_OLD_TABLES = "the stored tables are from an earlier release; analyze the capture itself"
_UNEXPLAINED = "for most of the time, nothing that the capture shows explains the rate"
_UNEXPLAINED_LOSS = "losses held it back, and their cause is unknown"
LINGERS = "data took far longer than the path's round trip to be acknowledged, as with a full link or a slow reader"


def _wall_share(slots: Slots) -> Floats:
    """The part of the clock's time that each slot stands for, where flows that run side by side share it."""
    edges = np.concatenate([slots.start, slots.start + slots.counted_s])
    order = np.argsort(edges, kind="stable")
    running = np.cumsum(np.where(order < len(slots.start), 1, -1))[:-1]
    clock = np.empty(len(edges))
    clock[order] = np.append(0, np.cumsum(np.diff(edges[order]) / np.maximum(running, 1)))
    return clock[len(slots.start) :] - clock[: len(slots.start)]


def held_by(slots: Slots) -> pd.DataFrame:
    """One row a slot, with the `limit` that held it and the figures that a summary needs."""
    claims = np.array([claims(slots) for claims in LIMITS.values()])
    # Without the sender's writes and pauses, a weak claim cannot be told from a limit at the sender. Nor does
    # the last cut of the congestion window explain data that lingers.
    needed = np.where(slots.moments.is_complete & (slots.lingers_s == 0), Claim.RAMP, Claim.QUEUE)
    winner = np.where(claims.max(axis=0) >= needed, claims.argmax(axis=0), len(LIMITS))
    return pd.DataFrame(
        {
            "limit": pd.Categorical.from_codes(winner, pd.Index([*LIMITS, "unknown"])),
            "start": slots.start,
            "counted_s": slots.counted_s,
            "wall_s": _wall_share(slots),
            "delivered_bytes": slots.count("delivered_bytes"),
            "rtt_s": slots.rtt_s,
            "window": slots.window,
            "peak": slots.peak,
            "after_loss": slots.after("unknown"),
            "lingers": slots.lingers_s > 0,
        }
    )


@dataclass(frozen=True)
class RunLimits:
    """One run's slots, as `held_by` gives them. None if its capture does not show the sender's state."""

    timeline: Timeline
    slots: pd.DataFrame | None

    @cached_property
    def verdict(self) -> LimitKind:
        """What held it back longest."""
        return "unknown" if self.slots is None else _longest(_shares(self.slots))

    @cached_property
    def idle_share(self) -> float:
        """Of each stream's time, that in which nothing was asked of it."""
        transfer = self.timeline.transfer
        whole_s = transfer.streams * (transfer.span[1] - transfer.span[0])
        return 0.0 if self.slots is None else max(1 - float(self.slots["counted_s"].sum()) / whole_s, 0.0)


def _shares(slots: pd.DataFrame) -> dict[LimitKind, float]:
    times = slots.groupby("limit", observed=False)["wall_s"].sum()
    return {name: float(times[name] / times.sum()) for name in get_args(LimitKind)}


def _longest(shares: dict[LimitKind, float]) -> LimitKind:
    return max(shares, key=shares.__getitem__)


def _rate(slots: pd.DataFrame, bits: Floats) -> Estimate:
    """Bits over transfer time. The interval comes from equal batches of that time."""
    clock, sums = (np.append(0, np.cumsum(values)) for values in (slots["wall_s"].to_numpy(), bits))
    if len(slots) < 2 * _BATCHES:
        return Estimate(float(sums[-1] / clock[-1]), reason="the transfer is too short for an interval")
    batches = np.diff(np.interp(np.linspace(0, clock[-1], _BATCHES + 1), clock, sums)) * _BATCHES / clock[-1]
    return intervals.mean(batches, what="batches")


def _loss_cost(slots: pd.DataFrame, could: Estimate) -> Estimate:
    """What went unused under loss and stalls, over what the path could have carried in the whole time."""
    hurt = slots["limit"].isin(["loss", "stalled"]).to_numpy()
    wall_s, bits = slots["wall_s"].to_numpy() * hurt, 8 * slots["delivered_bytes"].to_numpy() * hurt

    def cost(rate_bps: float | None) -> Estimate:
        if not rate_bps:
            return Estimate(None)
        clock, unused = (np.append(0, np.cumsum(each)) for each in (slots["wall_s"], wall_s - bits / rate_bps))
        batches = np.diff(np.interp(np.linspace(0, clock[-1], _BATCHES + 1), clock, unused)) * _BATCHES / clock[-1]
        mean = intervals.mean(np.maximum(batches, 0), what="batches")
        return mean.through(lambda share: min(share, 1))

    value, low, high = cost(could.value), cost(could.low), cost(could.high)
    return Estimate(value.value, low.low, high.high, could.reason if value.value is None else value.reason)


def _median(slots: pd.DataFrame, name: str) -> float | None:
    known = slots[slots[name].notna() & (slots["wall_s"] > 0)]
    return float(np.quantile(known[name], 0.5, weights=known["wall_s"], method="inverted_cdf")) if len(known) else None


def _why_unknown(runs: Sequence[RunLimits], unexplained: pd.DataFrame) -> str:
    if any(run.timeline.transfer.series["unacked_bytes"].isna().all() for run in runs):
        return _OLD_TABLES
    if np.average(unexplained["lingers"], weights=unexplained["wall_s"]) > 0.5:
        return LINGERS
    after_loss = np.average(unexplained["after_loss"], weights=unexplained["wall_s"]) > 0.5
    return _UNEXPLAINED_LOSS if after_loss else _UNEXPLAINED


@dataclass(frozen=True)
class Limits:
    """Those of a path's runs."""

    runs: list[RunLimits]
    available: Available | None

    def summary(self) -> Limit:
        """Over the runs with the fewest streams, in the sweep that the answer speaks of."""
        settings = {run.timeline.transfer.setting for run in self.runs}
        setting = next(iter(main_sweep(settings, lambda each: each)), None)
        runs = [run for run in self.runs if run.timeline.transfer.setting == setting and run.slots is not None]
        if not setting or not self.available:
            return Limit.unknown(_ELSEWHERE)
        could, source = self.available
        if not runs:
            return Limit(verdict="unknown", verdict_reason=_ELSEWHERE, available_bps=could, available_from=source)
        slots = pd.concat([run.slots.sort_values("start") for run in runs if run.slots is not None])
        shares = _shares(slots)
        verdict = _longest(shares)
        held = slots[slots["limit"] == verdict]
        rtt_s, cap = _median(held, "rtt_s"), {"receiver_window": "window", "send_buffer": "peak"}.get(verdict)
        return Limit(
            verdict=verdict,
            verdict_reason=_why_unknown(runs, held) if verdict == "unknown" else None,
            shares=shares,
            setting=setting,
            goodput_bps=_rate(slots, 8 * slots["delivered_bytes"].to_numpy()),
            idle_share=float(np.mean([run.idle_share for run in runs])),
            available_bps=could,
            available_from=source,
            loss_cost=_loss_cost(slots, could),
            rtt_s=rtt_s,
            window_bytes=_median(held, cap) if cap else None,
            needed_window_bytes=could.scaled(rtt_s / 8 / setting.streams) if cap and rtt_s else None,
        )


def find_limits(timelines: Sequence[Timeline], diagnosis: Diagnosis) -> Limits:
    """Give each moment of each flow to one limit."""
    if not timelines:
        return Limits([], None)
    could, runs = available(timelines, diagnosis.bottleneck, diagnosis.cause), []
    for timeline, causes in zip(timelines, diagnosis.causes, strict=True):
        moments = Moments.of(timeline.transfer)
        slots = held_by(Slots(timeline.transfer, moments, causes, could)) if moments else None
        runs.append(RunLimits(timeline, slots if slots is not None and slots["wall_s"].sum() > 0 else None))
    return Limits(runs, could)
