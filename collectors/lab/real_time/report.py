"""What a lab's link counted, and whether it kept to real time."""

from dataclasses import dataclass
from typing import Any, Self

from lossprint.base.units import show_percent, show_seconds

_TOLERATED = 0.01
"""The share of packets that may be late, and of time for which flows may starve."""


@dataclass(frozen=True)
class LinkCounters:
    """One direction of one link, since the lab started. Generated bursts count only in `burst_packets`."""

    link: str
    """Named by its ends, as in `sender>receiver`."""
    arrived_packets: int
    sent_packets: int
    sent_bytes: int
    dropped_packets: int
    """For every cause. `drops` has them by cause."""
    drops: dict[str, int]
    data_packets: int
    """Those of the arrived packets that a loss process acts on: TCP segments with a payload, UDP and ICMP."""
    reordered_packets: int
    duplicated_packets: int
    burst_packets: int
    peak_queue_packets: int
    busy_s: float
    """Time spent sending, bursts included. Over a span of time it gives the link's utilisation."""

    @classmethod
    def from_counts(cls, counts: dict[str, Any]) -> Self:
        """From the link's own."""
        return cls(**counts, dropped_packets=sum(counts["drops"].values()))


@dataclass(frozen=True)
class TrafficCounters:
    """The flows of one `Traffic` entry."""

    source: str
    destination: str
    ports: tuple[int, ...]
    """Each flow's `dst_port` in the log of drops."""
    received_bytes: tuple[int, ...]
    """Those that have arrived in order."""
    window_packets: tuple[int, ...]
    """Each sender's congestion window at this moment, and 0 before it starts."""


@dataclass(frozen=True)
class Lateness:
    """How long after they were due the link handed packets to their hosts."""

    packets: int
    mean_s: float
    max_s: float
    late_packets: int
    """Those later than `limit_s`."""
    limit_s: float
    missed_packets: int
    """Lost between a host and the link, because the link did not keep up. These are in no log."""


@dataclass(frozen=True)
class LabReport:
    """The lab's counters at one moment. Subtract an earlier report's figures to leave out a warm-up."""

    elapsed_s: float
    links: tuple[LinkCounters, ...]
    traffic: tuple[TrafficCounters, ...]
    lateness: Lateness
    starved_s: float
    """How long the lab's own flows had nothing to send for want of CPU, on average."""

    @classmethod
    def from_counts(cls, counts: dict[str, Any]) -> Self:
        """From the keeper's answer."""
        return cls(
            elapsed_s=counts["elapsed_s"],
            links=tuple(map(LinkCounters.from_counts, counts["links"])),
            traffic=tuple(
                TrafficCounters(source, destination, *zip(*flows, strict=True))
                for source, destination, flows in counts["traffic"]
            ),
            lateness=Lateness(**counts["lateness"]),
            starved_s=counts["starved_s"],
        )

    @property
    def fell_behind(self) -> bool:
        """Whether the machine was too slow for the lab to be the network that was described."""
        return self.warning is not None

    @property
    def warning(self) -> str | None:
        """How the lab fell behind, if it did."""
        late, faults = self.lateness, []
        if late.late_packets > _TOLERATED * late.packets:
            share, limit = show_percent(late.late_packets / late.packets), show_seconds(late.limit_s)
            faults.append(f"{share} of packets were over {limit} late (at worst {show_seconds(late.max_s)})")
        if late.missed_packets:
            faults.append(f"{late.missed_packets:,} packets were lost without being logged")
        if self.starved_s > _TOLERATED * self.elapsed_s:
            faults.append(f"its flows had nothing to send for {show_seconds(self.starved_s)}")
        if not faults:
            return None
        return (
            f"The lab could not hold the path's rate and delay: {', and '.join(faults)}. "
            "Lower the rate, or use a quieter machine."
        )
