"""One module for each kind of finding. A new one is a file with a `find`, and a line here."""

from collections.abc import Callable, Sequence

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.findings import (
    ack_loss,
    bufferbloat,
    mtu_black_hole,
    outage,
    policer,
    reordering,
    shaper,
    zero_window,
)
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.schema.summary.findings import Finding

FINDERS: tuple[Callable[[Sequence[Timeline], Diagnosis], Finding | None], ...] = (
    mtu_black_hole.find,
    outage.find,
    policer.find,
    shaper.find,
    bufferbloat.find,
    zero_window.find,
    reordering.find,
    ack_loss.find,
)


def find_all(timelines: Sequence[Timeline], diagnosis: Diagnosis) -> list[Finding]:
    """All that a path's runs show, the weightiest first."""
    found = (find(timelines, diagnosis) for find in FINDERS if timelines)
    return sorted(filter(None, found), key=lambda finding: -finding.weight)
