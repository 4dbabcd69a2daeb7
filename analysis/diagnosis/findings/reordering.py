"""Reordering: segments overtake one another, which TCP may take for loss."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.evidence import evidence, listing_frames
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.schema.summary.findings import Finding

_LEAST_SHARE = 0.002
_LEAST_ROUNDS = 8  # Lost SACKs make the data of one round trip look late.
_LEAST_PER_LOSS = 0.1  # Among many losses, a few copies are mistaken for late ones.
_COST_OF_NEEDLESS = 20  # Each may cut the window, so a few in a hundred cost about half of the rate.
_SIGNS = "tcp.analysis.out_of_order || tcp.analysis.duplicate_ack || tcp.analysis.spurious_retransmission"


def find(timelines: Sequence[Timeline], _: Diagnosis) -> Finding | None:
    """Only if it goes on for many round trips."""
    flows = pd.concat([timeline.transfer.flows for timeline in timelines])
    count = int(flows["reordered"].sum())
    if not count or count < max(_LEAST_SHARE * flows["segments"].sum(), _LEAST_PER_LOSS * flows["lost_segments"].sum()):
        return None
    # A closed window draws duplicate ACKs too, and without SACK each looks like a late segment.
    closed = sum((timeline.transfer.series["window_bytes"] == 0).sum() for timeline in timelines)
    if count <= closed or sum(map(_rounds, timelines)) < _LEAST_ROUNDS:
        return None
    transfer = max((timeline.transfer for timeline in timelines), key=lambda run: run.flows["reordered"].sum())
    late = transfer.series[transfer.series["reordered"] > 0]
    segments, needless = flows["segments"].sum(), int(flows["needless_retransmissions"].sum())
    return Finding(
        kind="reordering",
        evidence=listing_frames(evidence(transfer, late, _SIGNS, frame="reordered_frame")),
        weight=float(-np.expm1(-(count + _COST_OF_NEEDLESS * min(needless, count)) / segments)),
        count=count,
        share=count / segments,
        needless_retransmissions=needless,
    )


def _rounds(timeline: Timeline) -> float:
    """In how many round trips a segment was late. Older tables do not say, and count only if little was lost."""
    series, flows = timeline.transfer.series, timeline.transfer.flows
    if series["reordered"].isna().all():
        return float(flows["reordered"].sum()) if flows["lost_segments"].sum() < _LEAST_ROUNDS else 0
    times = series.loc[series["reordered"] > 0, "time"]
    return len(np.unique(times // max(timeline.typical_rtt_s or 0, timeline.transfer.bin_s)))
