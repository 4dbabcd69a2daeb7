"""The rate and the bucket of a policer or a shaper, with their intervals."""

import math
from typing import NamedTuple

import numpy as np

from lossprint.analysis.diagnosis.calibration import calibration
from lossprint.analysis.diagnosis.features.loss.bucket import debts, rates_between_losses
from lossprint.analysis.diagnosis.features.loss.packets import Packets
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.analysis.transfer.timeline import NOISE_S
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.schema.summary.path import Policer

_EXACT = 0.45
"""A bucket that explains less is probably shared with traffic that the capture lacks."""
_SHARED = "no one bucket fits, as when other traffic shares it, so its rate is at least this"
_LEAST_SHAPED_PACKETS = 8


class Fitted(NamedTuple):
    """A figure, and in natural logarithms how loosely the data holds it. Calibration makes an interval of that."""

    value: float
    doubt: float

    def estimate(self, reach: float) -> Estimate:
        """With its interval."""
        factor = math.exp(min(reach * self.doubt, 5))
        return Estimate(self.value, self.value / factor, self.value * factor)


def found_empty(view: View) -> Floats:
    """1 for each loss that the fitted bucket would have dropped, to within a packet or two."""
    packets, bucket = view.packets, view.bucket
    return np.asarray(bucket.debts[packets.lost] >= 0.97 * bucket.cut.at - 1.5 * packets.size.max(), dtype=np.float64)


def policed(view: View) -> tuple[Fitted, Fitted] | None:
    """The rate in bits a second and the bucket in bytes, if one bucket fits."""
    packets, bucket = view.packets, view.bucket
    if bucket.cut.explained < _EXACT:
        return None
    # Each loss was a packet's worth short of tokens at the most, and the sender's own timing may be a little off.
    blur = packets.size.max() + bucket.bytes_per_s * NOISE_S / 10
    passed = np.ptp(packets.passed_bytes[packets.lost]) + blur
    return (
        Fitted(8 * bucket.bytes_per_s, bucket.play + blur / passed + 0.002),
        Fitted(bucket.cut.at, blur / bucket.cut.at + bucket.play / 10 + 0.005),
    )


def policer(view: View) -> Policer:
    """Between two of its drops a policer passes no more than its rate, which bounds that rate if no bucket fits."""
    if fitted := policed(view):
        reach = calibration().near_policer if view.is_near else calibration().policer
        rate, size = fitted[0].estimate(reach.rate), fitted[1].estimate(reach.bucket)
    else:
        rates = rates_between_losses(view.packets, 100)
        least = np.quantile(rates, 0.95) if len(rates) else view.packets_per_s * np.mean(view.packets.size)
        rate, size = Estimate(8 * float(least), reason=_SHARED), Estimate.unknown(_SHARED.partition(", so")[0])
    return Policer(rate_bps=rate, bucket_bytes=size, agreeing_share=float(found_empty(view).mean()))


def shaped(packets: Packets, rate_bps: float) -> Fitted | None:
    """The bucket of a queue that drains at this rate, if it has one.

    Behind a plain link, all by which the sender is ahead of the rate is waiting. Behind a shaper, a bucket's worth has
    passed. The first packets that queued show it best, before an error in the rate adds up.
    """
    bytes_per_s, packet_bytes = rate_bps / 8, packets.size.max()
    owed, waiting = debts(packets, bytes_per_s), packets.standing * bytes_per_s
    blur = packet_bytes + bytes_per_s * 2 * NOISE_S
    queued = (waiting > 3 * blur) & (packets.delay - packets.standing < packets.standing / 2) & ~packets.lost
    # A queue at a faster link before the shaper drains too soon to be seen in most of these.
    runs = np.split(np.arange(len(owed)), packets.firsts[1:])
    rows = np.concatenate([own[: max(len(own) // 3, 30)] for own in (run[queued[run]] for run in runs)])
    if len(rows) < 30:
        return None
    # A bin's delay is that of its quickest packet, so its debt is taken where that is least too.
    low, size, high = np.quantile((owed - waiting)[rows], [0.1, 0.3, 0.7])
    drift = 0.002 * float(np.median((packets.passed_bytes - packets.passed_bytes[packets.firsts][packets.run])[rows]))
    if size < _LEAST_SHAPED_PACKETS * packet_bytes + 3 * (blur + drift) or high - low > size / 2:
        return None
    return Fitted(float(size), float((blur + drift + high - low) / size))
