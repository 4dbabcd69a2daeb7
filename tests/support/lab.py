"""Small things to do in a lab."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path


def run(lab, host, *argv):
    return subprocess.run(lab.command(host, argv), capture_output=True, text=True, stdin=subprocess.DEVNULL)


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextmanager
def capturing(lab, host, file):
    """Capture a host's TCP headers while the block runs."""
    argv = ["tcpdump", "-i", "eth0", "-s", "128", "-B", "16384", "--immediate-mode", "-w", "-", "tcp"]
    with (
        file.open("wb") as out,
        subprocess.Popen(lab.command(host, argv), stdout=out, stderr=subprocess.PIPE) as tcpdump,
    ):
        try:
            assert b"listening" in tcpdump.stderr.readline()
            yield
            time.sleep(1)
        finally:
            tcpdump.terminate()
            tcpdump.communicate()
