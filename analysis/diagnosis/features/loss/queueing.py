"""What the delays at a path's losses show of its queue."""

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.diagnosis.features.loss.separation import surprise
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.timeline import NOISE_S
from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.schema.summary.path import LossAtDelay, QueueEvidence

_MOST_BEYOND = 0.04  # No packet waits longer than a full buffer, but a few ACKs are late.
_EVEN = -2.0  # As `surprise` has it: over three standard errors.


def _unevenness(places: Floats, series: Ints) -> Floats:
    gaps = np.diff(places)
    usable = (series[2:] == series[:-2]) & (np.minimum(gaps[1:], gaps[:-1]) > 1)
    return np.asarray((np.abs(np.diff(gaps)) / (gaps[1:] + gaps[:-1]))[usable])


def unevenness_of_gaps(view: View) -> Floats:
    """Of each two neighbouring gaps between losses. Under independent loss it is uniform from 0 to 1.

    RED spaces its drops among all packets, and fq_codel among each flow's. This takes whichever is more even.
    """
    packets = view.packets
    flows = packets.run * (packets.flow.max() + 1) + packets.flow
    order = np.argsort(flows, kind="stable")
    lost = packets.losses[order]
    by_flow = _unevenness(np.cumsum(packets.count[order])[lost], flows[order][lost])
    return min(by_flow, _unevenness(packets.ordinal[packets.losses], packets.run[packets.losses]), key=surprise)


def buffer_end(view: View) -> tuple[float, float]:
    """The delay at which the deep losses pile up, and from 0 to 1 how like the end of a buffer that is."""
    packets = view.packets
    met = packets.met[packets.lost]
    at_s = float(np.quantile(met, 0.85))
    reach_s = 0.08 * max(at_s - view.floor_s, 0) + 0.3 * view.noise_s
    piled = np.count_nonzero(np.abs(met - at_s) < reach_s)
    usual = np.average(packets.delay > at_s - reach_s, weights=packets.count)
    beyond = np.average(packets.standing > at_s + reach_s, weights=packets.count)
    odds = piled / (len(met) - piled + 2) * (1 - usual) / (usual + 0.01)
    return at_s, float(np.clip(np.log(odds + 1e-9) / 2, 0, 1) * np.exp(-50 * beyond)) * view.realness(at_s)


def ceilings_s(view: View, congested: Mask) -> list[float]:
    """The delay of a full buffer, in each run whose drops lie there. Active queue management drops below it."""
    packets, found = view.packets, []
    for rows in np.split(np.arange(len(congested)), packets.firsts[1:]):
        if len(met := packets.met[rows][congested[rows]]):
            low, middle, high = np.quantile(met, [0.25, 0.5, 0.75])
            beyond = np.average(packets.delay[rows] > 1.15 * high + NOISE_S, weights=packets.count[rows])
            deep = middle > 0.7 * packets.delay[rows][packets.opening[rows]].max(initial=0)
            if high - low < 0.2 * high + NOISE_S and beyond < _MOST_BEYOND and deep:
                found.append(float(middle))
    return found


def _quantiles(view: View, shares: list[float]) -> Floats:
    return np.quantile(view.packets.delay, shares, weights=view.packets.count, method="inverted_cdf")


def loss_by_queue(view: View) -> list[LossAtDelay]:
    """The rate at which bursts of loss began, in a few bands of delay."""
    packets = view.packets
    delay, count, lost = packets.delay[packets.fresh], packets.count[packets.fresh], packets.lost[packets.fresh]
    if lost.sum() < 5:
        return []
    band = np.searchsorted(_quantiles(view, [0.2, 0.4, 0.6, 0.8, 0.92] if lost.sum() > 25 else [0.4, 0.8]), delay)
    return [
        LossAtDelay(delay_s=np.median(delay[own]), rate=intervals.rate(lost[own].sum(), count[own].sum()))
        for own in (band == number for number in np.unique(band))
    ]


def delays_met(view: View, labels: NDArray[np.str_]) -> QueueEvidence:
    """`labels` has the cause of each lost row of the packets."""
    packets = view.packets
    at_queue, others = packets.met[labels == "congestion"], packets.met[labels == "systemic"]
    at_queue_s, others_s = (float(np.median(met)) if len(met) else 0.0 for met in (at_queue, others))
    return QueueEvidence(
        typical_s=float(_quantiles(view, [0.5])[0]),
        at_queue=len(at_queue),
        at_queue_s=at_queue_s,
        managed=surprise(unevenness_of_gaps(view)) < _EVEN and not ceilings_s(view, labels == "congestion"),
        others=len(others),
        others_s=others_s,
        share_delayed_more=float(np.average(packets.delay > others_s, weights=packets.count)),
    )
