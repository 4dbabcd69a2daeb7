"""Which losses a filling queue caused.

Loss that has nothing to do with a queue meets the same delays as the packets that get through. So the losses' delays
are set against all packets' delays, and whatever loss rate remains where the queue is short is taken to go on always.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy import special

from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import NOISE_S, Timeline
from lossprint.base.arrays import Floats, Mask
from lossprint.schema.summary.path import LossAtDelay, QueueEvidence

_CUTS = np.array([0.01, 0.02, 0.04, 0.07, *np.arange(0.1, 0.91, 0.05), 0.93, 0.96, 0.98])
_EVIDENCE = 6.0  # The log-likelihood ratio that the best of those cuts reaches by chance about once in 300 paths.
_MAX_REMAINING = 0.6  # A queue matters if, while it is short, loss falls below this share of its mean rate.
_TOGETHER_S = 0.02  # Loss events of different flows that are this close count as one piece of evidence.
_MIN_OVERFLOW = 8
_MAX_UNSEEN = 0.05
_MAX_BEYOND = 0.04  # No packet waits longer than a full buffer, but a few ACKs are late.


@dataclass(frozen=True, kw_only=True)
class Congestion:
    """`congested` has one array a run, with one entry a loss."""

    congested: list[Mask]
    ceilings_s: list[float] = field(default_factory=list)
    """The queueing delays at which a buffer overflowed."""
    evidence: QueueEvidence | None = None
    loss_by_queue: list[LossAtDelay] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class _Delays:
    """One run's queueing delays: those that its losses met, and those that all its packets met."""

    losses: Floats
    """NaN for a loss that is not to be judged."""
    opens_event: Mask
    together: float
    """The mean number of loss events in one piece of evidence."""
    packets: Floats
    """Ascending."""
    counts: Floats

    @property
    def events(self) -> Floats:
        return self.losses[self.opens_event & np.isfinite(self.losses)]

    def packets_below(self, cuts: Floats) -> Floats:
        return np.asarray(np.append(0, np.cumsum(self.counts))[np.searchsorted(self.packets, cuts)])


def _delays(timeline: Timeline, judged: Mask, base_s: float) -> _Delays:
    samples, times = timeline.rtt_samples, timeline.transfer.losses["time"].to_numpy()
    packets = samples["rtt_s"].to_numpy() - base_s
    losses = np.fmax(timeline.rtt_at_losses, timeline.peak_rtt_s[timeline.bin_of_losses]) - base_s
    counts = samples["segments"].to_numpy(dtype=np.float64)
    opens = timeline.transfer.losses.index.isin(timeline.loss_events.index)
    together_s = max(_TOGETHER_S, (timeline.typical_rtt_s or 0) / 4)
    sizes = np.bincount(np.cumsum(np.diff(times[opens & judged], prepend=-np.inf) > together_s))
    order = np.argsort(packets)
    return _Delays(
        losses=np.where(judged, losses, np.nan),
        opens_event=opens,
        # Past the number of flows, a long chain is heavy loss rather than one cause.
        together=float(np.clip(sizes @ sizes / max(sizes.sum(), 1), 1, timeline.transfer.streams)),
        packets=packets[order],
        counts=counts[order],
    )


def _cuts(runs: Sequence[_Delays], shares: Floats = _CUTS) -> Floats:
    packets, counts = (np.concatenate([getattr(run, name) for run in runs]) for name in ("packets", "counts"))
    return np.unique(np.quantile(packets, shares, weights=counts, method="inverted_cdf"))


def _depends_on_queue(runs: Sequence[_Delays]) -> bool:
    """Whether loss events are significantly rarer below some delay. Each run is compared only with itself."""
    cuts = _cuts(runs)
    seen, expected, total = np.zeros((3, len(cuts)))
    for run in runs:
        share = run.packets_below(cuts) / max(run.counts.sum(), 1)
        weight = ((share > 0) & (share < 1)) / run.together
        seen += weight * np.searchsorted(np.sort(run.events), cuts)
        expected += weight * share * len(run.events)
        total += weight * len(run.events)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = special.xlogy(seen, seen / expected) + special.xlogy(total - seen, (total - seen) / (total - expected))
    return bool(np.any((ratio > _EVIDENCE) & (seen < _MAX_REMAINING * expected) & (cuts > 2 * NOISE_S)))


def _quiet_below(runs: Sequence[_Delays]) -> tuple[float, float]:
    """The delay below which loss events are most surely rare, and the highest one below which they are as rare."""
    cuts = _cuts(runs)
    seen = np.sum([np.searchsorted(np.sort(run.events), cuts) for run in runs], axis=0)
    packets = np.maximum(np.sum([run.packets_below(cuts) for run in runs], axis=0), 1e-9)
    at_most = (seen + 1 + 2 * np.sqrt(seen + 1)) / packets
    surest = float(cuts[np.argmin(at_most)])
    # An overflow is few events but many losses, so the second keeps well clear of where events begin to pile up.
    highest = float(cuts[seen / packets <= at_most.min()][-1])
    return surest, max(min(surest, 0.96 * highest - NOISE_S), 0.9 * highest - NOISE_S)


def _beyond_background(runs: Sequence[_Delays], cut: float) -> list[Mask]:
    """Mark the losses above the cut, except as many of the lowest as the loss rate below it accounts for."""
    lost = np.array([np.count_nonzero(run.losses < cut) for run in runs])
    quiet = np.array([run.packets_below(np.array([cut]))[0] for run in runs])
    marks = []
    for run, run_lost, run_quiet in zip(runs, lost, quiet, strict=True):
        rate = run_lost / run_quiet if run_quiet > 0.2 * run.counts.sum() else lost.sum() / max(quiet.sum(), 1)
        background = run_lost + round(rate * (run.counts.sum() - run_quiet))
        marks.append(np.isfinite(run.losses) & (np.argsort(np.argsort(run.losses, kind="stable")) >= background))
    return marks


def _overflow_delay(run: _Delays) -> float | None:
    """The delay from which this run's buffer counts as full, if its losses pile up at the top of the delay's range.

    This finds a single overflow, such as slow start's, which is too few events for the test above.
    """
    known = run.losses[np.isfinite(run.losses)]
    if not len(known) or not len(run.packets):
        return None
    top = float(np.quantile(known, 0.9))
    full_s = 0.96 * top - NOISE_S
    share, beyond = 1 - run.packets_below(np.array([full_s, 1.05 * top + NOISE_S])) / run.counts.sum()
    above = np.count_nonzero(known >= full_s)
    if full_s < 3 * NOISE_S or share > 0.5 or beyond > _MAX_BEYOND:
        return None
    if above == len(known):
        return full_s if share ** len(run.events) < 0.2 or above >= _MIN_OVERFLOW else None
    expected = (len(known) - above) * share / (1 - share)
    clump = (len(known) - above) / max(int(np.count_nonzero(run.events < full_s)), 1) * run.together
    return full_s if above >= _MIN_OVERFLOW and above > 3 * expected + 5 * clump else None


def _managed(timeline: Timeline, run: _Delays) -> bool:
    """Whether the losses are those of active queue management that holds a busy queue steady.

    The delay then hardly varies, so it cannot show that loss depends on it. But the queue never empties, and the drops
    are frequent and more evenly spaced than chance would make them.
    """
    gaps = np.diff(timeline.transfer.packet_ordinals[timeline.transfer.losses["time"] >= timeline.steady_from])
    if len(gaps) < 40 or not len(run.packets):
        return False
    least, usual = np.quantile(run.packets, [0.1, 0.5], weights=run.counts, method="inverted_cdf")
    # Neighbouring gaps are compared, since the dropping rate drifts. For independent loss this averages one half.
    unevenness = np.mean(np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1]))
    even = 0 < unevenness < 0.5 - max(0.06, 1 / np.sqrt(len(gaps)))
    return bool(even and least > max(0.4 * usual, 2 * NOISE_S) and 2 < np.median(gaps) < 200)


def _ceiling(run: _Delays, met: Floats) -> float | None:
    """The delay of a full buffer, if that is where the drops lie. Active queue management drops below it."""
    if not len(met):
        return None
    low, middle, high = np.quantile(met, [0.25, 0.5, 0.75])
    beyond = 1 - run.packets_below(np.array([1.15 * high + NOISE_S]))[0] / run.counts.sum()
    return float(middle) if high - low < 0.2 * high + NOISE_S and beyond < _MAX_BEYOND else None


def _by_queue(runs: Sequence[_Delays]) -> list[LossAtDelay]:
    events = np.concatenate([run.events for run in runs])
    if len(events) < 5:
        return []
    packets, counts = (np.concatenate([getattr(run, name) for run in runs]) for name in ("packets", "counts"))
    cuts = _cuts(runs, np.array([0.2, 0.4, 0.6, 0.8, 0.92] if len(events) > 25 else [0.4, 0.8]))
    band = np.searchsorted(cuts, packets)
    hit = np.bincount(np.searchsorted(cuts, events), minlength=len(cuts) + 1)
    return [
        LossAtDelay(delay_s=np.median(packets[band == n]), rate=intervals.rate(hit[n], counts[band == n].sum()))
        for n in np.unique(band)
    ]


def _evidence(runs: Sequence[_Delays], congested: Sequence[Mask], *, managed: bool) -> QueueEvidence:
    typical = float(_cuts(runs, np.array([0.5]))[0])
    at_queue = np.concatenate([run.losses[marks] for run, marks in zip(runs, congested, strict=True)])
    others = np.concatenate(
        [run.losses[~marks & np.isfinite(run.losses)] for run, marks in zip(runs, congested, strict=True)]
    )
    at_queue_s, others_s = (float(np.median(delays)) if len(delays) else 0.0 for delays in (at_queue, others))
    below = sum(run.packets_below(np.array([others_s]))[0] for run in runs) / sum(run.counts.sum() for run in runs)
    return QueueEvidence(typical, len(at_queue), at_queue_s, managed, len(others), max(others_s, 0), 1 - below)


def find_congestion(timelines: Sequence[Timeline], judged: Sequence[Mask], *, shared: bool) -> Congestion:
    """Judge the marked losses of a path's runs. `shared` says that other traffic uses the bottleneck too."""
    bases = [base for timeline in timelines if (base := timeline.transfer.base_rtt_s) and len(timeline.rtt_samples)]
    congested = [np.zeros(len(marks), dtype=bool) for marks in judged]
    if not bases or not any(marks.any() for marks in judged):
        return Congestion(congested=congested)
    runs = [_delays(timeline, marks, min(bases)) for timeline, marks in zip(timelines, judged, strict=True)]
    if _depends_on_queue(runs):
        cut, highest = _quiet_below(runs)
        spared = sum(np.count_nonzero(run.events < cut) for run in runs)
        expected = sum(
            len(run.events) * run.packets_below(np.array([cut]))[0] / max(run.counts.sum(), 1) for run in runs
        )
        # A few losses seem to meet a short queue even when it was full: it can fill and drain between two of our
        # packets, most of all when others' bursts fill it.
        few = spared <= max(2, (_MAX_REMAINING if shared else _MAX_UNSEEN) * expected)
        congested = [marks.copy() for marks in judged] if few else _beyond_background(runs, highest)
    managed = [_managed(timeline, run) for timeline, run in zip(timelines, runs, strict=True)]
    for n, run in enumerate(runs):
        if managed[n]:
            congested[n] = judged[n].copy()
        elif (full_s := _overflow_delay(run)) is not None:
            congested[n] |= _beyond_background([run], full_s)[0]
    return Congestion(
        congested=congested,
        ceilings_s=[
            delay
            for n, run in enumerate(runs)
            if (delay := _ceiling(run, timelines[n].rtt_at_losses[congested[n]] - min(bases)))
        ],
        evidence=_evidence(runs, congested, managed=any(managed)),
        loss_by_queue=_by_queue(runs),
    )
