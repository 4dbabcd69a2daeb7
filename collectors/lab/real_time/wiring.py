"""Builds a lab's namespaces. It runs in the keeper. As a program, it only tries whether the kernel allows them.

Each host's `eth0` is one end of a veth pair. The other ends all lie in the keeper's own namespace, the hub, where the
link reads and writes them through a packet socket. That needs no TUN device, which some machines keep for root.
"""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.collectors.lab.real_time import kernel, registry

Spec = dict[str, Any]

FOLDER_ON_HOST = Path("/run/lab")
"""Where a host that has its own `/tmp` sees the lab's folder."""


def enter_hub() -> int | None:
    """Leave the machine's network for good. Returns the user namespace that commands must join, if one is needed.

    Without privilege there are two user namespaces, and the inner one owns the hosts. Commands join only the outer
    one, where users keep their own ids. As the inner one's owner they still hold every capability over the hosts. So
    tcpdump and sshd work: they would fail if they took themselves for root and tried to become another user.
    """
    outer = None
    try:
        kernel.unshare("net")
    except PermissionError:
        outer = kernel.unshare_user(os.geteuid(), os.getegid())
        kernel.unshare_user(0, 0)
        kernel.unshare("net")
    with suppress(FileNotFoundError):  # a kernel without IPv6
        _set("net.ipv6.conf.default.disable_ipv6", 1)
    return outer


def ip(*commands: str) -> None:
    """Run `ip` commands in this thread's namespace."""
    program = require_program("ip", purpose="build a lab")
    done = subprocess.run([program, "-batch", "-"], input="\n".join(commands), capture_output=True, text=True)
    if done.returncode:
        raise LossprintError(f"The kernel refused to build the lab ({' '.join(done.stderr.split())}).")


def _set(name: str, value: object) -> None:
    Path("/proc/sys", *name.split(".")).write_text(str(value))


def port(number: int) -> str:
    """The hub's interface on which the link meets a host."""
    return f"port{number}"


def build(spec: Spec, folder: Path) -> dict[str, dict[str, int]]:
    """Make the hosts, and return each one's namespaces by kind."""
    namespaces = {host["name"]: {"net": kernel.create("net")} for host in spec["hosts"]}
    cables = [_cable(n, host, namespaces[host["name"]]["net"], spec) for n, host in enumerate(spec["hosts"])]
    ip(*(command for cable in cables for command in cable))
    if any(host["disk_bytes"] for host in spec["hosts"]):
        # An unprivileged keeper could not come back to the machine's own namespaces after visiting a host's.
        kernel.unshare("uts")
        kernel.unshare("mnt")
        kernel.mount("", "/", flags=kernel.MS_RECURSIVE_SLAVE)
        _write_etc(spec, folder)
    for number, host in enumerate(spec["hosts"]):
        if host["offloads"]:
            kernel.set_offloads(f"cut{number}", on=False)
        with kernel.inside("net", namespaces[host["name"]]["net"]):
            _configure(host, folder)
            if host["disk_bytes"]:
                namespaces[host["name"]] |= _isolate(host, folder)
    return namespaces


def _cable(number: int, host: Spec, namespace: int, spec: Spec) -> list[str]:
    mtu, segments = spec["mtu"], "" if host["offloads"] else f"gso_max_segs {spec['burst_packets']}"
    eth0 = (
        f"name eth0 address {bytes(host['mac']).hex(':')} mtu {mtu} {segments} netns /proc/{os.getpid()}/fd/{namespace}"
    )
    if not host["offloads"]:
        return [f"link add {port(number)} mtu {mtu} up type veth peer {eth0}"]
    # The kernel cuts super-segments up as it bridges them on to an interface without offloads.
    return [
        f"link add bridge{number} up type bridge ageing_time 0 mcast_snooping 0",
        f"link add whole{number} mtu {mtu} master bridge{number} up type veth peer {eth0}",
        f"link add cut{number} mtu {mtu} master bridge{number} up type veth peer name {port(number)} mtu {mtu}",
        f"link set whole{number} type bridge_slave learning off",
        f"link set cut{number} type bridge_slave learning off",
        f"link set {port(number)} up",
    ]


def _configure(host: Spec, folder: Path) -> None:
    kernel.set_offloads("eth0", on=host["offloads"])
    options = ""
    try:
        _set("net.ipv4.tcp_congestion_control", host["congestion_control"])
    except PermissionError:  # only those that the machine allows to all users can be a namespace's default
        _set("net.ipv4.tcp_congestion_control", "reno")
        options = f"congctl {host['congestion_control']}"
    except FileNotFoundError:
        raise unknown_congestion_control(host["congestion_control"]) from None
    sysctls = {"net.ipv6.conf.eth0.addr_gen_mode": 1, "net.ipv6.conf.eth0.disable_ipv6": 0} if host["address6"] else {}
    for name, value in (sysctls | host["sysctls"]).items():
        try:
            _set(name, value)
        except OSError as error:
            raise LossprintError(
                f"Cannot set {name} to {value!r} on the lab's host {host['name']}: {error.strerror}. "
                "Only the settings that this kernel keeps for each network namespace can be used."
            ) from error
    # The link finds hosts by IP address, so there is no ARP. There is no default route either.
    commands = ["link set lo up", registry.mark(folder), "link set eth0 arp off up"]
    ip(*commands, *host["addressing"], *(f"{route} {options}" for route in host["routing"]))


def unknown_congestion_control(name: str) -> LossprintError:
    """The error for a name that the kernel does not know."""
    return LossprintError(
        f"This kernel has no congestion control called {name!r}. "
        "Choose one that `sysctl net.ipv4.tcp_available_congestion_control` lists."
    )


def _write_etc(spec: Spec, folder: Path) -> None:
    """The files that stand in for the machine's on an isolated host.

    The user's account there has an empty home, a plain shell and no lock on it, so that sshd admits a service account
    too, and no shell profile changes what runs.
    """
    user, uid, gid = spec["account"]
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith(f"{user}:")]
    files = {
        "hosts": ["127.0.0.1 localhost", "::1 localhost", *(f"{h['address']} {h['name']}" for h in spec["hosts"])],
        "passwd": [f"{user}:*:{uid}:{gid}::/run/home:{shutil.which('bash', path='/bin') or '/bin/sh'}", *others],
        # PAM refuses an account that has no line here, so sudo needs the others too.
        "shadow": [f"{line.partition(':')[0]}:*:::::::" for line in (user, *others)],
    }
    (folder / "etc").mkdir()
    for name, lines in files.items():
        (folder / "etc" / name).write_text("".join(f"{line}\n" for line in lines))
        (folder / "etc" / name).chmod(0o644)


def _isolate(host: Spec, folder: Path) -> dict[str, int]:
    """Give a host its own name and its own folders for work and locks."""
    namespaces = {kind: kernel.create(kind) for kind in ("uts", "mnt")}
    with kernel.inside("uts", namespaces["uts"]), kernel.inside("mnt", namespaces["mnt"]):
        socket.sethostname(host["name"])
        kernel.mount("tmpfs", "/run", kind="tmpfs", options="mode=755")
        for name, mode in (("lab", 0o700), ("home", 0o700), ("sshd", 0o755), ("lock", 0o1777)):
            Path("/run", name).mkdir()
            Path("/run", name).chmod(mode)
        kernel.mount(folder, FOLDER_ON_HOST, flags=kernel.MS_BIND)
        for file in (folder / "etc").iterdir():
            with suppress(FileNotFoundError):
                kernel.mount(file, Path("/etc", file.name), flags=kernel.MS_BIND)
        kernel.mount("tmpfs", "/tmp", kind="tmpfs", options=f"mode=1777,size={host['disk_bytes']}")
        with suppress(FileNotFoundError):
            kernel.mount("/tmp", "/var/tmp", flags=kernel.MS_BIND)
        with suppress(PermissionError):  # refused in containers that mask parts of /sys
            kernel.mount("sysfs", "/sys", kind="sysfs", flags=kernel.MS_NOSUID_NODEV_NOEXEC)
    return namespaces


if __name__ == "__main__":
    try:
        enter_hub()
        ip("link add near type veth peer name far")
        socket.socket(socket.AF_PACKET, socket.SOCK_RAW).close()
    except (OSError, LossprintError) as error:
        sys.exit(getattr(error, "strerror", None) or str(error))
