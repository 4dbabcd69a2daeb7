"""Builds the guest's kernel: User-Mode Linux, with our device and congestion controls added."""

import os
import re
import shutil
import subprocess
from collections import deque
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from lossprint.base.errors import LossprintError
from lossprint.base.files import cache_folder
from lossprint.base.programs import find_program, how_to_install
from lossprint.base.progress import note, step
from lossprint.collectors.lab.virtual_time.kernel import ADDITIONS, kernel_path, why_unsupported

_PACKAGE = "linux-source-6.12"
_TOOLS = ("make", "gcc", "flex", "bison", "bc", "tar")
_ROOM_BYTES = 2.5e9
_OBJECTS = 710
"""About how many files are compiled."""
_EXTENDED = {
    "net/Makefile": "obj-y += lossprint/",
    # Its own tick is fixed at 10 ms, and TCP's timers would be coarser than on any real host.
    "arch/um/Kconfig": 'config HZ\n\tint "Ticks"',
}
_OR_A_TARBALL = "Give a tarball of Linux 6.12, such as kernel.org's, with --source."


def build_kernel(source: Path | str | None = None) -> Path:
    """Build the virtual engine's kernel, and return where it is kept.

    `source` is a tarball of Linux. Without one, the distribution's source package is built, unless there is a kernel.
    """
    source = None if source is None else Path(source)
    if reason := why_unsupported():
        raise LossprintError(f"{reason} The engines lab, ns2 and ns3 need no kernel.")
    if source is not None and not source.is_file():
        raise LossprintError(f"{source} is not a file. {_OR_A_TARBALL}")
    kernel, work = kernel_path(), cache_folder() / "building"
    if source is None and kernel.exists():
        return kernel
    if missing := [tool for tool in _TOOLS if not find_program(tool)]:
        remedy = how_to_install(" ".join(missing))
        raise LossprintError(f"Building the kernel needs {', '.join(missing)}. On Debian or Ubuntu, run: {remedy}")
    try:
        kernel.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(work.with_suffix(".lock")):
            if source is not None or not kernel.exists():
                _build_in(work, source and source.absolute(), kernel)
    except OSError as error:
        raise LossprintError(
            f"Cannot build in {kernel.parent}: {error.strerror}. Set XDG_CACHE_HOME to another folder."
        ) from error
    return kernel


def _build_in(work: Path, source: Path | None, kernel: Path) -> None:
    shutil.rmtree(work, ignore_errors=True)  # left by a build that was killed
    if re.search(r"[\s:]", str(work)) or shutil.disk_usage(kernel.parent).free < _ROOM_BYTES:
        raise LossprintError(
            f"Linux cannot be built in {kernel.parent}. Set XDG_CACHE_HOME to a folder that has "
            f"{_ROOM_BYTES / 1e9:g} GB free, and no space or colon in its name."
        )
    tree = work / "linux"
    tree.mkdir(parents=True)
    try:
        source = source or _download(work)
        with step(f"Unpacking {source.name}"):
            _call(["tar", "--extract", "--strip-components=1", "--file", str(source)], tree, _OR_A_TARBALL)
        if not all((tree / file).exists() for file in ("Makefile", *_EXTENDED)):
            raise LossprintError(f"{source} does not hold the source of Linux. {_OR_A_TARBALL}")
        _add_ours(tree)
        with step("Building the kernel", _OBJECTS) as advance:
            make = ["make", "ARCH=um", f"--jobs={len(os.sched_getaffinity(0))}"]
            _call([*make, "KCONFIG_ALLCONFIG=net/lossprint/config", "allnoconfig"], tree, _OR_A_TARBALL)
            if "CONFIG_UML_TIME_TRAVEL_SUPPORT=y" not in (tree / ".config").read_text():
                raise LossprintError(f"The Linux in {source} is too old to run in virtual time. {_OR_A_TARBALL}")
            _call([*make, "linux"], tree, _OR_A_TARBALL, lambda line: advance(line.startswith("  CC ")))
        (tree / "linux").replace(kernel)
    finally:
        shutil.rmtree(work, ignore_errors=True)


def _download(work: Path) -> Path:
    """The tarball in the distribution's source package. Nothing is installed, so this needs no root."""
    if (installed := Path(f"/usr/src/{_PACKAGE}.tar.xz")).exists():
        return installed
    if not find_program("apt-get"):
        raise LossprintError(f"There is no apt here to get the kernel's source with. {_OR_A_TARBALL}")
    listed = subprocess.run(["apt-cache", "pkgnames", "linux-source-"], capture_output=True, text=True).stdout
    versions = re.findall(r"^linux-source-([0-9.]+)$", listed, re.MULTILINE)
    newest = max(versions, key=lambda version: [*map(int, version.split("."))], default=None)
    package = _PACKAGE if newest is None or _PACKAGE in listed.split() else f"linux-source-{newest}"
    if package != _PACKAGE:
        note(f"This system has no {_PACKAGE}, which lossprint is tested with, so {package} is tried.")
    remedy = f"Run `sudo apt-get update` and try again. Or: {_OR_A_TARBALL}"
    with step(f"Downloading {package}"):
        _call(["apt-get", "download", package], work, remedy)
        _call(["dpkg-deb", "--extract", str(next(work.glob("*.deb"))), "package"], work, remedy)
    return next(path for path in (work / "package").rglob("linux-source-*.tar.*") if path.is_file())


def _add_ours(tree: Path) -> None:
    ours = tree / "net/lossprint"
    ours.mkdir()
    for path in ADDITIONS:
        shutil.copyfile(path, ours / path.name)
    for file, lines in _EXTENDED.items():
        with (tree / file).open("a") as extended:
            extended.write(f"\n{lines}\n")


def _call(command: list[str], folder: Path, remedy: str, watch: Callable[[str], None] = lambda _: None) -> None:
    last: deque[str] = deque(maxlen=8)
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            watch(line)
            if not re.match(r"  [A-Z]+ |make(\[\d+\])?: \*\*\* (\[|Waiting)", line):
                last.append(line)
    if process.returncode:
        raise LossprintError(f"{command[0]} failed. It said:\n{''.join(last)}{remedy}")
