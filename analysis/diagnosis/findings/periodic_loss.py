"""Loss that comes round on a cycle."""

from lossprint.analysis.bursts.cycle import Cycle
from lossprint.analysis.diagnosis.features.evidence import moments
from lossprint.schema.summary.findings import Finding


def find(cycle: Cycle | None) -> Finding | None:
    """`cycle` is one that the losses keep beyond chance."""
    if cycle is None:
        return None
    run, period = max(range(len(cycle.struck)), key=lambda run: len(cycle.struck[run])), cycle.period
    return Finding(
        kind="periodic_loss",
        evidence=moments(cycle.runs[run], cycle.struck[run]),
        weight=0.1 * cycle.share,
        period_s=period.value,
        period_s_interval=(period.low or 0, period.high or 0),
        window_s=cycle.width,
        share=cycle.share,
        count=sum(map(len, cycle.struck)),
    )
