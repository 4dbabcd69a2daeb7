"""Outages: when the path passed nothing, for how long, and whether that comes round on a schedule."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.evidence import evidence, listing_frames, moments
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.findings import Finding

_BY_CHANCE = 0.02
"""How often outages at random times may be called periodic."""
_MOST_JITTER = 0.15
_MOST_STARTS = 1000
_CLEAR_S = 0.2
_FEWEST_PROBES = 3
_RUN_BY_CHANCE = 0.001


def find(timelines: Sequence[Timeline], diagnosis: Diagnosis) -> Finding | None:
    """Where other causes lose most, only outages that are known to have lasted count."""
    outages, runs = diagnosis.cause.outages, diagnosis.outages
    if outages is None or (diagnosis.cause.verdict not in ("outage", "mixed") and outages.longest_s < _CLEAR_S):
        return None
    worst = max(range(len(runs)), key=lambda run: len(runs[run]))
    watched_s = sum(timeline.transfer.span[1] - timeline.transfer.span[0] for timeline in timelines)
    return Finding(
        kind="outage",
        evidence=listing_frames(evidence(timelines[worst].transfer, runs[worst], "tcp.analysis.retransmission")),
        weight=min(sum(run["most_s"].sum() for run in runs) / watched_s, 1),
        count=outages.count,
        mean_length_s=outages.mean_length_s,
        period_s=period_s(runs),
        starts=np.sort(pd.concat(runs)["time"])[:_MOST_STARTS].round(3).tolist(),
    )


def among_probes(traces: Sequence[LossTrace]) -> Finding | None:
    """Runs of lost probes that last a while, and are too long for the other losses to have made by chance."""
    timed = [(trace, trace.time, trace.interval_s) for trace in traces if trace.time and trace.interval_s]
    sizes = np.concatenate([np.empty(0), *(trace.loss_runs[1] for trace, _, _ in timed)])
    packets = sum(trace.packets.exposure for trace, _, _ in timed if trace.packets)
    # A run begins at a delivered probe as often as independent loss strikes, however long the outages are.
    chance = len(sizes) / (packets - sizes.sum() + 1)
    if not 0 < chance < 0.9:
        return None
    fewest = max(_FEWEST_PROBES, 1 + np.log(_RUN_BY_CHANCE / len(sizes)) / np.log(chance))
    runs = []
    for trace, time, interval_s in timed:
        first, size = trace.loss_runs
        length_s = time.at[first + size - 1] - time.at[first] + interval_s
        long = (size >= fewest) & (length_s >= _CLEAR_S)
        cut = (time.at[first] <= time.start) | (time.at[first + size - 1] + 1.5 * interval_s > time.end)
        runs.append(pd.DataFrame({"time": time.at[first], "length_s": length_s, "cut": cut})[long])
    found = pd.concat(runs)
    if found.empty:
        return None
    worst, lengths_s = max(range(len(runs)), key=lambda run: len(runs[run])), found["length_s"].to_numpy()
    mean, blur_s = intervals.mean(lengths_s, what="outages"), timed[worst][2] / np.sqrt(len(found))
    share = float(lengths_s.sum() / sum(time.exposure for _, time, _ in timed))
    return Finding(
        kind="outage",
        evidence=moments(timed[worst][0].name, runs[worst]["time"].to_numpy()),
        weight=share,
        count=len(found),
        mean_length_s=Estimate(
            mean.value,
            min(mean.low or lengths_s.min(), lengths_s.mean() - blur_s),
            max(mean.high or lengths_s.max(), lengths_s.mean() + blur_s),
        ),
        period_s=period_s(runs),
        starts=np.sort(found["time"])[:_MOST_STARTS].round(3).tolist(),
        share=share,
        cut_short=int(found["cut"].sum()),
    )


def period_s(runs: Sequence[pd.DataFrame]) -> float | None:
    """The time from one start to the next, if the starts keep to it more closely than chance would.

    A sender that is backing off may sleep through an outage, so a few gaps may be multiples.
    """
    gaps = np.concatenate([np.diff(run["time"]) for run in runs])
    if len(gaps) < 2:
        return None
    cycles = np.maximum(np.round(gaps / np.quantile(gaps, 0.4, method="lower")), 1)
    period = gaps.sum() / cycles.sum()
    off = np.sort(np.abs(gaps / period - cycles))[: max(int(0.85 * len(gaps) + 0.5), 2)]
    by_chance = len(gaps) * (4 * off.max()) ** (len(off) - 1)
    return (
        float(period) if off.max() < _MOST_JITTER and by_chance < _BY_CHANCE and np.mean(cycles == 1) >= 0.6 else None
    )
