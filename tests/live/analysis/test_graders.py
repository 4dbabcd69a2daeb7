"""The reference captures' own graders, which start the installed command once for each capture."""

import subprocess
import sys

import pytest

from tests.support import LOSSPRINT, SHARED

TRUTH = SHARED / "truth"


@pytest.mark.shared
@pytest.mark.parametrize(
    ("limits", "arguments"),
    [
        ("--min-mean 0.985 --min-f1 0.92 --min-timely 0.98", "{sender}"),
        ("--min-f1 0.999 --min-timely 0.98", "{sender} --receiver {receiver}"),
        ("--min-mean 0.95", "{receiver}"),
    ],
    ids=["sender", "both", "receiver"],
)
def test_the_reference_transfers_are_scored_well(limits, arguments):
    command = [sys.executable, TRUTH / "score", *limits.split(), "--", LOSSPRINT, "losses", *arguments.split()]
    done = subprocess.run([*command, "--format", "csv"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.shared
def test_other_peoples_captures_have_tsharks_packet_and_byte_counts():
    done = subprocess.run([sys.executable, SHARED / "public/check", LOSSPRINT], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.shared
def test_fitted_models_imitate_real_links():
    done = subprocess.run([sys.executable, SHARED / "traces/score"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
