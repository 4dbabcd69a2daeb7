"""Why each loss happened, and so why the path loses packets."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import get_args

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lossprint.analysis.diagnosis.causes import CAUSES, random_loss
from lossprint.analysis.diagnosis.competition import LIKELY, Contest, compete
from lossprint.analysis.diagnosis.features.bottleneck import capacity, describe, drain, filled_alone, is_uneven
from lossprint.analysis.diagnosis.features.held_acks import times_the_receiver
from lossprint.analysis.diagnosis.features.loss import darkness, policing, queueing
from lossprint.analysis.diagnosis.features.loss.packets import packets_of
from lossprint.analysis.diagnosis.features.too_large import too_large
from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.base.arrays import Mask
from lossprint.schema.summary.path import Bottleneck, Cause, CauseVerdict, Doubt, LossCause

_SHARED = 0.3
_ONE_BUFFER = 1.2
_FEWEST_SAMPLES = 5
_FEW_LOSSES = 15
_WORTH_MEASURING = 0.2

Labels = NDArray[np.str_]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """`causes`, `own` and `outages` have one entry a run. In the first two that has one entry a loss."""

    cause: Cause
    causes: list[Labels]
    own: list[Mask]
    """Losses that the test brought on itself, at a queue that it filled or a policer that it overran."""
    bottleneck: Bottleneck
    outages: list[pd.DataFrame] = field(default_factory=list)
    """As `darkness.outages` gives them."""


def undiagnosed(verdict: CauseVerdict, reason: str) -> Diagnosis:
    """For input that holds no capture."""
    chances = dict.fromkeys(CAUSES, 0.0 if verdict == "none" else 1 / len(CAUSES))
    cause = Cause(verdict=verdict, verdict_reason=reason, probabilities=chances, policer=None, outages=None)
    return Diagnosis(cause=cause, causes=[], own=[], bottleneck=Bottleneck.unknown(reason))


def shows_delay(timeline: Timeline) -> bool:
    """Whether its losses can be set against the delays that they met."""
    return timeline.transfer.base_rtt_s is not None and len(timeline.rtt_samples) >= _FEWEST_SAMPLES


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


def _is_repeated(ceilings_s: Sequence[float], runs: int) -> bool:
    """Whether half of the runs overflowed at one delay. Other loss can pass for slow start's overflow in a few."""
    return 2 * len(ceilings_s) >= runs and max(ceilings_s) <= _ONE_BUFFER * min(ceilings_s) + NOISE_S


def _without_delay(timeline: Timeline, aside: Mask) -> Labels:
    """Only an outage shows without it."""
    labels = np.full(len(aside), "unknown", dtype="U10")
    if (~aside).any():
        labels[darkness.surely_dark(packets_of([timeline], [aside]))] = "outage"
    return np.where(aside, "unknown", labels)


def _verdict(
    contest: Contest | None, counts: dict[LossCause, int], by_size: int, unseen: int
) -> tuple[CauseVerdict, Doubt | None]:
    total = sum(counts.values())
    if not total:
        return "none", None
    if by_size > total / 2:
        return "unknown", "size"
    if contest is None or unseen > total / 2:
        return ("outage", None) if counts["outage"] >= 0.7 * total else ("unknown", "no delay")
    if contest.verdict != "unknown":
        return contest.verdict, None
    is_close = contest.probabilities.max() < LIKELY and np.count_nonzero(contest.view.packets.losses) >= _FEW_LOSSES
    return "unknown", "close" if is_close else "few losses"


def diagnose(timelines: Sequence[Timeline]) -> Diagnosis:
    """Let the causes compete for the losses of all runs that show their delay."""
    aside = [too_large(timeline.transfer) for timeline in timelines]
    seen = [n for n, timeline in enumerate(timelines) if shows_delay(timeline)]
    contest = compete([timelines[n] for n in seen], [aside[n] for n in seen])
    # A policer's mark is a loss without delay. Held ACKs release bursts, and hide the queue that those overflow.
    if held := bool(contest and contest.verdict == "policer" and all(times_the_receiver(timelines[n]) for n in seen)):
        contest = None
    judged = dict(zip(seen, contest.labels, strict=True)) if contest else {}
    causes = [judged[n] if n in judged else _without_delay(each, aside[n]) for n, each in enumerate(timelines)]
    counts = {cause: sum(int(np.count_nonzero(labels == cause)) for labels in causes) for cause in get_args(LossCause)}
    total, unseen = sum(counts.values()), sum(len(labels) for n, labels in enumerate(causes) if n not in judged)
    verdict, doubt = _verdict(contest, counts, sum(map(np.count_nonzero, aside)), unseen)
    doubt = "held ACKs" if held and doubt == "no delay" else doubt

    drains = [drain(timeline) for timeline in timelines]
    rate, is_bound = capacity(drains)
    uneven = is_uneven(drains, rate.value or 0, is_bound)
    alone = [filled_alone(timeline, rate.value or 0) & (not uneven) for timeline in timelines]
    shared = _is_shared(timelines, alone)
    own = [
        (labels == "policer") | ((labels == "congestion") & (ours | (not shared)))
        for labels, ours in zip(causes, alone, strict=True)
    ]
    own_congestion = sum(map(np.count_nonzero, own)) - counts["policer"]
    outages = [darkness.outages(each, labels == "outage") for each, labels in zip(timelines, causes, strict=True)]
    cause = Cause(
        verdict=verdict,
        verdict_reason=None,
        doubt=doubt,
        probabilities=undiagnosed(verdict, "").cause.probabilities,
        self_inflicted=bool(own_congestion and own_congestion >= counts["congestion"] / 2),
        counts=counts,
        shares={cause: count / max(total, 1) for cause, count in counts.items()},
        policer=None,
        outages=darkness.summed(outages),
    )
    ceilings_s: list[float] = []
    if contest:
        if doubt not in ("size", "no delay") and unseen <= total / 2:
            cause.probabilities = dict(zip(CAUSES, contest.probabilities.tolist(), strict=True))
        if verdict == "policer" or (verdict != "unknown" and counts["policer"] >= _WORTH_MEASURING * total):
            cause.policer = policing.policer(contest.view)
        cause.slow_start_losses = int(np.count_nonzero(contest.of_rows[contest.view.packets.opening] == "congestion"))
        cause.bursty = random_loss.is_bursty(contest.view, contest.of_rows == "systemic")
        cause.loss_by_queue = queueing.loss_by_queue(contest.view)
        cause.queue = queueing.delays_met(contest.view, contest.of_rows)
        ceilings_s = queueing.ceilings_s(contest.view, contest.of_rows == "congestion")
        if verdict not in ("congestion", "mixed") and not _is_repeated(ceilings_s, len(seen)):
            ceilings_s = []
    bottleneck = describe(timelines, rate, is_bound, ceilings_s)
    return Diagnosis(cause=cause, causes=causes, own=own, bottleneck=bottleneck, outages=outages)
