"""Locks on folders. Files are locked with filelock.

filelock has no shared `flock`, which a reader without write permission needs, and the lab's keeper cannot import it.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def lock_folder(folder: Path, *, shared: bool = False, wait: bool = True) -> int:
    """The descriptor that holds the lock. Without `wait`, a folder that another holds raises `BlockingIOError`."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor


@contextmanager
def locked_folder(folder: Path, *, shared: bool = False, wait: bool = True) -> Iterator[Path]:
    """Hold `lock_folder` for a block."""
    descriptor = lock_folder(folder, shared=shared, wait=wait)
    try:
        yield folder
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if another thread has just forked
        os.close(descriptor)


@contextmanager
def locked_if_possible(folder: Path, *, shared: bool = False) -> Iterator[None]:
    """For work that can do without the lock, as it must on NFS, which cannot lock a folder."""
    with ExitStack() as held:
        with suppress(OSError):
            held.enter_context(locked_folder(folder, shared=shared))
        yield
