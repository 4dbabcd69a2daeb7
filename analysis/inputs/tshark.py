"""Captures that only Wireshark can open: other containers, and link types such as FDDI."""

import subprocess
import tempfile
from collections import Counter
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lossprint import _native
from lossprint.base import progress
from lossprint.base.errors import LossprintError
from lossprint.base.programs import find_program, how_to_install

# The core reads what is inside IP. Left undissected, it takes tshark no time, and a tunnel is not exported twice.
_ONLY_TO_IP = [word for protocol in ("tcp", "udp", "gre") for word in ("--disable-protocol", protocol)]
_UNDECODED = {"", "data", "user_dlt"}
_OTHER_LINK = "Capture on another interface, or if the link type is wrong, change it with `editcap -T`."


@dataclass(frozen=True)
class Copies:
    """Temporary pcapng files that stand for the user's, and what was lost in making them."""

    paths: list[Path]
    warnings: list[str]
    renumbered: bool = False
    """They hold only the IP packets, so their frame numbers are not those of the user's files."""


def conversions(paths: Sequence[Path], *, refusal: str, foreign: str | None) -> Generator[Copies, None, None]:
    """Copies to try in turn: first of whole frames, for the core to decode, then of the IP packets that tshark finds.

    `refusal` is what the core said of the files. `foreign` is its cause alone, if the core knows the format for
    Wireshark's. The copies last until the generator is closed.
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
        warnings: list[str] = []
        sources = [_plain(path, Path(folder, str(number)), warnings) for number, path in enumerate(paths)]
        copies = [Path(folder, f"{number}.pcapng") for number in range(len(paths))]
        files = list(zip(paths, sources, copies, strict=True))
        if not all(map(_is_pcap, sources)) and not any(_run(tshark, *file)[1] for file in files):
            yield Copies(copies, warnings)

        found: Counter[str] = Counter()
        for path, source, copy in files:
            layers, complaint = _run(
                tshark, path, source, copy, *_ONLY_TO_IP, "-U", "IP", "-P", "-T", "fields", "-e", "frame.protocols"
            )
            if complaint and not layers:
                unread = f"{foreign}, and tshark cannot read it either. It says: {complaint} {_remedy(source)}"
                raise LossprintError(unread if foreign else refusal)
            if complaint:
                warnings.append(
                    f"The results cover {layers.total()} packet(s) of {path}. Then tshark says: {complaint}"
                )
            found += layers
        without_ip = Counter({layers: n for layers, n in found.items() if not {"ip", "ipv6"} & {*layers.split(":")}})
        # tshark opens many a document as a capture of one packet.
        if without_ip == found and not foreign and found.total() <= len(paths):
            raise LossprintError(refusal)
        if without_ip == found:
            cause = f"{foreign}, and tshark finds no IP in it" if foreign else f"tshark finds no IP in {paths[0]}"
            raise LossprintError(f"{cause}: it has {_listed(found)}. {_OTHER_LINK}")
        if unknown := Counter({layers: n for layers, n in without_ip.items() if layers.split(":")[-1] in _UNDECODED}):
            warnings.append(
                f"{unknown.total()} packet(s) that could hold TCP were left out, because tshark cannot decode them "
                f"either: {_listed(unknown)}."
            )
        yield Copies(copies, warnings, renumbered=True)


def _remedy(source: Path) -> str:
    return _OTHER_LINK if _is_pcap(source) else "Copy it again."


def _listed(layers: Counter[str]) -> str:
    return ", ".join(f"{n} packet(s) of {name or 'no known kind'}" for name, n in layers.most_common(6)) or "no packets"


def _plain(path: Path, copy: Path, warnings: list[str]) -> Path:
    """The file without compression. Which kinds tshark undoes by itself depends on how it was built."""
    try:
        with progress.step(f"Unpacking {path.name}"):
            written = _native.decompress(path, copy)
    except OSError as error:
        raise LossprintError(
            f"{path} cannot be unpacked for tshark: {error}. Set TMPDIR to a folder with room for it."
        ) from error
    if written == "part":
        warnings.append(f"{path} is cut short or damaged. The results cover the packets before that.")
    return path if written == "nothing" else copy


def _is_pcap(path: Path) -> bool:
    """Whether the core knows the container, so that only the link type can be foreign."""
    with path.open("rb") as file:
        magic = file.read(4)
    return magic == b"\n\r\r\n" or b"\xa1\xb2" in (magic[:2], magic[:1:-1])


def _run(tshark: str, path: Path, source: Path, copy: Path, *options: str) -> tuple[Counter[str], str | None]:
    """How often tshark printed each line, and its complaint if it failed. `path` is the user's name for `source`."""
    command = [tshark, "-n", *(options or ["-Q"]), "-r", str(source.absolute()), "-F", "pcapng", "-w", str(copy)]
    with progress.step(f"Converting {path.name} with tshark"), tempfile.TemporaryFile("w+", errors="replace") as lines:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stdout=lines, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        lines.seek(0)
        printed = Counter(map(str.strip, lines))
    if done.returncode == 0:
        return printed, None
    complaint = " ".join(done.stderr.rpartition("tshark: ")[2].split()).replace(str(source.absolute()), str(path))
    return printed, f"{complaint.rstrip('.') or f'exit status {done.returncode}'}."
