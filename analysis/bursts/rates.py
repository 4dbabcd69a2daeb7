"""Loss rates that rest on no model."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lossprint.analysis.bursts.grouping import Bursts, axes
from lossprint.analysis.inputs.trace import LossCounts, LossTrace, Unit, end_to_end, runs_among
from lossprint.analysis.stats import intervals
from lossprint.base.arrays import Floats, Ints
from lossprint.base.estimate import CONFIDENCE, Estimate, Z

_BATCHES, _FEWEST_BATCHES = 20, 5
_CUTS = 32
_BUSY = 0.6
_MOSTLY_DELIVERED = 0.9


def counted_rate(traces: Sequence[LossTrace], unit: Unit, bursts: Bursts) -> Estimate:
    """Losses a second or a packet. Each burst is one piece of evidence, or less if the bursts themselves cluster."""
    found = axes(traces, unit)
    exposure = sum(axis.exposure for axis in found)
    if not found:
        return Estimate.unknown(
            "the input gives no times" if unit == "time" else "the input does not say how many packets were sent"
        )
    # Where only the losses are listed, the first one merely starts the clock.
    seen = sum(max(len(axis.at) - (not axis.edges_known), 0) for axis in found)
    # A probe's losses do not come in its pauses, so its time is best cut by packets.
    cut = axes(traces, "packets") if all(trace.probed for trace in traces) else found
    at, edges = end_to_end(cut)
    sizes = np.concatenate([trace.loss_runs[1] for trace in traces]) if _run_together(bursts) else bursts.sizes
    spread = dispersion(at, float(edges[-1]), sizes, whole=unit == "packets")
    if unit == "packets":
        return intervals.share(min(seen, exposure) / spread, exposure / spread)
    return intervals.rate(seen, exposure, dispersion=spread)


def _run_together(bursts: Bursts) -> bool:
    """Whether the bursts, each with the threshold after it, fill so much of the time that chance alone joins them."""
    waits = (bursts.between, bursts.first_waits, bursts.last_waits, bursts.empty_spans)
    busy = bursts.within.sum() + len(bursts.between) * bursts.threshold
    return bool(busy > _BUSY * (bursts.within.sum() + sum(each.sum() for each in waits)) > 0)


def dispersion(at: Floats, length: float, sizes: Ints, *, whole: bool) -> float:
    """The variance of the number of losses over that of independent ones.

    They lie `at` these places from 0 to `length`, which are packets if `whole`, and in bursts of these `sizes`.
    """
    if not len(sizes) or length <= 0:
        return 1.0
    delivered = max(1 - len(at) / length, 1 / length) if whole else 1.0
    at_random = _size_met(sizes)
    if delivered < _MOSTLY_DELIVERED:
        # Bursts then run into each other by chance, and only what exceeds that is evidence of clustering.
        at_random = max(min(at_random, _size_met(runs_among(at)[1])) * delivered / (2 - delivered), 1.0)
    counts = np.histogram(at, _CUTS, (0, length))[0].astype(np.float64)
    return intervals.variance_of_sum(counts, at_random * len(at) * delivered) / (len(at) * delivered)


def _size_met(sizes: Ints) -> float:
    """The mean size of a loss's own burst, which is the dispersion of such bursts if they come at random."""
    return float(sizes @ sizes.astype(np.float64) / sizes.sum())


def rates_of_counts(runs: Sequence[LossCounts]) -> tuple[Estimate, Estimate]:
    """Losses a packet and a second. Only the spread between intervals shows how much the losses cluster."""
    sent, lost = (np.concatenate([getattr(run, name) for run in runs]) for name in ("sent", "lost"))
    packets, losses = float(sent.sum()), float(lost.sum())
    spread = _dispersion_of_counts(sent[sent > 0], lost[sent > 0]) if losses > 1 else 1.0
    rate = Estimate(losses / packets, reason="too few intervals show how much the losses cluster")
    if spread:
        rate = intervals.share(losses / spread, packets / spread)
    if not all(run.watched_s for run in runs):
        return rate, Estimate.unknown("the input gives no times")
    return rate, rate.scaled(packets / sum(run.watched_s or 0 for run in runs))


def _dispersion_of_counts(sent: Floats, lost: Floats) -> float | None:
    """The variance over that of independent loss. Intervals are joined into batches, since an outage may span many."""
    if (count := min(len(sent), _BATCHES)) < _FEWEST_BATCHES:
        return None
    starts, rate = np.arange(count) * len(sent) // count, lost.sum() / sent.sum()
    excess = np.add.reduceat(lost - rate * sent, starts)
    ratio = excess @ excess * count / (count - 1) / max(lost.sum() * (1 - rate), 1)
    # With few batches the ratio is itself uncertain, by as much as Student's law is wider than the normal.
    return max(float(ratio * (special.stdtrit(count - 1, (1 + CONFIDENCE) / 2) / Z) ** 2), 1.0)
