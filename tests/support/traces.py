"""Loss traces with a known law."""

import numpy as np

from lossprint.analysis.inputs.trace import Axis, LossTrace


def timed(times, start=None, end=None, **options):
    """A trace of these loss times. Without a start and an end, only the losses are known."""
    times = np.asarray(times, dtype=float)
    edges = (
        {"start": times[0], "end": times[-1], "edges_known": False} if start is None else {"start": start, "end": end}
    )
    return LossTrace(name="test", time=Axis(at=times, **edges, **options))


def bursty_times(rng, count, *, size=4, within_s=0.05, between_s=20.0, sd_s=6.0):
    """Geometric bursts with exponential gaps inside them and normal gaps between them."""
    long = np.maximum(rng.normal(between_s, sd_s, count), between_s / 20)
    return np.cumsum(np.where(rng.random(count) < 1 - 1 / size, rng.exponential(within_s, count), long))


def short_runs(rng, runs, duration_s):
    """Windows on that process, each opened at a random moment."""
    windows = (bursty_times(rng, 400) - rng.uniform(300, 600) for _ in range(runs))
    return [timed(times[(times > 0) & (times < duration_s)], 0, duration_s) for times in windows]
