"""A lasting change in the loss rate.

The packets are cut into blocks, whose ranks show a step without any law for their losses. Neighbouring blocks may be
alike by chance, so the two levels must also differ by a factor of two, with intervals that do not meet.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from lossprint.analysis.bursts.grouping import axes
from lossprint.analysis.bursts.rates import dispersion
from lossprint.analysis.diagnosis.features.evidence import moments
from lossprint.analysis.inputs.trace import LossTrace, end_to_end, runs_among
from lossprint.analysis.stats import intervals
from lossprint.analysis.stats.change import Series, find_changes
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.schema.settings import by_setting
from lossprint.schema.summary.findings import Finding

_BLOCKS = 32
_FEWEST_LOSSES = 20
_LEVEL = 0.003
_FACTOR = 2


def find(traces: Sequence[LossTrace]) -> Finding | None:
    """The last change, among the runs of the commonest setting."""
    usable = [trace for trace in traces if trace.time and trace.packets and trace.packets.edges_known]
    runs = max(by_setting(usable, lambda trace: trace.setting).values(), key=len, default=[])
    runs = sorted(runs, key=lambda run: run.time.start if run.time else 0)
    if sum(run.count for run in runs) < _FEWEST_LOSSES:
        return None
    lost, begins = end_to_end(axes(runs, "packets"))
    counts, edges = np.histogram(lost, _BLOCKS, (0, begins[-1]))
    (changes,) = find_changes([Series(counts[:, None].astype(float), np.zeros(_BLOCKS, dtype=np.int64))], rate=_LEVEL)
    places = [_likeliest(lost, edges, change.run) for change in changes]
    for earlier, place in reversed(list(zip([0.0, *places], places, strict=False))):
        before, after = _rate(lost, earlier, place), _rate(lost, place, float(begins[-1]))
        low, high = sorted((before, after), key=lambda rate: rate.value or 0)
        if (high.value or 0) >= _FACTOR * (low.value or 0) and (high.low or 0) > (low.high or 1):
            run = runs[number := int(np.searchsorted(begins, place, side="right")) - 1]
            time = _time_of(run, place - begins[number])
            return Finding(
                kind="changed",
                evidence=moments(run.name, np.array([time])),
                weight=0.2,
                time=round(time, 3),
                loss_rate_before=before,
                loss_rate_after=after,
            )
    return None


def _likeliest(lost: Floats, edges: Floats, block: int) -> float:
    """The packet, within two blocks, at which a step explains the losses best."""
    start, end = edges[block - 2], edges[block + 2]
    near = lost[(lost >= start) & (lost < end)]
    places = np.unique(np.concatenate([near, near + 1, [edges[block]]]))
    before = np.searchsorted(near, places)
    rates = [(np.searchsorted(lost, edges[block]) + 0.5) / (edges[block] + 1)]
    rates.append((len(lost) - np.searchsorted(lost, edges[block]) + 0.5) / (edges[-1] - edges[block] + 1))
    gain = before * np.subtract(*special.logit(rates)) + (places - start) * np.subtract(*np.log1p(np.negative(rates)))
    return float(places[np.argmax(gain)])


def _rate(lost: Floats, start: float, end: float) -> Estimate:
    own = lost[(lost >= start) & (lost < end)] - start
    spread = dispersion(own, end - start, runs_among(own)[1], whole=True)
    return intervals.share(len(own) / spread, (end - start) / spread)


def _time_of(run: LossTrace, packet: float) -> float:
    assert run.time is not None
    assert run.packets is not None
    times, counts = ((run.time.start, run.time.end), (0, run.packets.end)) if run.sent is None else run.sent.T
    return float(np.interp(packet, counts, times))
