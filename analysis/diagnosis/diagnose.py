"""Why each loss happened, and so why the path loses packets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.diagnosis.causes.congestion import find_congestion
from lossprint.analysis.diagnosis.causes.outages import find_outages
from lossprint.analysis.diagnosis.causes.policer import find_policer
from lossprint.analysis.diagnosis.features.bottleneck import capacity, describe, drain, filled_alone, is_uneven
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.base.arrays import Mask
from lossprint.schema.summary.path import Bottleneck, Cause, CauseVerdict, LossCause, Outages

MAIN_SHARE = 0.7
"""With no cause above this share of the losses, the verdict is `mixed`."""

_UNSEEN = "too little is seen of the delay around the losses; capture a longer transfer, both ways, at the sender"
_SHARED = 0.3
_MIN_SAMPLES = 20

Labels = NDArray[np.str_]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """`causes` and `own` have one array a run, with one entry a loss."""

    cause: Cause
    causes: list[Labels]
    own: list[Mask]
    """Losses that the test brought on itself, at a queue that it filled or a policer that it overran."""
    bottleneck: Bottleneck


def undiagnosed(verdict: CauseVerdict, reason: str) -> Diagnosis:
    """For input that holds no capture."""
    cause = Cause(verdict=verdict, verdict_reason=reason, policer=None, outages=None)
    return Diagnosis(cause=cause, causes=[], own=[], bottleneck=Bottleneck.unknown(reason))


def _is_shared(timelines: Sequence[Timeline], alone: Sequence[Mask]) -> bool:
    """Whether others had filled the queue for a good part of the loss events that met a deep one."""
    deep = [
        timeline.transfer.losses.index.isin(timeline.loss_events.index)
        & (
            timeline.rtt_at_losses - (timeline.transfer.base_rtt_s or 0)
            > max(0.5 * timeline.longest_queue_s, 4 * NOISE_S)
        )
        for timeline in timelines
    ]
    by_others = sum(np.count_nonzero(met & ~ours) for met, ours in zip(deep, alone, strict=True))
    return bool(by_others > max(_SHARED * sum(map(np.count_nonzero, deep)), 1))


def _only_a_full_queue(timeline: Timeline, out: Mask, congested: Mask, *, shared: bool) -> bool:
    """Whether what looks like outages is a small buffer that stayed full for long enough to swallow a window."""
    if not out.any() or np.count_nonzero(congested) < max(np.count_nonzero(~out), np.count_nonzero(out) / 2) / 2:
        return False
    queued = np.nan_to_num(timeline.rtt_at_losses - (timeline.transfer.base_rtt_s or 0))
    return shared or bool(np.median(queued[out]) > 0.8 * np.median(queued[congested]))


def _verdict(counts: dict[LossCause, int]) -> CauseVerdict:
    total = sum(counts.values())
    main = max(counts, key=lambda cause: counts[cause])
    if not total:
        return "none"
    if main == "unknown" and counts[main] > total / 2:
        return main
    return main if counts[main] >= MAIN_SHARE * (total - counts["unknown"]) else "mixed"


def diagnose(timelines: Sequence[Timeline]) -> Diagnosis:
    """Take a policer first, then outages, then a queue. What none of them explains is systemic."""
    drains = [drain(timeline) for timeline in timelines]
    rate, is_bound = capacity(drains)
    uneven = is_uneven(drains, rate.value or 0, is_bound)
    alone = [filled_alone(timeline, rate.value or 0) & (not uneven) for timeline in timelines]
    shared = _is_shared(timelines, alone)
    policers = [find_policer(timeline) for timeline in timelines]
    visible = [
        np.isfinite(timeline.rtt_at_losses) & (policer is None) & (len(timeline.rtt_samples) >= _MIN_SAMPLES)
        for timeline, policer in zip(timelines, policers, strict=True)
    ]
    blackouts = [find_outages(timeline) for timeline in timelines]
    congestion = find_congestion(
        timelines, [seen & ~out for seen, (out, _) in zip(visible, blackouts, strict=True)], shared=shared
    )
    causes, own, lasted = [], [], []
    for n, (out, lengths) in enumerate(blackouts):
        policed, congested = np.full(len(out), policers[n] is not None), congestion.congested[n]
        if _only_a_full_queue(timelines[n], out, congested, shared=shared):
            congested, out = congested | out, np.zeros_like(out)
        causes.append(
            np.select([policed, out, congested, visible[n]], ["policer", "outage", "congestion", "systemic"], "unknown")
        )
        own.append(policed | (congested & (alone[n] | (not shared))))
        lasted.append(lengths if np.any(causes[n] == "outage") else lengths[:0])
    counts = {cause: sum(int(np.count_nonzero(labels == cause)) for labels in causes) for cause in get_args(LossCause)}
    total, verdict = sum(counts.values()), _verdict(counts)
    own_congestion = sum(map(np.count_nonzero, own)) - counts["policer"]
    lengths, outages = np.concatenate(lasted), None
    if len(lengths):
        mean = intervals.mean(lengths, what="outages")
        outages = Outages(count=len(lengths), mean_length_s=mean, longest_s=lengths.max())
    cause = Cause(
        verdict=verdict,
        verdict_reason=_UNSEEN if verdict == "unknown" else None,
        self_inflicted=bool(own_congestion and own_congestion >= counts["congestion"] / 2),
        counts=counts,
        shares={cause: count / max(total, 1) for cause, count in counts.items()},
        policer=max(filter(None, policers), key=lambda policer: policer.agreeing_share, default=None),
        outages=outages,
        loss_by_queue=congestion.loss_by_queue,
        queue=congestion.evidence,
    )
    bottleneck = describe(timelines, rate, is_bound, congestion.ceilings_s)
    return Diagnosis(cause=cause, causes=causes, own=own, bottleneck=bottleneck)
