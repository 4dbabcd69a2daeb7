"""iperf3's JSON, from version 3.0 on. Any key may be missing or hold the wrong kind of value."""

import math
from dataclasses import replace
from typing import Any

from lossprint.collectors.probes.iperf_output.assemble import Draft, Figures, assemble
from lossprint.collectors.probes.iperf_output.documents import Document
from lossprint.collectors.probes.iperf_output.result import IperfResult, Side


def from_json(document: Document) -> IperfResult:
    """Read one test."""
    start, end = _object(document, "start"), _object(document, "end")
    side: Side = "server" if "accepted_connection" in start else "client"
    drafts = _drafts(document, side)
    _add_servers_view(drafts, _drafts(_object(document, "server_output_json"), "server"))
    streams, warnings = assemble(drafts)
    cpu = _object(end, "cpu_utilization_percent")
    # A server is not told the client's figure, and prints 0.
    here, there = _positive(cpu, "host_total", 0.01), _positive(cpu, "remote_total", 0.01)
    mss_bytes = _positive(start, "tcp_mss") or _positive(start, "tcp_mss_default")
    block_bytes = _positive(_object(start, "test_start"), "blksize")
    return IperfResult(
        version=(_text(start, "version") or "3").removeprefix("iperf").strip(),
        protocol=(_text(_object(start, "test_start"), "protocol") or "TCP").strip().upper(),
        side=side,
        start=_positive(_object(start, "timestamp"), "timesecs"),
        streams=streams,
        congestion_control=_text(end, "sender_tcp_congestion"),
        mss_bytes=round(mss_bytes) if mss_bytes else None,
        block_bytes=round(block_bytes) if block_bytes else None,
        client_cpu=here if side == "client" else there,
        server_cpu=there if side == "client" else here,
        error=error.removeprefix("error - ") if (error := _text(document, "error")) else None,
        warnings=warnings,
    )


def _drafts(document: Document, side: Side) -> list[Draft]:
    start = _object(document, "start")
    reverse = bool(_number(_object(start, "test_start"), "reverse"))
    connections = {_number(connection, "socket"): connection for connection in _objects(start, "connected")}
    drafts: dict[float | None, Draft] = {}

    def draft_of(report: Document) -> Draft:
        socket = _number(report, "socket")
        if socket not in drafts:
            # Since 3.7 each report says whether this end sent the stream, which is all that tells `--bidir` apart.
            sends = report.get("sender")
            if not isinstance(sends, bool):
                sends = (side == "client") != reverse
            connection = connections.get(socket, {})
            drafts[socket] = Draft(
                local=_address(connection, "local"),
                remote=_address(connection, "remote"),
                local_sends=sends,
                reverse=sends != (side == "client"),
            )
        return drafts[socket]

    for interval in _objects(document, "intervals"):
        for report in _objects(interval, "streams"):
            if not report.get("omitted"):
                draft_of(report).intervals.append(_figures(report))
    end = _object(document, "end")
    # A server, or a client that was interrupted, never hears the other end's totals and prints zeros for them.
    told = side == "client" and "error" not in document
    for stream in _objects(end, "streams"):
        if udp := _object(stream, "udp"):
            _add_udp_totals(draft_of(udp), udp)
        elif either := _object(stream, "sender") or _object(stream, "receiver"):
            _add_tcp_totals(draft_of(either), _object(stream, "sender"), _object(stream, "receiver"), told=told)
    if told:
        sending = [draft for draft in drafts.values() if draft.local_sends and not draft.reverse]
        _add_udp_arrivals(sending, _object(end, "sum_received"))
    return list(drafts.values())


def _add_tcp_totals(draft: Draft, sender: Document, receiver: Document, *, told: bool) -> None:
    if sender and (draft.local_sends or _number(sender, "bytes")):
        draft.sent = _figures(sender)
    if receiver and (told or not draft.local_sends or _number(receiver, "bytes")):
        draft.received = _figures(receiver)
    if draft.local_sends and draft.sent:
        draft.sent.cwnd_bytes = _number(sender, "max_snd_cwnd")
        if _number(sender, "mean_rtt"):
            low, mean, high = (_number(sender, key, 1e-6) for key in ("min_rtt", "mean_rtt", "max_rtt"))
            draft.rtts_s = (low, mean, high)


def _add_udp_totals(draft: Draft, report: Document) -> None:
    """A UDP summary has the sender's bytes, if this end knows them, beside the receiver's losses."""
    figures = _figures(report)
    if figures.transferred_bytes:
        draft.sent = figures
    if not draft.local_sends and draft.intervals:
        size = sum(interval.transferred_bytes or 0 for interval in draft.intervals)
        count = sum(interval.datagrams or 0 for interval in draft.intervals)
        lost = sum(interval.lost_datagrams or 0 for interval in draft.intervals)
        # The summary has the sender's count of datagrams, with those that were still on their way.
        own = lost == figures.lost_datagrams and (draft.intervals[-1].end_s or 0) >= (figures.end_s or 0) - 0.5
        draft.received = replace(
            figures, transferred_bytes=size, rate_bps=None, datagrams=count if own else figures.datagrams
        )
    elif figures.heard or not draft.local_sends:
        draft.received = figures.as_received()


def _add_udp_arrivals(drafts: list[Draft], received: Document) -> None:
    """A sending client has the receiver's count of datagrams only for all its streams together, from version 3.11."""
    count, sent = _number(received, "packets"), [draft.sent for draft in drafts if draft.sent]
    whole = sum(figures.datagrams or 0 for figures in sent)
    if count is None or len(sent) < len(drafts) or not (0 <= count < 1e15 and 1 <= whole < 1e15):
        return
    left = count
    for draft, figures in zip(drafts, sent, strict=True):
        share = left if draft is drafts[-1] else round(count * (figures.datagrams or 0) / whole)
        size = (figures.transferred_bytes or 0) * count / whole
        draft.received = replace(figures, datagrams=share, transferred_bytes=size).as_received()
        left -= share


def _add_servers_view(drafts: list[Draft], servers: list[Draft]) -> None:
    """Only a sender knows its RTT and window, so with `-R` they come from `--get-server-output`."""
    if len(drafts) != len(servers):
        return
    # Both ends list streams in the order of connection. Ports would not match across a NAT.
    for draft, server in zip(drafts, servers, strict=True):
        if server.local_sends and not draft.local_sends:
            draft.rtts_s = server.rtts_s
            draft.sent = server.sent or draft.sent


def _figures(report: Document) -> Figures:
    return Figures(
        start_s=_number(report, "start"),
        end_s=_number(report, "end"),
        transferred_bytes=_number(report, "bytes"),
        rate_bps=_number(report, "bits_per_second"),
        retransmits=_number(report, "retransmits"),
        cwnd_bytes=_number(report, "snd_cwnd"),
        rtt_s=_number(report, "rtt", 1e-6),
        datagrams=_number(report, "packets"),
        lost_datagrams=_number(report, "lost_packets"),
        jitter_ms=_number(report, "jitter_ms"),
    )


def _address(connection: Document, end: str) -> tuple[str | None, int | None]:
    host, port = _text(connection, f"{end}_host"), _positive(connection, f"{end}_port")
    return host and host.removeprefix("::ffff:"), round(port) if port else None


def _object(parent: Document, key: str) -> Document:
    value = parent.get(key)
    return value if isinstance(value, dict) else {}


def _objects(parent: Document, key: str) -> list[Document]:
    value = parent.get(key)
    # Tools that convert JSON drop the list around a single item.
    values: list[Any] = value if isinstance(value, list) else [value]
    return [item for item in values if isinstance(item, dict)]


def _text(parent: Document, key: str) -> str | None:
    value = parent.get(key)
    return value if isinstance(value, str) and value else None


def _number(parent: Document, key: str, scale: float = 1.0) -> float | None:
    value = parent.get(key)
    return value * scale if isinstance(value, int | float) and not math.isnan(value) else None


def _positive(parent: Document, key: str, scale: float = 1.0) -> float | None:
    value = _number(parent, key, scale)
    return value if value and 0 < value < math.inf else None
