"""Users' own programs on a lab's hosts."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from lossprint.base.errors import LossprintError, warn
from lossprint.base.programs import require_program
from lossprint.collectors.lab.real_time import registry
from lossprint.collectors.lab.real_time.network import Lab

LAB_VARIABLE = "LOSSPRINT_LAB"

_OFFERED = "offered"
_LISTEN_WITHIN_S = 10.0
_DRAIN_WITHIN_S = 60.0
_GRACE_S = 1.0


def with_addresses(lab: Lab, argv: Sequence[str]) -> list[str]:
    """Put each host's address where a command says `{name}`. Other braces are left alone."""

    def address(match: re.Match[str]) -> str:
        return lab.address(match[1]) if match[1] in lab.hosts else match[0]

    return [re.sub(r"(?<!\$)\{([^{}]+)\}", address, word) for word in argv]


def run_in_foreground(argv: Sequence[str], variables: Mapping[str, str] | None = None) -> int:
    """Run a program on our own terminal, and return its exit status as a shell would give it."""
    program = subprocess.Popen(argv, env={**os.environ, **(variables or {})})
    try:
        status = program.wait()
    finally:
        # After Ctrl-C it has had the signal too, and may want to print its results.
        for stop in (program.terminate, program.kill):
            with suppress(subprocess.TimeoutExpired):
                program.wait(_GRACE_S)
            stop()
    return status if status >= 0 else 128 - status


@contextmanager
def serving(lab: Lab, host: str, script: str, *, client: str) -> Iterator[None]:
    """Run a shell command on `host`, and enter the block once it listens. Its output goes to standard error."""
    argv = lab.command(host, ["sh", "-c", *with_addresses(lab, [script])])
    server = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=sys.__stderr__, process_group=0)
    try:
        listening = _wait_until(lambda: bool(server.poll() or _sockets(lab, host, "-l")), _LISTEN_WITHIN_S)
        if server.returncode:
            raise LossprintError(
                f"The server ended with status {server.returncode} before it listened. Check: {script}"
            )
        if not listening:
            warn(f"The server has opened no TCP or UDP port after {_LISTEN_WITHIN_S:g} s. Going on without waiting.")
        yield
        # A client can end while its kernel is still sending what it wrote.
        if not _wait_until(lambda: all(row[3] == "0" for row in _sockets(lab, client)), _DRAIN_WITHIN_S):
            warn(f"Some data was still on its way {_DRAIN_WITHIN_S:g} s after the command ended, and did not arrive.")
        with suppress(subprocess.TimeoutExpired):
            server.wait(_GRACE_S)
    finally:
        server.kill()
        server.wait()


def _sockets(lab: Lab, host: str, *options: str) -> list[list[str]]:
    """A row for each TCP or UDP socket: protocol, state, bytes to read, bytes to send, and more."""
    argv = [require_program("ss", purpose="see when a server listens"), "-Htun", *options]
    listed = subprocess.run(lab.command(host, argv), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return [line.split() for line in listed.stdout.splitlines()]


def _wait_until(holds: Callable[[], bool], within_s: float) -> bool:
    deadline = time.monotonic() + within_s
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def offer(lab: Lab) -> str:
    """Let `find` choose this lab, which it never does with one that a measurement is using. Returns the lab's id."""
    (lab.folder / _OFFERED).touch()
    return lab.folder.name


def find(lab_id: str | None) -> Lab:
    """The lab with this id, or else the only one on offer."""
    offered = {folder.name: folder for folder in registry.live() if (folder / _OFFERED).exists()}
    if lab_id is None and len(offered) > 1:
        raise LossprintError(f"Several labs are up: {', '.join(offered)}. Choose one with --lab or {LAB_VARIABLE}.")
    if folder := offered.get(lab_id or next(iter(offered), "")):
        return Lab.attach(folder)
    which = f"The lab {lab_id} is not" if lab_id else "No lab of yours is"
    raise LossprintError(f"{which} up. Start one with `lossprint lab up`.")
