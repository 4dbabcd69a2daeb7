"""One guest as a process: started in a folder, watched, and ended."""

import json
import os
import re
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from lossprint import _native
from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.virtual_time.kernel import kernel_path, why_not_built

STALL_S = 120.0
"""A guest whose clock has not moved in this much real time has hung."""

_LOOK_EVERY_S = 0.2
_KEPT_BYTES = 20_000
_ARGUMENTS = (
    *("time-travel=inf-cpu", "con=null", "stderr=1", "console=stderr", "quiet", "uml_dir=.", "mitigations=off"),
    # It sees this machine's files, and cannot change them. This machine resolves the name of the program.
    *("root=/dev/root", "rootfstype=hostfs", "rootflags=/", "ro", "init=/proc/self/cwd/guest"),
)
_WATCHDOG = "trap '' TERM; read -r _; kill -KILL 0"
"""Ends the guest's process group when its input closes, as it does however this process dies."""


class StoppedError(Exception):
    """The caller asked for the guest to be ended."""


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
        raise _cannot_run(f"{error.strerror}: {error.filename or folder}") from error
    with guest:
        try:
            watchdog = subprocess.Popen(["/bin/sh", "-c", _WATCHDOG], stdin=subprocess.PIPE, process_group=guest.pid)
            assert guest.stdout
            said = _follow(guest.stdout, stop or threading.Event(), tell, stall_s)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(guest.pid, signal.SIGKILL)
    watchdog.communicate()
    if reasons := re.findall(r"^error: (.*)", said, re.MULTILINE):
        raise LossprintError(f"The virtual guest failed: {reasons[0].strip().rstrip('.')}.")
    if not (folder / "flows.jsonl").exists():
        panics = re.findall(r"Kernel panic - not syncing: (.*)", said)
        raise _cannot_run((panics or said.strip().splitlines()[-1:] or ["it said nothing"])[0])


def _follow(output: IO[bytes], stop: threading.Event, tell: Callable[[float], None], stall_s: float) -> str:
    """All that the guest prints, apart from its time."""
    said, moved_at = b"", time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(output, selectors.EVENT_READ)
        while not stop.is_set():
            if selector.select(_LOOK_EVERY_S):
                if not (more := os.read(output.fileno(), 65536)):
                    return said.decode(errors="replace")
                if times := re.findall(rb"time: ([0-9.]+)\n", more):
                    moved_at = time.monotonic()
                    tell(float(times[-1]))
                said = (said + re.sub(rb"time: [0-9.]+\n", b"", more))[-_KEPT_BYTES:]
            if time.monotonic() - moved_at > stall_s:
                raise LossprintError(
                    f"The virtual guest made no progress for {stall_s:g} s, and was ended. "
                    "Try again with fewer --jobs, or with --engine lab or ns2."
                )
    raise StoppedError


def _cannot_run(reason: str) -> LossprintError:
    return LossprintError(
        f"The virtual guest could not run ({reason.strip()}). It needs ptrace, and room in a TMPDIR from which "
        "programs may run."
    )
