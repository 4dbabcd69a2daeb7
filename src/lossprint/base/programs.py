"""The other programs that lossprint drives, and how to get each."""

import os
import shutil

from lossprint.base.errors import LossprintError

DEBIAN_PACKAGES = {
    "ip": "iproute2",
    "tc": "iproute2",
    "ss": "iproute2",
    "ping": "iputils-ping",
    "mtr": "mtr-tiny",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "flock": "util-linux",
    "setsid": "util-linux",
    "dumpcap": "wireshark-common",
    "ssh": "openssh-client",
    "ssh-keygen": "openssh-client",
    "sshd": "openssh-server",
    "ns": "ns2",
}
"""The package of each program, where the two names differ."""


def find_program(name: str) -> str | None:
    """The program's path. The `sbin` folders count, though an ordinary user's PATH leaves them out."""
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"]))


def how_to_install(name: str) -> str:
    """The command that installs a program on Debian and Ubuntu."""
    return f"sudo apt-get install {DEBIAN_PACKAGES.get(name, name)}"


def require_program(name: str, *, purpose: str) -> str:
    """The program's path, or an error that says how to get it. `purpose` completes "It is needed to ..."."""
    if path := find_program(name):
        return path
    raise LossprintError(
        f"{name} is not installed. It is needed to {purpose}. On Debian or Ubuntu, run: {how_to_install(name)}"
    )
