"""Whether this machine can run a lab, and how the lab's own small processes are started."""

import functools
import subprocess
import sys
from pathlib import Path

import lossprint
from lossprint.base.programs import find_program, how_to_install

_BOOT = "import runpy, sys; sys.path.append(sys.argv.pop(1)); runpy.run_module(sys.argv.pop(1), run_name='__main__')"


def python_command(module: str, *arguments: object) -> list[str]:
    """Run one of the lab's modules. It gets this lossprint and the standard library alone, so it starts at once."""
    packages = Path(lossprint.__file__).parents[1]
    return [sys.executable, "-IS", "-c", _BOOT, str(packages), f"{__package__}.{module}", *map(str, arguments)]


@functools.cache
def why_no_lab() -> str | None:
    """None if a lab can be made here. Otherwise the reason and the remedy, found by trying."""
    if sys.platform != "linux":
        return "A lab needs Linux's network namespaces. Use a Linux machine or virtual machine."
    for program in ("ip", "nsenter"):
        if not find_program(program):
            return f"A lab needs the program {program}. On Debian or Ubuntu, run: {how_to_install(program)}"
    tried = subprocess.run(python_command("wiring"), capture_output=True, text=True, stdin=subprocess.DEVNULL)
    if tried.returncode == 0:
        return None
    return (
        f"A lab needs network namespaces, and this user cannot make them ({tried.stderr.strip()}). Run as root, "
        "allow unprivileged user namespaces, or give the container the capabilities SYS_ADMIN and NET_ADMIN."
    )
