"""What the tests left on the machine. Other people's labs and programs may be running beside them."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from lossprint.collectors.lab.congestion import loader
from lossprint.collectors.lab.real_time import registry

_MARK = "LOSSPRINT_TEST_RUN"
_LINGER_S = 30
"""A shared SSH connection waits a few seconds for another run before it ends."""


class Leftovers:
    """Made before the tests start. Every process that they start inherits its mark."""

    def __init__(self):
        self._mark = os.environ[_MARK] = secrets.token_hex(8)

    def processes(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (process / "cmdline").read_bytes().replace(b"\0", b" ").decode(errors="replace")
                # Python's own helper lasts as long as the process that used multiprocessing.
                if self._mark.encode() in (process / "environ").read_bytes() and "resource_tracker" not in command:
                    found.append(f"process {process.name}: {command[:200]}")
        return found

    def find(self):
        """One line for each. Dead labs and abandoned congestion controls are removed as they are counted."""
        deadline = time.monotonic() + _LINGER_S
        while (found := self.processes()) and time.monotonic() < deadline:
            time.sleep(0.2)
        if Path("/proc/self/ns/net").exists():
            found += ["a dead lab"] * registry.sweep()
            found += [f"congestion control {name}" for name in loader.sweep()]
        return found
