"""Runs Tcl in the stock ns-2 simulator."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program

_LARGEST_SEED = 2**31 - 2


def seed_tcl(seed: int) -> str:
    """The line that seeds every random stream made after it.

    ns-2's generator is linear and takes 0 to mean "use the clock", so small seeds are scattered over its range first.
    """
    return f"$::defaultRNG seed {np.random.default_rng(seed).integers(1, _LARGEST_SEED)}\n"


def run_ns2(script: str, *, timeout_s: float | None = None) -> str:
    """Run a script in a scratch folder and return what it prints."""
    ns = require_program("ns", purpose="simulate in ns-2")
    with tempfile.TemporaryDirectory(prefix="lossprint-ns2-") as folder:
        Path(folder, "script.tcl").write_text(script, encoding="utf-8")
        return run_simulator("ns-2", [ns, "script.tcl"], folder=Path(folder), timeout_s=timeout_s)


def run_simulator(name: str, command: list[str], *, folder: Path, timeout_s: float | None = None) -> str:
    """Run a simulator and return what it prints, or raise an error that quotes its complaint."""
    try:
        done = subprocess.run(
            command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout_s
        )
    except subprocess.TimeoutExpired:
        raise LossprintError(f"{name} did not finish in {timeout_s:g} s. Simulate a shorter or slower run.") from None
    if done.returncode:
        complaint = "\n".join((done.stderr.strip() or done.stdout.strip()[-500:]).splitlines()[:12])
        raise LossprintError(f"{name} failed with status {done.returncode}. It said:\n{complaint}")
    return done.stdout
