"""Where the guest's kernel is kept, and whether it can be used."""

import functools
import hashlib
import os
import platform
from pathlib import Path

from lossprint import _native
from lossprint.base.files import cache_folder
from lossprint.base.programs import find_program, how_to_install

_LEAST_GLIBC = (2, 34)
"""The first that has `dlopen` in itself, where the kernel finds it."""

_HERE = Path(__file__).parent
ADDITIONS = (*sorted((_HERE / "linux").iterdir()), _HERE.parent / "congestion" / "scheme.h")
"""Our own part of the kernel, and its configuration."""


def kernel_path() -> Path:
    """The name changes with our own part, so that a kernel never meets a guest that it was not built for."""
    return cache_folder() / f"linux-{_fingerprint()}"


@functools.cache
def _fingerprint() -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in ADDITIONS)).hexdigest()[:12]


def why_unsupported() -> str | None:
    """None if this is a machine on which User-Mode Linux runs."""
    if _native.guest_files()[0] and tuple(map(int, platform.libc_ver()[1].split(".")[:2])) >= _LEAST_GLIBC:
        return None
    return "The virtual engine runs only on Linux for x86-64, with glibc 2.34 or later."


def why_not_built() -> str | None:
    """None if all that a guest needs is here. Otherwise what is missing, and the remedy."""
    if reason := why_unsupported():
        return reason
    if not os.access(kernel_path(), os.F_OK):
        return "The virtual engine's kernel is not built. Run `lossprint build-kernel`, which takes a few minutes."
    if not find_program("ip"):
        return f"The virtual engine needs `ip`. On Debian or Ubuntu, run: {how_to_install('ip')}."
    return None
