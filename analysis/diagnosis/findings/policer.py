"""A policer: a token bucket that drops what exceeds it."""

from collections.abc import Sequence

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.evidence import evidence, listing_frames
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.schema.summary.findings import Finding


def find(timelines: Sequence[Timeline], diagnosis: Diagnosis) -> Finding | None:
    """Its examples are its first drops."""
    if (policer := diagnosis.cause.policer) is None:
        return None
    marks = [labels == "policer" for labels in diagnosis.causes]
    worst = max(range(len(marks)), key=lambda run: marks[run].sum())
    transfer = timelines[worst].transfer
    return Finding(
        kind="policer",
        evidence=listing_frames(evidence(transfer, transfer.losses[marks[worst]], "tcp.analysis.retransmission")),
        weight=0.8 * diagnosis.cause.shares["policer"],
        rate_bps=policer.rate_bps,
        bucket_bytes=policer.bucket_bytes,
    )
