"""Captures that only Wireshark can open: other containers, and link types such as 802.11."""

import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lossprint.base import progress
from lossprint.base.errors import LossprintError
from lossprint.base.programs import find_program, how_to_install


@contextmanager
def converted(paths: Sequence[Path], *, refusal: str, foreign: str | None) -> Iterator[list[Path]]:
    """Temporary pcapng copies of the IP packets in these files.

    `refusal` is what the core said of them. `foreign` is its cause alone, if the core knows the format for Wireshark's.
    """
    tshark = find_program("tshark")
    if not tshark:
        hint = "" if foreign else " If Wireshark opens it, install tshark."
        raise LossprintError(f"{refusal}{hint} On Debian or Ubuntu, run: {how_to_install('tshark')}")
    if not all(path.is_file() for path in paths):
        raise LossprintError(
            f"{foreign}, which tshark can convert only from a file. Save it first." if foreign else refusal
        )
    with tempfile.TemporaryDirectory(prefix="lossprint-") as folder:
        copies = [Path(folder, f"{number}.pcapng") for number in range(len(paths))]
        for path, copy in zip(paths, copies, strict=True):
            if complaint := _export_ip(tshark, path, copy):
                unread = f"{foreign}, and tshark cannot read it either. Copy it again. It says: {complaint}"
                raise LossprintError(unread if foreign else refusal)
        yield copies


def _export_ip(tshark: str, path: Path, copy: Path) -> str | None:
    """Returns tshark's complaint, if it wrote nothing."""
    # With TCP left undissected, tshark is several times faster and keeps no state for each packet.
    command = [tshark, "-n", "-Q", "--disable-protocol", "tcp", "-U", "IP", "-r", str(path.absolute()), "-w", str(copy)]
    with progress.step(f"Converting {path.name} with tshark"):
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode == 0:
        return None
    return done.stderr.strip().rpartition("tshark: ")[2] or f"exit status {done.returncode}"
