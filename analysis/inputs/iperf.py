"""iperf's reports as evidence: a TCP test's throughput, and a UDP test's counts of lost datagrams."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from lossprint.analysis.inputs.source import Reading, Source
from lossprint.analysis.inputs.trace import LossCounts
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.collectors.probes.iperf_output.read import looks_like_iperf, parse_iperf
from lossprint.collectors.probes.iperf_output.result import IperfResult, IperfStream, joint_goodput_bps, total
from lossprint.schema.settings import HostPair, Setting

_BLOCK_BYTES = 128 * 1024
_NOTABLE_SHARE = 0.03
_LONGEST_FLIGHT_S = 1.0


class TcpTest(NamedTuple):
    """One direction of a test, as iperf counted it."""

    hosts: HostPair
    setting: Setting
    ports: set[tuple[int | None, int | None]]
    """Each stream's source and destination port, by which a capture of the same test is known."""
    goodput_bps: float
    retransmissions: int | None
    duration_s: float
    intervals: Floats
    """Rows of seconds and bytes, summed over the streams."""


def read(source: Source) -> list[TcpTest | Reading] | None:
    """Every test in the file, or None if it is not iperf's. A useless one is an error only if there is no other."""
    if not looks_like_iperf(source.text[:65536]):
        return None
    problems: list[str] = []
    tests = [test for result in parse_iperf(source.text, name=source.name) for test in _tests(source, result, problems)]
    if not tests:
        raise LossprintError(f"{source.name} {problems[0]}")
    for problem in dict.fromkeys(problems):
        source.warn(f"{source.name} {problem} Such tests were left out: {problems.count(problem)}.")
    return tests


def _tests(source: Source, result: IperfResult, problems: list[str]) -> Iterator[TcpTest | Reading]:
    if result.protocol not in ("TCP", "UDP"):
        problems.append(f"reports a {result.protocol} test. Run iperf with TCP or UDP.")
        return
    if not result.streams or (result.protocol == "TCP" and not result.goodput_bps):
        why = "it has no throughput figures" if result.goodput_bps is None else "less than one block of data arrived"
        why = f"iperf said: {result.error}" if result.error else why
        problems.append(f"reports a test that failed ({why}). Run the test again.")
        return
    source.warnings += [*result.warnings, *([f"iperf stopped early: {result.error}"] if result.error else [])]
    for reverse in sorted({stream.reverse for stream in result.streams}):
        streams = [stream for stream in result.streams if stream.reverse == reverse]
        hosts = HostPair(streams[0].src or "sender", streams[0].dst or "receiver")
        if result.protocol == "TCP":
            _warn_of_whole_blocks(source, result, streams)
            yield TcpTest(
                hosts=hosts,
                setting=Setting(
                    streams=sum(stream.flows for stream in streams), congestion_control=result.congestion_control
                ),
                ports={(stream.src_port, stream.dst_port) for stream in streams},
                goodput_bps=joint_goodput_bps(streams) or 0.0,
                retransmissions=total(stream.retransmits for stream in streams),
                duration_s=max(stream.duration_s for stream in streams),
                intervals=_transferred(streams),
            )
        elif counts := _datagrams(source, streams):
            yield Reading(counts, *hosts)
        elif all(stream.datagrams == 0 for stream in streams):
            problems.append(
                "reports a UDP test in which nothing arrived. Give the client's output, which counts what was sent."
            )
        else:
            problems.append(
                "reports a UDP test without the receiver's count of lost datagrams. Give the receiver's output. "
                "If it has none, nothing may have arrived."
            )


def _transferred(streams: list[IperfStream]) -> Floats:
    rows = np.zeros((max(len(stream.intervals) for stream in streams), 2))
    for stream in streams:
        for row, interval in zip(rows, stream.intervals, strict=False):
            row[:] = max(row[0], interval.end_s - interval.start_s), row[1] + (interval.transferred_bytes or 0)
    return rows


def _warn_of_whole_blocks(source: Source, result: IperfResult, streams: list[IperfStream]) -> None:
    """From 3.16 a receiver waits until it has a whole block, so the part that it holds at the end is never counted."""
    version = tuple(map(int, re.findall(r"\d{1,9}", result.version or "2")[:2]))
    if version != (3,) and version < (3, 16):
        return
    block = result.block_bytes or _BLOCK_BYTES
    sizes = [stream.received_bytes or 0 for stream in streams]
    # Text has three digits, and seldom a version.
    whole = all(abs(size - block * round(size / block)) <= 0.005 * size for size in sizes)
    received, goodput_bps = sum(sizes), joint_goodput_bps(streams) or 0.0
    most = received + block * len(streams)  # The sender counts whole blocks too, so its figure is no bound.
    if whole and received and most > (1 + _NOTABLE_SHARE) * received:
        source.warn(
            f"In {source.name}, the true goodput lies between {goodput_bps / 1e6:.3g} and "
            f"{goodput_bps * most / received / 1e6:.3g} Mb/s, since iperf3 from 3.16 counts only whole blocks of "
            f"{block / 1024:g} KiB. Run the test for longer, or with -l 8K."
        )


def _datagrams(source: Source, streams: list[IperfStream]) -> LossCounts | None:
    """The receiver finds a loss by the gap before a later datagram, so it misses those at the end."""
    count, lost = total(stream.datagrams for stream in streams), total(stream.lost_datagrams for stream in streams)
    sent = total(stream.sent_datagrams for stream in streams) or 0
    watched_s = max(stream.duration_s for stream in streams)
    if count is None or lost is None or lost > count or not (count or sent):
        return None
    if not count:
        source.warn(
            f"In {source.name}, no datagram of a test arrived. A firewall may block UDP, or datagrams so large."
        )
        return LossCounts(
            name=source.stem, sent=np.full(1, float(sent)), lost=np.full(1, float(sent)), watched_s=watched_s
        )
    heard_s = max((each.end_s for stream in streams for each in stream.intervals if each.datagrams), default=watched_s)
    if max(watched_s - heard_s, watched_s * (1 - count / (sent or count))) > _LONGEST_FLIGHT_S:
        source.warn(
            f"In {source.name}, the datagrams of a test's last seconds never arrived, or were still queued. iperf "
            "does not count those as lost, so the true loss may be higher."
        )
    rows = _intervals(streams)
    # iperf 2 prints no row for the last fraction of an interval.
    rest = np.array([count, lost]) - rows.sum(axis=0)
    if len(rows) and 0 <= rest[0] <= rows[:, 0].max() and abs(rest[1]) <= rows[:, 0].max():
        rows[-1] += rest
    else:
        rows = np.array([[count, lost]], dtype=np.float64)
    return LossCounts(name=source.stem, sent=rows[:, 0], lost=rows[:, 1], watched_s=watched_s)


def _intervals(streams: list[IperfStream]) -> Floats:
    """The receiver's datagrams and losses in each interval, summed over streams. Empty in a sender's output."""
    rows = np.zeros((max(len(stream.intervals) for stream in streams), 2))
    for stream in streams:
        for place, interval in enumerate(stream.intervals):
            if interval.datagrams is None or interval.lost_datagrams is None:
                return rows[:0]
            rows[place] += interval.datagrams, interval.lost_datagrams
    return rows
