"""What a run is asked to do, and how long it may wait."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MAX_STREAMS = 128
"""iperf3's own limit."""

MAX_DURATION_S = 86_400
"""iperf3's own limit."""


class RunSettings(BaseModel):
    """One transfer."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    streams: Annotated[int, Field(ge=1, le=MAX_STREAMS)] = 1
    duration_s: Annotated[float, Field(ge=1, le=MAX_DURATION_S, multiple_of=1)] = 30.0
    """Whole seconds, as iperf3 takes no others."""
    congestion_control: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_.:-]{0,39}$")] = "reno"
    """Reno is the one that every Linux lets every user choose, and the one that the formulas describe."""
    rate_cap_bps: Annotated[float, Field(ge=1e4, le=1e12)] | None = None
    """For each stream."""
    reverse: bool = False
    """The source still opens the connections, but the destination sends."""
    ipv6: bool = False
    window_bytes: Annotated[int, Field(ge=4096, le=512 * 2**20)] | None = None
    """The socket buffer of each stream. Without it, Linux tunes the buffers itself."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """Where iperf listens. Without it, the first free port from 5201."""
    capture: bool = True


@dataclass(frozen=True)
class Patience:
    """How long a run waits before it gives up."""

    busy_s: float = 600.0
    """For hosts and servers that are in another test."""
    grace_s: float = 20.0
    """For iperf to connect and to end, beyond the run's duration."""
    silence_s: float = 30.0
    """For a word from a host. A host that hears nothing from us for as long stops everything that we started."""
