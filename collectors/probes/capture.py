"""Capturing the headers of the test's own connections at one end."""

import re
from collections.abc import Sequence

from lossprint.base.programs import how_to_install
from lossprint.base.units import show_percent
from lossprint.collectors.hosts.facts import Address, Survey
from lossprint.collectors.hosts.session import Reply, Session
from lossprint.schema.run import CaptureFacts

MAX_MISSED = 0.05
"""Above this share of missed packets, a capture is kept but losses are not taken from it."""

_COMPRESSORS = {"zstd": ("zstd -1 -q", ".zst"), "gzip": ("gzip -1", ".gz")}
_WRITTEN = "All written"
_GRANT = 'sudo setcap cap_net_raw+ep "$(command -v tcpdump)"'


def _snap_bytes(address: Address) -> int:
    """The longest usual link header, IP, and TCP with all the options that it can hold."""
    return 20 + (20 if address.version == 4 else 40) + 60


def _filter(server_addresses: Sequence[Address], port: int, protocols: str) -> str:
    """Matches the connections to one port of one server, and nothing else."""

    def toward(side: str) -> str:
        hosts = " or ".join(f"{side} host {str(address).partition('%')[0]}" for address in server_addresses)
        return f"({side} port {port} and ({hosts}))"

    return f"({protocols}) and ({toward('dst')} or {toward('src')})"


class Capture:
    """A capture on one host, of the connections to `port` of `addresses`. Making one asks the host to start it."""

    def __init__(
        self,
        session: Session,
        survey: Survey,
        interface: str,
        addresses: Sequence[Address],
        port: int,
        limit_s: float,
        protocols: str = "tcp",
    ) -> None:
        self._session = session
        self._survey = survey
        known = (compressor for program, compressor in _COMPRESSORS.items() if program in survey.programs)
        compressor, self._suffix = next(known, ("cat", ""))
        snap, expression = _snap_bytes(addresses[0]), _filter(addresses, port, protocols)
        self._started = session.ask("start_capture", f"{limit_s:.0f}", interface, snap, expression, compressor)
        self._stopped = Reply()
        self._died = False

    @property
    def method(self) -> str | None:
        """`tcpdump`, `dumpcap` or `sudo`, which also names the job and its file. None if the host cannot capture."""
        return self._started.sections.get("method")

    @property
    def program(self) -> str | None:
        """The method, for people."""
        return "sudo tcpdump" if self.method == "sudo" else self.method

    def stop(self) -> None:
        """Ask the host to write out the last packets and stop."""
        if self.method:
            self._died = self.method in self._session.ended
            self._stopped = self._session.ask("stop_capture")

    def facts(self, stem: str) -> CaptureFacts:
        """How it went. A capture that is worth keeping gets a file name that begins with `stem`."""
        if not self.method:
            return CaptureFacts(problem=self.why_not())
        program, said = self.program, self._stopped.text
        counts = _read_counts(said, drained=self._stopped.status == 0)
        if re.search("No space left|File too large|quota exceeded", said):
            problem = "its disk has no room for the capture. Free some space there, or set TMPDIR to a larger folder"
            return CaptureFacts(program=program, problem=problem)
        # dumpcap closes its output before it prints its counts, so the compressor need not have the last word.
        if self._died or counts is None or _WRITTEN not in said:
            last_line = said.removesuffix(_WRITTEN).strip().rpartition("\n")[2]
            return CaptureFacts(program=program, problem=f"{program} ended early. Its last words were: {last_line}")
        packets, missed = counts
        if not packets:
            problem = "none of the test's packets passed the interface that leads to the other end. Check its routes"
            return CaptureFacts(program=program, packets=0, missed_packets=missed, problem=problem)
        share = missed / (packets + missed)
        too_slow = f"{program} could not keep up, and missed {show_percent(share)} of the packets. Try a rate cap"
        return CaptureFacts(
            file=f"{stem}.pcap{self._suffix}",
            program=program,
            packets=packets,
            missed_packets=missed,
            problem=too_slow if share > MAX_MISSED else None,
        )

    def why_not(self) -> str:
        """Why the host cannot capture, and the remedy."""
        if not {"tcpdump", "dumpcap"} & self._survey.programs.keys():
            return f"it has no tcpdump. Run there: {how_to_install('tcpdump')}"
        said = self._started.sections
        if "Couldn't change to" in said.get("tcpdump", "") and "dumpcap" not in said:
            return f"tcpdump does not work in a user namespace, but dumpcap does. Run: {how_to_install('dumpcap')}"
        if re.search("permission|not permitted", self._started.text, re.IGNORECASE):
            return f"this login may not capture. Allow tcpdump in sudoers with NOPASSWD, or run there: {_GRANT}"
        first = next(iter(said.values()), "")
        return f"the capture did not start: {' '.join(first.split())[:200]}"


def _read_counts(output: str, *, drained: bool) -> tuple[int, int] | None:
    """The packets kept and missed, by what tcpdump or dumpcap says as it ends."""
    if counts := re.search(r"received/dropped on interface '.*': (\d+)/(\d+)", output):
        return int(counts[1]), int(counts[2])
    said = {what: int(n) for n, what in re.findall(r"^(\d+) packets? (captured|received|dropped by k)", output, re.M)}
    if len(said) < 3:
        return None
    # "Received" alone cannot show a lost tail: it counts twice on loopback, and what came before the filter was set.
    return said["captured"], said["dropped by k"] if drained else max(said["received"] - said["captured"], 0)


def capture_warnings(host: str, facts: CaptureFacts) -> list[str]:
    """What a reader must know about the capture at one end."""
    if facts.problem:
        return [f"There is no usable capture from {host}: {facts.problem}."]
    if facts.missed_packets:
        return [f"The capture on {host} missed {facts.missed_packets:,} packets. They were not lost on the path."]
    return []
