"""One guest as a process: started in a folder, watched, and ended."""

import json
import os
import re
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

from lossprint import _native
from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.collectors.lab.virtual_time.kernel import kernel_path, why_not_built

STALL_S = 120.0
"""A guest whose clock has not moved in this much real time has hung."""

_LOOK_EVERY_S = 0.2
_KEPT_BYTES = 20_000
_TRY_AGAIN = "Try again with fewer --jobs, or with --engine lab, ns2 or ns3."
_ERROR = re.compile(r"^error: (.*)", re.MULTILINE)
_TIME = re.compile(rb"time: ([0-9.]+)\n")
_ARGUMENTS = (
    # The kernel's log goes to its standard output.
    *("time-travel=inf-cpu", "con=null", "con0=null,fd:1", "quiet", "uml_dir=.", "mitigations=off"),
    # It sees this machine's files, and cannot change them. This machine resolves the name of the program.
    *("root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro", "init=/proc/self/cwd/guest"),
)
_WATCHDOG = "trap '' HUP TERM; read -r _; kill -KILL 0"
"""Ends the guest's process group when its input closes, as it does however this process dies."""
_SWEEPER = """trap '' HUP TERM; read -r _; for _ in 1 2 3; do command -p rm -rf -- "$1" && break; done"""
"""Removes a folder in the same way. A guest that is just being ended may still add a file."""


class StoppedError(Exception):
    """The caller asked for the guest to be ended."""


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A folder for one guest. It is removed after the block, or if this process is killed."""
    folder = Path(tempfile.mkdtemp(prefix="lossprint-guest-"))
    command = ["/bin/sh", "-c", _SWEEPER, "sh", str(folder)]
    sweeper = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0)
    try:
        yield folder
    finally:
        sweeper.communicate(b"\n")


def run_guest(
    plan: Mapping[str, Any],
    folder: Path,
    *,
    memory_bytes: int,
    stop: threading.Event | None = None,
    tell: Callable[[float], None] = lambda _: None,
    stall_s: float = STALL_S,
) -> None:
    """Run a plan to its end, leaving its files in `folder`. `tell` is given the guest's time now and then."""
    if reason := why_not_built():
        raise LossprintError(reason)
    try:
        (folder / "plan.json").write_text(json.dumps(plan))
        for name, content in zip(("guest", "link.so"), _native.guest_files(), strict=True):
            (folder / name).write_bytes(content)
            (folder / name).chmod(0o700)
        guest = subprocess.Popen(
            [kernel_path(), f"mem={memory_bytes >> 20}M", *_ARGUMENTS],
            cwd=folder,
            # Its memory goes here too, as a container's /dev/shm is small and forbids running code.
            env=os.environ | {"TMPDIR": "."},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
    except OSError as error:
        raise _explained(f"{error.strerror}: {error.filename or folder}", folder) from error
    with guest, ExitStack() as ending:
        watchdog = subprocess.Popen(["/bin/sh", "-c", _WATCHDOG], stdin=subprocess.PIPE, process_group=guest.pid)
        ending.callback(watchdog.communicate)
        # The guest is not yet waited for, so its id still names this group.
        ending.callback(os.killpg, guest.pid, signal.SIGKILL)
        assert guest.stdout
        said = _follow(guest.stdout, stop or threading.Event(), tell, stall_s)
    if _ERROR.search(said) or not (folder / "flows.jsonl").exists():
        raise _explained(said, folder)


def _follow(output: IO[bytes], stop: threading.Event, tell: Callable[[float], None], stall_s: float) -> str:
    """All that the guest prints, apart from its time."""
    said, guest_s, stalled_s = b"", -1.0, 0.0
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while not stop.is_set():
            began = time.monotonic()
            ready = selector.select(_LOOK_EVERY_S)
            # Any longer, and it was this process that stood still, as after Ctrl-Z.
            stalled_s += min(time.monotonic() - began, _LOOK_EVERY_S)
            if ready:
                if not (more := os.read(output.fileno(), 65536)):
                    return said.decode(errors="replace")
                if (latest_s := max(map(float, _TIME.findall(more)), default=guest_s)) > guest_s:
                    guest_s, stalled_s = latest_s, 0.0
                    tell(guest_s)
                said = (said + _TIME.sub(b"", more))[-_KEPT_BYTES:]
            if stalled_s > stall_s:
                raise LossprintError(f"The virtual guest stood still for {stall_s:g} s, and was ended. {_TRY_AGAIN}")
    raise StoppedError


def _explained(said: str, folder: Path) -> LossprintError:
    """The cause and the remedy, from what a guest that failed has printed."""
    if re.search("No space left on device|Disk quota exceeded|ran out of space", said):
        return LossprintError(
            f"The virtual guest ran out of room in {folder.parent}, where it keeps its memory and its captures. "
            "Free some space, or set TMPDIR to another folder."
        )
    if "noexec" in said:
        return LossprintError(
            f"The virtual guest cannot run in {folder.parent}, which is mounted noexec. Set TMPDIR to another folder."
        )
    if re.search("out of memory|deadlocked on memory", said, re.IGNORECASE):
        return LossprintError("The virtual guest ran out of memory. Give a lower rate, delay or queue, or fewer flows.")
    if error := _ERROR.search(said):
        reason = re.sub(r" \(os error \d+\)", "", error[1]).strip().rstrip(".")
        return LossprintError(f"The virtual guest failed: {reason}.")
    lines = [line.strip() for line in said.splitlines() if line.strip() and "is not on tmpfs" not in line]
    reason = (re.findall(r"Kernel panic - not syncing: (.*)", said) or lines[-1:] or ["it said nothing"])[0]
    if (folder / DROPS_FILE).exists():
        return LossprintError(
            f"The virtual guest ended early ({reason}), as it does when it is killed or this machine lacks memory. "
            f"{_TRY_AGAIN}"
        )
    return LossprintError(
        f"The virtual guest could not run ({reason}). This machine must allow ptrace, and let {kernel_path()} run. "
        "If it does, delete that file and run `lossprint build-kernel`."
    )
