"""When a run gives up, and why it failed, in a form that a scheduler can act on."""

from dataclasses import dataclass
from enum import StrEnum

from lossprint.base.errors import LossprintError


@dataclass(frozen=True)
class Patience:
    """How long a run waits before it gives up."""

    busy_s: float = 600.0
    """For hosts and servers that are in another test."""
    grace_s: float = 20.0
    """For iperf to connect and to end, beyond the run's duration."""
    silence_s: float = 30.0
    """For a word from a host. A host that hears nothing from us for as long stops everything that we started."""


class Cause(StrEnum):
    """The kinds of failure."""

    UNREACHABLE = "unreachable"
    """A host did not answer, or fell silent during the run."""
    BUSY = "busy"
    """A host, port or server stayed in another test for longer than we would wait."""
    TRANSFER = "transfer"
    """iperf could not connect, died, or did not end in time."""
    DISK_FULL = "disk_full"
    """Here, or on a host."""
    SETUP = "setup"
    """A login, host key, program or setting is wrong, and stays so until someone mends it."""
    CANCELLED = "cancelled"
    """The caller asked for the run to stop."""


class RunError(LossprintError):
    """A run that did not finish. It leaves no `run.json`."""

    def __init__(self, message: str, cause: Cause = Cause.SETUP, host: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        self.host = host
        """The name of the host at fault, where one can be told."""
        self.sending_s = 0.0
        """For how long the run had been sending, which is what it cost in traffic."""

    @property
    def retry(self) -> bool:
        """Whether the same run may succeed in a while, with nobody changing anything."""
        return self.cause in (Cause.UNREACHABLE, Cause.BUSY, Cause.TRANSFER)
