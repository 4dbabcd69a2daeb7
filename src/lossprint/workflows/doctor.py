"""What this installation, or a host, lacks."""

import subprocess
import sys
from dataclasses import replace
from importlib import metadata
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.programs import find_program, how_to_install
from lossprint.collectors.hosts.host import LocalHost, ShellHost
from lossprint.collectors.hosts.spec import parse_host
from lossprint.collectors.lab.congestion.loader import why_no_ebpf
from lossprint.collectors.lab.real_time.support import why_no_lab
from lossprint.collectors.lab.virtual_time.kernel import kernel_path
from lossprint.collectors.lab.virtual_time.run import guest_release, why_no_guest
from lossprint.collectors.run.checkup import Check, check_host

_PROGRAMS = {
    "ssh": "measuring between SSH hosts",
    "sshd": "a lab fleet",
    "tshark": "reading rare capture formats",
    "ns": "replaying a model in ns-2",
}


def doctor(host: str | None = None, *, ssh_config: Path | str | None = None) -> list[Check]:
    """Check a host as an end of a run or, without one, everything that this installation can use.

    Each check has a `name`, whether it is `ok`, a `detail` with the remedy, and whether it is `required` for a run.
    """
    if host is not None:
        target = parse_host(host, ssh_config=Path(ssh_config) if ssh_config else None)
        if not isinstance(target, ShellHost):
            raise LossprintError(f"There is no login on {host} to check it with. Check the other end of the path.")
        return check_host(target)
    return [
        *_as_an_end(),
        *(_program(name, use) for name, use in _PROGRAMS.items()),
        _ns3(),
        _unless("lab", why_no_lab(), "network namespaces work"),
        _unless("eBPF", why_no_ebpf(), "the papers' congestion controls can be loaded"),
        _virtual(),
        _airflow(),
    ]


def _as_an_end() -> list[Check]:
    """Nothing is required here: a machine that cannot be an end can still direct runs, and analyze."""
    if sys.platform != "linux":
        return [Check("shell", False, "Only Linux can be an end of a run. Measure between SSH hosts from here.")]
    return [replace(check, required=False) for check in check_host(LocalHost())]


def _unless(name: str, problem: str | None, otherwise: str) -> Check:
    return Check(name, problem is None, problem or otherwise)


def _virtual() -> Check:
    if reason := why_no_guest():
        return Check("virtual", False, f"{reason} The other engines are lab, ns2 and ns3.")
    return Check("virtual", True, f"Linux {guest_release()} runs in virtual time, from {kernel_path()}")


def _program(name: str, use: str) -> Check:
    path = find_program(name)
    return Check(name, bool(path), path or f"Needed for {use}. Run: {how_to_install(name)}")


def _ns3() -> Check:
    # Asked for a library that it cannot find, the compiler repeats the bare name.
    compiler = find_program("g++")
    asked = compiler and subprocess.run([compiler, "-print-file-name=libns3-core.so"], capture_output=True, text=True)
    if asked and (library := Path(asked.stdout.strip())).is_absolute():
        return Check("ns-3", True, str(library.resolve()))
    return Check("ns-3", False, f"Needed for replaying a model in ns-3. Run: {how_to_install('g++ libns3-dev')}")


def _airflow() -> Check:
    try:
        return Check("Airflow", True, metadata.version("apache-airflow"))
    except metadata.PackageNotFoundError:
        return Check("Airflow", False, "Needed for scheduled campaigns. Install lossprint with its `airflow` extra.")
