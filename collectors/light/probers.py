"""The programs that can send a run's probes. Each is tried by `prepare`, run by `start`, and read by `series`."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from lossprint.base.programs import how_to_install
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import Address
from lossprint.collectors.hosts.host import IRTT_PORT
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.probes import irtt, ping
from lossprint.collectors.probes.series import Series
from lossprint.collectors.run.ends import Machine
from lossprint.schema.probe import ProbeSettings, Program

JOB = "probe"
_SPARE_S = 120.0
_PORTS = 100

ReadCaptures = Callable[[Path, Path], dict[str, Series]]
"""Gives the datagrams to each address, from the captures at the source and at the destination."""


@dataclass
class Prober(ABC):
    """One program's part in one run. `destination` is None unless we are logged in there."""

    program: ClassVar[Program]
    payload_bytes: ClassVar[int]
    """Of each packet, after its ICMP or UDP header."""

    sessions: Sessions
    source: Machine
    destination: Machine | None
    address: Address
    settings: ProbeSettings
    work: Path
    read_captures: ReadCaptures | None = None
    port: int = 0
    began: float = 0.0
    """When the program was last started."""
    warnings: list[str] = field(default_factory=list)

    @property
    def rate_bps(self) -> float:
        """In each direction, with Ethernet's header."""
        return 8 * (14 + (20 if self.address.version == 4 else 40) + 8 + self.payload_bytes) / self.settings.interval_s

    @abstractmethod
    def prepare(self) -> None:
        """Raise `RunError` unless the program can run between these hosts."""

    @abstractmethod
    def command(self) -> list[str]:
        """What the source runs."""

    @abstractmethod
    def series(self, start: float, *, waited: bool) -> Series | None:
        """Bring the evidence to the work folder, and read it. `waited` says that the program ended by itself."""

    def start(self) -> None:
        """Ask the source to begin."""
        self.began = time.time()
        self.source.session.tell("start", JOB, self._limit_s, *self.command())

    @property
    def _limit_s(self) -> str:
        return f"{self.settings.duration_s + _SPARE_S:.0f}"

    def _require(self, *machines: Machine | None) -> None:
        for machine in filter(None, machines):
            if self.program not in machine.survey.programs:
                message = f"{machine.name} has no {self.program}. Run there: {how_to_install(self.program)}"
                raise RunError(message, Cause.SETUP, machine.name)

    def _choose_port(self, server: Machine, usual: int) -> None:
        first = self.settings.port or usual
        free = server.session.ask("free_port", first, self.settings.port or min(usual + _PORTS, 65535))
        self.sessions.wait()
        if free.status:
            message = f"Port {first} of {server.name} is in use. Stop what listens there, or choose another port."
            raise RunError(message, Cause.BUSY, server.name)
        self.port = int(free.text)

    def _own_address(self, server: Machine) -> Address | None:
        """None behind a NAT."""
        return self.address if self.address in server.survey.addresses or self.address.is_loopback else None

    def _output(self, file: str, name: str) -> str:
        """A file of the source's, which is kept under `name`. It is empty if the program wrote none."""
        self.source.session.ask("eval", f"true >>{file}")
        self.sessions.wait()
        self.source.session.fetch({file: self.work / name}, 600)
        self.sessions.wait()
        return (self.work / name).read_text(errors="replace")


class Ping(Prober):
    """It needs nothing at the far end."""

    program = "ping"
    payload_bytes = 16

    def prepare(self) -> None:
        self._require(self.source)
        if self.settings.interval_s < (least_s := ping.shortest_interval_s(self.source.survey)):
            self.settings = self.settings.model_copy(update={"interval_s": least_s})

    def command(self) -> list[str]:
        count, interval_s = self.settings.count, self.settings.interval_s
        return ping.probe_command(self.source.survey, self.address, count=count, interval_s=interval_s)

    def series(self, start: float, *, waited: bool) -> Series | None:
        text = self._output(JOB, "ping.txt")
        return ping.read_series(text, start=start, interval_s=self.settings.interval_s, waited=waited)


class Irtt(Prober):
    """To a server of our own if we are logged in at the far end, and otherwise to one that runs there."""

    program = "irtt"
    payload_bytes = 28

    def prepare(self) -> None:
        self._require(self.source, server := self.destination)
        if self.settings.count > irtt.MAX_PROBES:
            raise RunError(f"irtt can send at most {irtt.MAX_PROBES:,} probes in a run. Shorten it, or use ping.")
        self.port = self.settings.port or IRTT_PORT
        if server:
            self._choose_port(server, IRTT_PORT)
            argv = irtt.server_command(self._own_address(server), self.port)
            server.session.tell("start", "irtt", self._limit_s, *argv)
            server.session.ask("await", "irtt", "bound", self.port)
            self.sessions.wait()
        said = self.source.session.ask(*irtt.check_command(self.address, self.port, **self._pace))
        self.sessions.wait()
        if said.status:
            if server:
                server.session.tell("stop", "irtt")
            why = said.text.strip().rpartition("\n")[2].removeprefix("Error: ")
            raise RunError(
                f"irtt cannot probe UDP port {self.port} of {self.address}: {why}. "
                "Check the server, its limits and any firewall, or use ping.",
                Cause.TRANSFER,
            )

    def command(self) -> list[str]:
        return irtt.client_command(self.address, self.port, **self._pace)

    def series(self, start: float, *, waited: bool) -> Series | None:
        text = self._output(irtt.OUTPUT, irtt.OUTPUT)
        return irtt.read_series(text, interval_s=self.settings.interval_s, waited=waited)

    @property
    def _pace(self) -> dict[str, float]:
        return {"duration_s": self.settings.duration_s, "interval_s": self.settings.interval_s}
