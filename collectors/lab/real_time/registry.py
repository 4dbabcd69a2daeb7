"""Each lab's folder, by which other processes find a live lab and remove what a killed one left.

A lab is alive while its folder is locked. Its namespaces have no names, so they end with the last process inside.
"""

import os
import random
import shutil
import signal
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.locks import lock_folder, locked_folder

_MARK_ADDRESS = "198.19.19.198"  # the same in either byte order, as /proc shows it in the machine's own
_MARK_HEX = "C61313C6"
_KILL_WITHIN_S = 5.0


def home() -> Path:
    """This user's labs. TMPDIR is ignored: every process must look in one place, and a socket's path is short."""
    folder = Path(f"/tmp/lossprint-labs-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise LossprintError(f"{folder} is not a private folder of yours, so no lab can be kept there. Remove it.")
    return folder


def create() -> tuple[Path, int]:
    """A new lab's folder, and the descriptor whose being open shows that the lab is alive."""
    with locked_folder(home()) as parent:  # or a sweep could see the folder in the moment before it is locked
        folder = parent / str(random.SystemRandom().randrange(10**8, 10**9))
        folder.mkdir(mode=0o700)
        return folder, lock_folder(folder)


def _is_alive(folder: Path) -> bool | None:
    """None if the folder has gone."""
    try:
        with locked_folder(folder, shared=True, wait=False):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return None


def _folders(*, alive: bool) -> list[Path]:
    with locked_folder(home()) as parent:
        return [folder for folder in sorted(parent.iterdir()) if folder.name.isdigit() and _is_alive(folder) is alive]


def live() -> list[Path]:
    """The folders of this user's running labs."""
    return _folders(alive=True)


def sweep() -> int:
    """Remove the remains of this user's dead labs, and say how many there were."""
    dead = _folders(alive=False)
    for folder in dead:
        remove(folder)
    return len(dead)


def mark(folder: Path) -> str:
    """The `ip` command that marks a namespace as this lab's.

    The kernel reuses the numbers of namespaces and processes, so a record of those could condemn a stranger. This
    route leads nowhere, carries the lab's random name, and can be read in /proc for every process in the namespace.
    """
    return f"route add unreachable {_MARK_ADDRESS} metric {folder.name}"


def _processes(folder: Path) -> Iterator[int]:
    for process in Path("/proc").iterdir():
        if process.name.isdigit() and int(process.name) != os.getpid():
            with suppress(OSError), (process / "net/route").open() as routes:
                rows = map(str.split, routes.readlines(16_384))
                if any(row[1] == _MARK_HEX and row[6] == folder.name for row in rows):
                    yield int(process.name)


def remove(folder: Path) -> None:
    """End every process on the lab's hosts, and delete its folder."""
    deadline = time.monotonic() + _KILL_WITHIN_S
    while (found := list(_processes(folder))) and time.monotonic() < deadline:  # one may fork in the meantime
        for process in found:
            with suppress(ProcessLookupError, PermissionError):
                os.kill(process, signal.SIGKILL)
        time.sleep(0.01)
    shutil.rmtree(folder, ignore_errors=True)
