"""One iperf test, whichever version and format reported it. A figure that iperf did not give is None."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

Side = Literal["client", "server"]
_Number = TypeVar("_Number", int, float)


@dataclass(frozen=True, kw_only=True)
class IperfInterval:
    """One stream in one reporting interval, as the reporting end saw it."""

    start_s: float
    end_s: float
    transferred_bytes: int | None
    retransmits: int | None = None
    cwnd_bytes: int | None = None
    rtt_s: float | None = None
    datagrams: int | None = None
    lost_datagrams: int | None = None
    """Only a receiver has these. Datagrams that come late make the loss negative."""


@dataclass(frozen=True, kw_only=True)
class IperfStream:
    """One data stream. `src` is the end that sent the data, whichever end connected."""

    src: str | None
    src_port: int | None
    dst: str | None
    dst_port: int | None
    reverse: bool
    """The data went from the server to the client."""
    duration_s: float
    sent_bytes: int | None
    """Written to the socket. Some of it may still have been in the socket's buffer when the test ended."""
    received_bytes: int | None
    goodput_bps: float | None
    """As the receiver counted it, or as the sender did if only that is known."""
    retransmits: int | None = None
    rtt_min_s: float | None = None
    """Like the mean and the largest, taken over the kernel's smoothed RTT once an interval, not over packets."""
    rtt_mean_s: float | None = None
    rtt_max_s: float | None = None
    cwnd_max_bytes: int | None = None
    sent_datagrams: int | None = None
    datagrams: int | None = None
    """As the receiver counted them: up to the last that arrived, lost ones included."""
    lost_datagrams: int | None = None
    flows: int = 1
    """Above 1 if this is the sum of several streams, as it is with iperf 2's `--sum-only`."""
    intervals: tuple[IperfInterval, ...] = ()
    """Without those that `--omit` left out."""

    @property
    def client_port(self) -> int | None:
        """The port that tells this stream from its fellows, and from iperf3's control connection."""
        return self.dst_port if self.reverse else self.src_port


@dataclass(frozen=True, kw_only=True)
class IperfResult:
    """One test. Its totals cover all its streams, so with `--bidir` they cover both directions."""

    version: str | None = None
    """Such as "3.16". Only "2" or "3" where the output does not say more."""
    protocol: str = "TCP"
    side: Side | None = None
    """The end that wrote the output."""
    start: float | None = None
    """Epoch seconds."""
    streams: tuple[IperfStream, ...] = ()
    congestion_control: str | None = None
    """The sender's."""
    mss_bytes: int | None = None
    block_bytes: int | None = None
    """How much iperf3 reads or writes at a time."""
    client_cpu: float | None = None
    """The share of one core that iperf used. Above 1 if it ran several threads."""
    server_cpu: float | None = None
    error: str | None = None
    """Why the test failed or stopped early. iperf3 may report this and still exit with status 0."""
    warnings: tuple[str, ...] = ()

    @property
    def duration_s(self) -> float:
        """How long the longest stream ran."""
        return max((stream.duration_s for stream in self.streams), default=0.0)

    @property
    def goodput_bps(self) -> float | None:
        """Of all streams together."""
        return joint_goodput_bps(self.streams)

    @property
    def sent_bytes(self) -> int | None:
        """The sum over streams."""
        return total(stream.sent_bytes for stream in self.streams)

    @property
    def received_bytes(self) -> int | None:
        """The sum over streams."""
        return total(stream.received_bytes for stream in self.streams)

    @property
    def retransmits(self) -> int | None:
        """Segments sent again, needlessly or not. That is an upper bound on loss rather than a count of it."""
        return total(stream.retransmits for stream in self.streams)


def joint_goodput_bps(streams: Sequence[IperfStream]) -> float | None:
    """Over the longest stream's time. iperf 2's streams end apart, and the sum of their rates can exceed the link's."""
    longest_s = max((stream.duration_s for stream in streams), default=0.0)
    return total(
        stream.goodput_bps and stream.goodput_bps * (stream.duration_s / longest_s if longest_s else 1)
        for stream in streams
    )


def total(values: Iterable[_Number | None]) -> _Number | None:
    """The sum, or None if there is nothing to add or a part is unknown."""
    parts = list(values)
    known = [part for part in parts if part is not None]
    return sum(known) if known and len(known) == len(parts) else None
