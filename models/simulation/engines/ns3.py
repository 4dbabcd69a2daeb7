"""Compiles C++ against the installed ns-3."""

import subprocess
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.models.export.targets.ns3 import LIBRARIES


def compile_ns3(source: Path) -> Path:
    """Build a program beside its source file, and return its path."""
    compiler = require_program("g++", purpose="compile a simulation for ns-3")
    program = source.with_suffix("")
    command = [compiler, "-std=c++17", "-O1", str(source), "-o", str(program), *LIBRARIES]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return program
    if "ns3/error-model.h" in done.stderr or "cannot find -lns3" in done.stderr:
        raise LossprintError(
            "ns-3 is not installed. It is needed to simulate in ns-3. "
            "On Debian or Ubuntu, run: sudo apt-get install libns3-dev"
        )
    complaint = "\n".join([line for line in done.stderr.splitlines() if "error" in line][:5])
    raise LossprintError(
        f"The simulation does not compile against this ns-3. It is known to work with ns-3.37. g++ said:\n{complaint}"
    )
