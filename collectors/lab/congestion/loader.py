"""Loads a congestion control for the length of a `with` block.

Loading is machine-wide, so each load has a name of its own, is never made the default, and is undone by a small
shell process (hold.sh) as soon as its owner lets go or dies. What a killed holder leaves, the next one removes.
"""

import base64
import functools
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.programs import find_program, how_to_install, require_program
from lossprint.collectors.lab.congestion.schemes import Scheme, parse

Command = Callable[[list[str]], Sequence[str]]
"""Turns a command line into one that runs it as root on the sending host."""

_HERE = Path(__file__).parent
_UNLOAD_WITHIN_S = 20.0
_GIST_CHARACTERS = 160
_NEEDS = "That takes root, bpftool, and Linux 5.13 or later built with CONFIG_DEBUG_INFO_BTF and CONFIG_BPF_JIT."
_INSTEAD = "Otherwise choose one of the kernel's own, such as reno."


def why_no_ebpf() -> str | None:
    """None if this machine seems able to load the congestion controls. Otherwise the reason and the remedy."""
    what = "The fractional, combined, multtcp and scalable congestion controls"
    if sys.platform != "linux" or not Path("/sys/kernel/btf/vmlinux").exists():
        return f"{what} need a Linux kernel built with CONFIG_DEBUG_INFO_BTF, as most distributions' are. {_INSTEAD}"
    if os.geteuid() != 0:
        return f"{what} are loaded into the kernel, which only root may do. Run as root. {_INSTEAD}"
    for program in ("clang", "bpftool"):
        if not find_program(program):
            return f"{what} need {program}. On Debian or Ubuntu, run: {how_to_install(program)}"
    return None


@contextmanager
def loaded(
    control: str | Scheme, *, streams: int = 1, command: Command | None = None, deadline_s: float | None = None
) -> Iterator[str]:
    """Yield the name by which sockets choose `control`. A name of the kernel's own is yielded as it is.

    `streams` is the number of parallel streams, which `fractional` and `combined` share their growth among. Without
    `command` the sending host is this machine, or a lab on it. After `deadline_s` the host unloads unasked, which
    covers a cut connection. Sockets that have already chosen it keep it until they close.
    """
    scheme = parse(control, streams=streams) if isinstance(control, str) else control
    if scheme is None:
        yield str(control)
        return
    if command is None and (reason := why_no_ebpf()):
        raise LossprintError(reason)
    program = base64.b64encode(_compile(scheme)) + b"\n"
    argv = _script("hold", str(math.ceil(deadline_s or 0)))
    with tempfile.TemporaryFile() as said:
        # A session of its own lets the holder outlive a SIGKILL to our process group, and clean up.
        holder = subprocess.Popen(
            command(argv) if command else argv,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=said,
            start_new_session=True,
        )
        assert holder.stdin and holder.stdout  # noqa: PT018
        try:
            with suppress(BrokenPipeError):
                holder.stdin.write(program)
                holder.stdin.flush()
            if not (name := holder.stdout.readline().decode().strip()):
                said.seek(0)
                reason = _gist(said.read())
                raise LossprintError(
                    f"The sending host could not load the congestion control ({reason}). {_NEEDS} {_INSTEAD}"
                )
            yield name
        finally:
            _release(holder)
            if holder.returncode < 0 and command is None:
                sweep()


def sweep() -> list[str]:
    """Unload what killed processes left on this machine, and return the names."""
    if why_no_ebpf():
        return []
    return subprocess.run(_script("sweep"), capture_output=True, text=True, stdin=subprocess.DEVNULL).stdout.split()


def _script(*arguments: str) -> list[str]:
    return ["sh", "-c", (_HERE / "hold.sh").read_text(), "lossprint-congestion", *arguments]


def _release(holder: subprocess.Popen[bytes]) -> None:
    """It is told with a line, since a forked child of ours may be keeping the pipe open."""
    try:
        holder.communicate(b"\n", timeout=_UNLOAD_WITHIN_S)
    except subprocess.TimeoutExpired:
        holder.kill()
        holder.wait()


def _gist(said: bytes) -> str:
    """The lines of a tool's complaint that name a cause, since libbpf says much else."""
    lines = said.decode(errors="replace").strip().splitlines()
    causes = [line for line in lines if re.search(r"error|not permitted|denied|invalid|BTF", line, re.IGNORECASE)]
    return "; ".join(line[:_GIST_CHARACTERS] for line in causes[:2] or lines[-1:]) or "it gave no reason"


@functools.cache
def _compile(scheme: Scheme) -> bytes:
    clang = require_program("clang", purpose="build lossprint's congestion controls")
    fields = f"-DFIELDS={','.join(map(str, scheme.fields))}"
    argv = [clang, "-target", "bpf", "-mcpu=v3", "-O2", "-g", fields, "-c", "control.bpf.c", "-o", "-"]
    built = subprocess.run(argv, capture_output=True, cwd=_HERE)
    if built.returncode:
        raise LossprintError(
            f"clang could not build the congestion control ({_gist(built.stderr)}). "
            "Install version 12 or later, with the BPF target, as Debian's and Ubuntu's have."
        )
    return built.stdout
