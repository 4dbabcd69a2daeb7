"""What tests share."""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
LOSSPRINT = Path(sys.executable).with_name("lossprint")


def cli(*words, status=0, **options):
    """Run the installed command, and check its exit status and that it shows no traceback."""
    done = subprocess.run([LOSSPRINT, *map(str, words)], capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def wait_until(holds, within_s=120):
    """Return the first true value of `holds()`. The limit allows for a busy machine."""
    deadline = time.monotonic() + within_s
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
