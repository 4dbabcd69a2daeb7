"""What tests share."""

import subprocess
import sys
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
