"""iperf's reports as evidence: a TCP test's throughput, and a UDP test's counts of lost datagrams."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lossprint.analysis.inputs.source import Reading, Source
from lossprint.analysis.inputs.trace import LossCounts
from lossprint.base.errors import LossprintError
from lossprint.collectors.probes.iperf_output.read import looks_like_iperf, parse_iperf
from lossprint.collectors.probes.iperf_output.result import IperfStream, total
from lossprint.schema.settings import HostPair, Setting


class TcpTest(NamedTuple):
    """One direction of a test, as iperf counted it."""

    hosts: HostPair
    setting: Setting
    ports: set[tuple[int | None, int | None]]
    """Each stream's source and destination port, by which a capture of the same test is known."""
    goodput_bps: float
    retransmissions: int | None


def read(source: Source) -> list[TcpTest | Reading] | None:
    """Every test in the file, or None if it is not iperf's."""
    return list(_tests(source)) if looks_like_iperf(source.text[:65536]) else None


def _tests(source: Source) -> Iterator[TcpTest | Reading]:
    for result in parse_iperf(source.text, name=source.name):
        if result.protocol not in ("TCP", "UDP"):
            raise LossprintError(f"{source.name} reports a {result.protocol} test. Run iperf with TCP or UDP.")
        if not result.goodput_bps:
            why = f"iperf said: {result.error}" if result.error else "it has no throughput figures"
            raise LossprintError(f"{source.name} reports a test that failed ({why}). Run the test again.")
        source.warnings += [*result.warnings, *([f"iperf stopped early: {result.error}"] if result.error else [])]
        for reverse in sorted({stream.reverse for stream in result.streams}):
            streams = [stream for stream in result.streams if stream.reverse == reverse]
            hosts = HostPair(streams[0].src or "sender", streams[0].dst or "receiver")
            if result.protocol == "UDP":
                yield Reading(_datagrams(source, streams), *hosts)
                continue
            yield TcpTest(
                hosts=hosts,
                setting=Setting(streams=len(streams), congestion_control=result.congestion_control),
                ports={(stream.src_port, stream.dst_port) for stream in streams},
                goodput_bps=sum(stream.goodput_bps or 0 for stream in streams),
                retransmissions=total(stream.retransmits for stream in streams),
            )


def _datagrams(source: Source, streams: list[IperfStream]) -> LossCounts:
    sent, lost = total(stream.datagrams for stream in streams), total(stream.lost_datagrams for stream in streams)
    if not sent or lost is None:
        raise LossprintError(f"{source.name} lacks the receiver's count of lost datagrams. Give the receiver's output.")
    watched_s = max(stream.duration_s for stream in streams)
    return LossCounts(name=source.stem, sent=np.array([float(sent)]), lost=np.array([float(lost)]), watched_s=watched_s)
