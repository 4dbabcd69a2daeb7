"""Small things to do in a lab."""

import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path


def run(lab, host, *argv):
    return subprocess.run(lab.command(host, argv), capture_output=True, text=True, stdin=subprocess.DEVNULL)


def processes_on(lab, host):
    """The ids of the processes in a host's network namespace."""
    # Another user's ns/net takes CAP_SYS_PTRACE to read, which a container lacks. Each namespace has its own net/dev.
    devices = int(run(lab, host, "stat", "--format=%i", "/proc/self/net/dev").stdout)
    found = []
    for process in Path("/proc").iterdir():
        with suppress(OSError):
            if process.name.isdigit() and (process / "net/dev").stat().st_ino == devices:
                found.append(int(process.name))
    return found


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
