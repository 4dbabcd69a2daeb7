"""How likely the loss is to begin at each hop, given how many of each hop's probes were answered.

The share that the path has lost by a hop never falls from one hop to the next. The destination shows that share.
A router shows it too, or any greater one if it leaves out replies of its own. So the shares form a hidden chain, and
one pass each way over a grid of them gives every posterior.

Counts are taken as binomial even where losses come in bursts. All hops are probed in the same moments, so a burst
adds to every hop behind it alike, and the differences between hops vary no more than with independent loss.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lossprint.base.arrays import Floats

_SHARES = np.append(0.0, special.expit(np.arange(-16, 8, 0.04)))
_WIDTHS = np.gradient(_SHARES)

_ANY_LOSS = 0.5
"""The prior that a path loses. Each hop is as likely as any other to be the first that does."""
_MORE_LOSS = 0.03
"""That a later hop adds to it."""
_OWN_LOSS = 0.25
"""That a router leaves out replies."""
_PATH_PRIOR = _WIDTHS / (_SHARES + 1e-5)
"""Every order of magnitude is as likely as any other."""
_OWN_PRIOR = _WIDTHS * (0.75 + 0.25 / np.log(1e3) / (_SHARES + 1e-3))
"""A router that limits its replies mostly leaves out many."""

_MOST_LOSSES, _MOST_PROBES = 300, 1e6
"""More are scaled down. Each hop's replies have their own way back, so slight differences mean nothing."""
_NEGLIGIBLE = 0.1
"""A hop whose share is this far below the destination's is not where the path's loss begins."""


@dataclass(frozen=True)
class Posterior:
    """A probability for each hop."""

    begins: Floats
    """That the loss begins there. They add up to 1, and are all alike if the destination lost nothing."""
    adds: Floats
    """That the path loses there."""
    limits: Floats
    """That it leaves out replies of its own."""


def posterior(sent: Floats, lost: Floats) -> Posterior:
    """The last hop is the destination."""
    count, share = len(sent), lost[-1] / sent[-1]
    scale = 1 / np.maximum(1, sent * max(share / _MOST_LOSSES, 1 / _MOST_PROBES))[:, None]
    logs = scale * (special.xlogy(lost[:, None], _SHARES) + special.xlog1py((sent - lost)[:, None], -_SHARES))
    plain = np.exp(logs - logs.max(axis=1, keepdims=True))
    own = _OWN_LOSS * _mean_above(plain, _OWN_PRIOR)
    own[-1] = 0
    seen = (1 - _OWN_LOSS) * plain + own + 1e-200

    rises = np.full((count, len(_SHARES)), _MORE_LOSS)
    rises[:, 0] = _ANY_LOSS / (count - _ANY_LOSS * np.arange(count))
    ahead = np.ones_like(seen)  # The likelihood of the later hops, by this hop's share.
    for hop in range(count - 1, 0, -1):
        then = seen[hop] * ahead[hop]
        ahead[hop - 1] = (1 - rises[hop]) * then + rises[hop] * _mean_above(then, _PATH_PRIOR)
        ahead[hop - 1] /= ahead[hop - 1].max()

    so_far, rows = (_SHARES == 0).astype(np.float64), []
    for hop in range(count):
        risen = _PATH_PRIOR * np.append(0, np.cumsum(rises[hop] * so_far / _sum_above(_PATH_PRIOR))[:-1])
        before = (1 - rises[hop]) * so_far + risen
        so_far = before * seen[hop]
        whole = so_far * ahead[hop]
        parts = whole[_NEGLIGIBLE * share < _SHARES], risen * seen[hop] * ahead[hop], before * own[hop] * ahead[hop]
        rows.append([part.sum() / whole.sum() for part in parts])
        so_far /= so_far.sum()
    carries, adds, limits = np.array(rows).T
    begins = np.maximum(np.diff(carries, prepend=0), 1e-12) if share else np.ones(count)
    return Posterior(begins / begins.sum(), adds, limits)


def _sum_above(values: Floats) -> Floats:
    """For each share, the sum over all greater ones. It is never quite 0."""
    sums = np.full_like(values, 1e-250)
    sums[..., :-1] += np.cumsum(values[..., :0:-1], axis=-1)[..., ::-1]
    return sums


def _mean_above(likelihood: Floats, prior: Floats) -> Floats:
    means = _sum_above(likelihood * prior) / _sum_above(prior)
    means[..., -1] = likelihood[..., -1]
    return means
