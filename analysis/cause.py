"""Why each loss happened, and so why the path loses packets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lossprint.analysis import intervals
from lossprint.analysis.bottleneck import Bottleneck, capacity, describe, drain
from lossprint.analysis.congestion import Marks, find_congestion
from lossprint.analysis.course import Course
from lossprint.analysis.outages import find_outages
from lossprint.analysis.policer import Policer, find_policer
from lossprint.base.units import show_percent, show_rate, show_seconds

CAUSES = ("systemic", "congestion", "policer", "outage", "unknown")
MAIN_SHARE = 0.7
"""With no cause above this share of the losses, the verdict is `mixed`."""

_FULL_SPEED = 0.85

Labels = NDArray[np.str_]


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """`causes` and `own` have one array a run, with one entry a loss."""

    verdict: str
    causes: list[Labels]
    own: list[Marks]
    """Losses that the test brought on itself, at a queue that it filled or a policer that it overran."""
    self_inflicted: bool
    bottleneck: Bottleneck
    summary: dict[str, object]
    """The `cause` section of summary.json."""


def undiagnosed(verdict: str, reason: str) -> Diagnosis:
    """For input that holds no capture."""
    nothing = {"self_inflicted": False, "evidence": [], "policer": None, "outages": None, "loss_by_queue": []}
    summary = {"verdict": verdict, "verdict_reason": reason, "counts": {}, "shares": {}} | nothing
    return Diagnosis(
        verdict=verdict, causes=[], own=[], self_inflicted=False, bottleneck=Bottleneck.unknown(reason), summary=summary
    )


def _at_full_speed(course: Course, windows: pd.DataFrame, capacity_bps: float) -> Marks:
    """Whether this transfer had the whole link around each loss. If it had less, others were using the rest."""
    at = np.clip(np.searchsorted(windows["start"], course.transfer.losses["time"], side="right") - 1, 0, None)
    nearby = windows["rate_bps"].rolling(3, center=True, min_periods=1).max().to_numpy()
    return np.asarray(nearby[at] >= _FULL_SPEED * capacity_bps)


def _verdict(counts: dict[str, int]) -> str:
    total = sum(counts.values())
    main = max(counts, key=lambda cause: counts[cause])
    if not total:
        return "none"
    if main == "unknown" and counts[main] > total / 2:
        return main
    return main if counts[main] >= MAIN_SHARE * (total - counts["unknown"]) else "mixed"


def _policer_evidence(policer: Policer) -> str:
    return (
        f"In {show_percent(policer.agreeing_share)} of the stretches between losses, just what "
        f"{show_rate(policer.rate_bps.value or 0)} allows got through, and no queue built up: that is a token bucket."
    )


def _ownership_evidence(own: int, congested: int) -> str:
    if own >= congested / 2:
        return "When the queue dropped, this transfer was being served at the link's whole rate, so it filled the queue itself."
    return (
        "While there was a queue, this transfer was served at an uneven rate, so other traffic was using the link too."
    )


def diagnose(courses: Sequence[Course]) -> Diagnosis:
    """Take outages first, then a policer, then a queue. What none of them explains is systemic."""
    outages = [find_outages(course) for course in courses]
    policers = [find_policer(course) for course in courses]
    undecided = [
        ~out & np.isfinite(course.rtt_at_losses) & (policer is None)
        for course, (out, _), policer in zip(courses, outages, policers, strict=True)
    ]
    congestion = find_congestion(courses, undecided)
    drains = [drain(course) for course in courses]
    rate, is_bound = capacity(drains)
    causes, own = [], []
    for n, course in enumerate(courses):
        policed = np.full(len(undecided[n]), policers[n] is not None)
        congested = congestion.congested[n]
        causes.append(
            np.select(
                [outages[n][0], policed, congested, undecided[n]],
                ["outage", "policer", "congestion", "systemic"],
                "unknown",
            )
        )
        alone = _at_full_speed(course, drains[n], rate.value or 0) & (not is_bound)
        own.append((causes[n] == "policer") | (congested & alone))
    counts = {cause: sum(int(np.count_nonzero(labels == cause)) for labels in causes) for cause in CAUSES}
    total, verdict = sum(counts.values()), _verdict(counts)
    own_congestion = sum(map(np.count_nonzero, own)) - counts["policer"]
    self_inflicted = bool(own_congestion and own_congestion >= counts["congestion"] / 2)
    policer = max(filter(None, policers), key=lambda policer: policer.agreeing_share, default=None)
    lengths = np.concatenate([length for _, length in outages])
    evidence = [_policer_evidence(policer)] if policer else []
    if len(lengths):
        evidence.append(
            f"Every packet was lost during {len(lengths)} {'stretch' if len(lengths) == 1 else 'stretches'} of time, "
            f"the longest of at least {show_seconds(lengths.max())}."
        )
    evidence += congestion.evidence
    if counts["congestion"] >= 0.05 * total > 0:
        evidence.append(_ownership_evidence(own_congestion, counts["congestion"]))
    summary: dict[str, object] = {
        "verdict": verdict,
        "verdict_reason": "the capture does not show the delay around the losses; capture both directions at the sender"
        if verdict == "unknown"
        else None,
        "self_inflicted": self_inflicted,
        "counts": counts,
        "shares": {cause: count / max(total, 1) for cause, count in counts.items()},
        "evidence": evidence,
        "policer": policer,
        "outages": {"count": len(lengths), "mean_length_s": intervals.mean(lengths, what="outages")}
        if len(lengths)
        else None,
        "loss_by_queue": congestion.loss_by_queue,
    }
    return Diagnosis(
        verdict=verdict,
        causes=causes,
        own=own,
        self_inflicted=self_inflicted,
        bottleneck=describe(courses, rate, is_bound, congestion.ceilings_s),
        summary=summary,
    )
