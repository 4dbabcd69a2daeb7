"""The system calls for namespaces, mounts and offloads that Python 3.11 lacks."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_KINDS = {"mnt": 0x0002_0000, "uts": 0x0400_0000, "user": 0x1000_0000, "net": 0x4000_0000}
_CLONE_FS = 0x200

MS_NOSUID_NODEV_NOEXEC = 0xE
MS_BIND = 0x1000
MS_RECURSIVE_SLAVE = 0x4000 | 0x80000

_SIOCETHTOOL = 0x8946
OFFLOADS = {"tx-checksum": 0x17, "tso": 0x1F, "gso": 0x24, "gro": 0x2C}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(function: str, *arguments: object) -> None:
    if getattr(_libc, function)(*arguments) != 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{function}: {os.strerror(number)}")


def _current(kind: str) -> int:
    return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)


def unshare(kind: str) -> int:
    """Move into a new namespace, and return a descriptor that keeps it in being."""
    _call("unshare", _KINDS[kind])
    return _current(kind)


def _enter(namespace: int) -> None:
    _call("unshare", _CLONE_FS)  # a thread that shares its root with others may not change mount namespace
    _call("setns", namespace, 0)


def create(kind: str) -> int:
    """Make a namespace without staying in it."""
    before = _current(kind)
    try:
        return unshare(kind)
    finally:
        _enter(before)
        os.close(before)


@contextmanager
def inside(kind: str, namespace: int) -> Iterator[None]:
    """Visit a namespace with this thread. Sockets and processes made there stay there."""
    before = _current(kind)
    try:
        _enter(namespace)
        yield
    finally:
        _enter(before)
        os.close(before)


def unshare_user(uid: int, gid: int) -> int:
    """Move into a new user namespace, in which this user has these ids."""
    maps = {"setgroups": "deny", "uid_map": f"{uid} {os.geteuid()} 1", "gid_map": f"{gid} {os.getegid()} 1"}
    namespace = unshare("user")
    for name, text in maps.items():
        Path("/proc/self", name).write_text(text)
    return namespace


def mount(source: str | Path, target: str | Path, *, kind: str = "", flags: int = 0, options: str = "") -> None:
    """As mount(2)."""
    _call("mount", os.fsencode(source), os.fsencode(target), kind.encode(), ctypes.c_ulong(flags), options.encode())


def set_offloads(interface: str, *, on: bool) -> None:
    """As `ethtool -K`, for every one of `OFFLOADS`."""
    with socket.socket() as handle:
        for command in OFFLOADS.values():
            value = (ctypes.c_uint32 * 2)(command, on)
            fcntl.ioctl(handle, _SIOCETHTOOL, struct.pack("16sP16x", interface.encode(), ctypes.addressof(value)))
