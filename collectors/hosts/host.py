"""The ends of a path: machines where we can start a shell, and servers where we cannot."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from lossprint.collectors.failure import Cause, RunError

IPERF_PORT = 5201
IRTT_PORT = 2112


@dataclass(frozen=True)
class Host(ABC):
    """One end of a path. Making one touches neither the network nor the host."""

    kind: ClassVar[Literal["local", "ssh", "lab", "server"]]

    name: str
    """A label for people. It never reaches a command."""

    @abstractmethod
    def data_address(self) -> str | None:
        """The name or address at which other hosts reach this one. None leaves it to what the host says of itself."""


@dataclass(frozen=True)
class ShellHost(Host):
    """A machine that we can run programs on."""

    @abstractmethod
    def command(self, argv: Sequence[str]) -> list[str]:
        """A command that runs `argv` there, joined to the command's own standard streams."""

    def explain(self, stderr: str) -> RunError:
        """The error for a shell that ended before it answered, given what it wrote to standard error."""
        return RunError(
            f"Cannot start a shell on {self.name}: {stderr.rstrip('.')}. Check that `sh` runs there.",
            Cause.SETUP,
            self.name,
        )


@dataclass(frozen=True)
class LocalHost(ShellHost):
    """This machine."""

    kind = "local"
    name: str = "local"
    address: str | None = None

    def command(self, argv: Sequence[str]) -> list[str]:
        return list(argv)

    def data_address(self) -> str | None:
        return self.address


@dataclass(frozen=True)
class LabHost(ShellHost):
    """A host of an emulated network."""

    kind = "lab"
    enter: Sequence[str]
    """The words that, put before a command, run it in the host's namespaces."""
    address: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def command(self, argv: Sequence[str]) -> list[str]:
        return [*self.enter, "env", *(f"{name}={value}" for name, value in self.environment.items()), *argv]

    def data_address(self) -> str:
        return self.address


@dataclass(frozen=True)
class IperfServer(Host):
    """An iperf3 server that someone else runs. It takes one test at a time, so it needs no lock of ours."""

    kind = "server"
    address: str
    port: int = IPERF_PORT

    def data_address(self) -> str:
        return self.address


@dataclass(frozen=True)
class IrttServer(Host):
    """An irtt server that someone else runs. Only probes can go there."""

    kind = "server"
    address: str
    port: int | None = None

    def data_address(self) -> str:
        return self.address
