"""A token bucket: it drops what runs too far ahead of its rate, and delays nothing.

Where others draw on the same bucket, no one bucket fits exactly. A packet is then still likelier to be lost the sooner
it follows one that passed, since fewer tokens have come in.
"""

import numpy as np

from lossprint.analysis.diagnosis.features.loss.policing import found_empty
from lossprint.analysis.diagnosis.features.loss.separation import leaning, surprise
from lossprint.analysis.diagnosis.features.loss.view import View
from lossprint.base.arrays import Floats


def _waited(view: View) -> float:
    """How much longer packets took when the bucket was nearly empty than when it was half full, as a logarithm."""
    packets, bucket = view.packets, view.bucket
    empty, full = packets.judged & (bucket.debts >= 0.9 * bucket.cut.at), bucket.debts < bucket.cut.at / 2
    if not (empty.any() and full.any()):
        return 0.0
    longer, shorter = (np.median(packets.delay[each]) + view.noise_s for each in (empty, full))
    return float(np.log(longer / shorter))


def evidence(view: View) -> dict[str, float]:
    """How loss depends on what was sent before, and not on delay."""
    packets, bucket = view.packets, view.bucket
    owed, packet_bytes = bucket.debts[packets.losses], packets.size.max()
    # In a queue, the bytes by which the sender is ahead are waiting. In a bucket they have passed.
    unqueued = np.clip(1 - np.median(packets.met[packets.losses]) * bucket.bytes_per_s / np.median(owed), 0, 1)
    passed = packets.latest(~packets.lost)
    # Gaps within a tenth of each other rank alike, so that a paced sender's tell nothing.
    closeness = -np.round(10 * np.log(np.abs(packets.time - packets.time[passed]) + 1e-6))
    after_a_loss = packets.judged & (passed >= 0) & (packets.since_loss[0] <= 4)
    onset_rate = np.count_nonzero(packets.onsets) / max(packets.count[packets.fresh].sum(), 1)
    at_one_debt = (np.abs(owed - np.median(owed)) < packet_bytes).astype(np.float64)
    return {
        "evidence of a bucket": np.log1p(bucket.cut.evidence),
        "explained by a bucket": np.sqrt(bucket.cut.explained),
        "explained by a bucket without a wait": np.sqrt(bucket.cut.explained) * np.exp(-2 * max(_waited(view), 0)),
        "onsets at an empty bucket": np.log1p(view.cut(bucket.debts, packets.fresh).evidence) * unqueued,
        "rank of onsets by debt": leaning(view.ranks(bucket.debts, packets.fresh)),
        "losses at one debt": leaning(at_one_debt, 0.3) * min(np.median(owed) / packet_bytes / 6, 1),
        "sharpness of the rate": -np.log(bucket.play + 1e-3),
        "wait at an empty bucket": _waited(view),
        "lost again when close behind": surprise(view.ranks(closeness, after_a_loss)),
        "onsets close behind": leaning(view.ranks(closeness, packets.fresh)),
        "grace before the first loss": np.log1p(packets.ordinal[packets.lost][0] * onset_rate),
    }


def marks(view: View) -> dict[str, Floats]:
    """Whether a bucket that fits well was empty at each loss."""
    empty, exactness = found_empty(view), np.clip(2 * view.bucket.cut.explained - 0.5, 0, 1)
    return {"bucket empty": exactness * empty, "bucket not empty": exactness * (1 - empty)}
