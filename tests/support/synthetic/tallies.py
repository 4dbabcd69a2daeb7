"""Runs as `compare` sees them."""

import numpy as np

from lossprint.analysis.comparison.tallies import of_reading
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.schema.summary.tallies import RunTallies, Tally


def tallied(name="run", *, lost=100, sent=100_000, bps=1e7, error=0.001, **fields):
    """Ten seconds of TCP with independent losses. `error` is the relative standard error of its goodput."""
    return RunTallies(
        **{"streams": 1, "tcp": True, "duration_s": 10, "base_rtt_s": 0.04} | fields,
        name=name,
        loss=Tally(amount=lost, exposure=sent, variance=lost, freedom=7),
        goodput=Tally(amount=10 * bps, exposure=10, variance=(10 * bps * error) ** 2, freedom=7),
    )


def probed(rng, bursts, size=1, probes=5000):
    """Probes with about so many bursts of loss, of this mean size."""
    lost = np.zeros(probes, dtype=bool)
    for start in rng.integers(probes, size=rng.poisson(bursts)):
        lost[start : start + rng.geometric(1 / size)] = True
    return of_reading("log", LossTrace.of_probes("log", lost, None))
