"""The time and memory of a full analysis, beside the paper's three tests done with SciPy and statsmodels."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from tests.support import LOSSPRINT
from tests.support.traces import bursty_times

TARGETS = {9_263: (10, 1000), 1_000_000: (90, 1000)}
"""Seconds and megabytes, by the number of losses."""


def _cost(*command: object) -> tuple[float, float]:
    """CPU seconds, which other work on the machine hardly changes, and peak megabytes."""
    env = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=env)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def _recipe(table: str) -> None:
    from scipy import stats
    from statsmodels.tsa.stattools import bds

    gaps = np.diff(np.loadtxt(table, skiprows=1))
    stats.goodness_of_fit(stats.expon, gaps[gaps < 1], known_params={"loc": 0}, n_mc_samples=999, rng=0)
    stats.goodness_of_fit(stats.norm, gaps[gaps >= 1], n_mc_samples=999, rng=0)
    bds(gaps, 2, distance=1.0)


def main() -> int:
    missed = False
    print("| Losses | CPU time | Memory | Time over the peer's | Memory over the peer's |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        table = Path(scratch, "losses.csv")
        for count, (most_s, most_mb) in TARGETS.items():
            np.savetxt(table, bursty_times(np.random.default_rng(1), count), fmt="%.6f", header="time", comments="")
            time_s, memory_mb = _cost(LOSSPRINT, "fit", table, "--out", scratch)
            ratios = "- | -"  # The peer's BDS test needs memory that grows with the square of the count.
            if count < 20_000:
                peer_s, peer_mb = _cost(sys.executable, "-m", "benchmarks.analysis", table)
                ratios = f"{time_s / peer_s:.2f} | {memory_mb / peer_mb:.2f}"
            print(f"| {count:,} | {time_s:.1f} s | {memory_mb:.0f} MB | {ratios} |", flush=True)
            missed |= time_s > most_s or memory_mb > most_mb
    return int(missed)


if __name__ == "__main__":
    sys.exit(_recipe(sys.argv[1]) if sys.argv[1:] else main())
