"""What tests share."""

import io
import logging
import signal
import subprocess
import sys
import time
import warnings
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
FIXTURES = ROOT / "tests" / "fixtures"
LOSSPRINT = Path(sys.executable).with_name("lossprint")


def cli(*words, status=0, **options):
    """Run the installed command, and check its exit status and that it shows no traceback."""
    done = subprocess.run([LOSSPRINT, *map(str, words)], capture_output=True, text=True, check=False, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def invoke(*words, status=0):
    """Like `cli`, but in this process, which spares loading the libraries again."""
    from lossprint.cli.main import main

    arguments, code = ["lossprint", *map(str, words)], 0
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    log = logging.getLogger("lossprint")
    level = log.level
    # The program sets up signals, logging and warnings for a process of its own.
    with (
        mock.patch.object(sys, "argv", arguments),
        mock.patch.object(signal, "signal"),
        mock.patch.multiple(log, handlers=[], propagate=True),
        warnings.catch_warnings(),
        redirect_stdout(out),
        redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code or 0
        finally:
            log.setLevel(level)
    done = subprocess.CompletedProcess(arguments, code, *(text.buffer.getvalue().decode() for text in (out, err)))
    assert code in (status if isinstance(status, tuple) else (status,)), done.stderr
    return done


def wait_until(holds, within_s=120):
    """Return the first true value of `holds()`. The limit allows for a busy machine."""
    deadline = time.monotonic() + within_s
    while not (value := holds()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
