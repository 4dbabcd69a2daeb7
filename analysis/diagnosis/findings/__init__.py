"""One module for each kind of finding. A new one is a file with a `find`, and a line here."""

from collections.abc import Callable, Sequence

from lossprint.analysis.bursts.cycle import Cycle
from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.findings import (
    ack_loss,
    bufferbloat,
    changed,
    mtu_black_hole,
    outage,
    periodic_loss,
    policer,
    reordering,
    shaper,
    zero_window,
)
from lossprint.analysis.inputs.trace import LossTrace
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


def find_all(
    timelines: Sequence[Timeline], diagnosis: Diagnosis, traces: Sequence[LossTrace] = (), cycle: Cycle | None = None
) -> list[Finding]:
    """All that a path's runs show, the weightiest first. `traces` has the path's own losses, and `cycle` is theirs."""
    found = [find(timelines, diagnosis) for find in FINDERS if timelines]
    # A queue or a policer loses in step with the sender's own sawtooth and slow start.
    if diagnosis.cause.verdict not in ("congestion", "policer"):
        found += [outage.among_probes(traces), periodic_loss.find(cycle)]
        # Losses that were wrongly put down to the test would leave a hole, so a change must show with them too.
        if not any(own.any() for own in diagnosis.own) or changed.find([each.transfer.trace() for each in timelines]):
            found.append(changed.find(traces))
    return sorted(filter(None, found), key=lambda finding: -finding.weight)
