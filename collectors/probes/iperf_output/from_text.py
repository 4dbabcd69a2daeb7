"""The tables that iperf 2 and iperf3 print for people. Lines may have a prefix, such as a title or a time."""

import re
from dataclasses import dataclass, field
from typing import Any

from lossprint.collectors.probes.iperf_output.assemble import Draft, Figures, assemble
from lossprint.collectors.probes.iperf_output.result import IperfResult, Side

_NUMBER = r"-?(?:\d{1,20}(?:[.,]\d{1,20})?|nan|inf)"
_STREAM = r"\[\s*(?P<star>\*?)(?P<id>\d{1,9}|SUM)(?:-(?P<flows>\d{1,5}))?\](?:\[(?P<role>[TR]X)-(?P<end>[CS])\])?"
CONNECTION = re.compile(
    rf"{_STREAM}\s+local (?P<local>\S+) port (?P<local_port>\d{{1,5}}) connected (?P<word>to|with) "
    r"(?P<remote>\S+) port (?P<remote_port>\d{1,5})"
)
ROW = re.compile(
    rf"{_STREAM}\s+(?P<start>{_NUMBER})-\s*(?P<stop>{_NUMBER})\s+sec\s+(?P<size>{_NUMBER})\s+(?P<prefix>[KMGT]?)Bytes"
    rf"\s+(?P<rate>{_NUMBER})\s+(?P<rate_prefix>[KMGT]?)(?P<rate_unit>bits|Bytes)/sec(?P<rest>.*)"
)
ERROR = re.compile(
    r"iperf3: (?:error|interrupt) - (.*\S)|((?:tcp )?(?:connect|write|read|bind)(?: to \S+ port \d+)? failed\b.*\S)"
)
_BANNER = re.compile(r"(Connecting to host|Client connecting to)|Server listening on|Accepted connection from")
_LISTENING = re.compile(r"Server listening on (?:\w+ port )?(\d{1,5})")
_VERSION = re.compile(r"(?:^|\s)iperf (?:version )?([23]\.\d\S*)")
_CPU = re.compile(rf"CPU Utilization: local/\w+ ({_NUMBER})% .*? remote/\w+ ({_NUMBER})%")
_CONGESTION = re.compile(r"(?:snd_tcp_congestion|TCP congestion control (?:set to|using)) (\w+)")
_MSS = re.compile(r"(?:TCP MSS: |MSS size |icwnd/mss/irtt=\d+/)(\d{1,6})")
_SERVER = re.compile(r"(?:Connecting to host|Client connecting to) ([^\s,]+),")
_FLOWS = re.compile(r"\((\d{1,5}) flows\)")
_DATAGRAMS = re.compile(rf"\s(?P<jitter>{_NUMBER}) ms\s+(?P<lost>-?\d{{1,20}})/\s*(?P<count>\d{{1,20}})")
_SUMMED_DATAGRAMS = re.compile(r"^\s+(?P<jitter>)(?P<lost>-?\d{1,20})/\s*(?P<count>\d{1,20})")
_RETRANSMITS_3 = re.compile(rf"\s+(-?\d{{1,20}})(?:\s+({_NUMBER})\s+([KMGT]?)Bytes)?(?:\s|$)")
_RETRANSMITS_2 = re.compile(r"\s+\d+/\d+\s+(-?\d{1,20})\s")
_CWND_AND_RTT_2 = re.compile(r"(?:(-?\d{1,20})K(?:\(\d+\))?|NA)/(\d{1,20})(?:\(\d+\))? us")
_MAX_LINE = 1000


def from_text(text: str) -> list[IperfResult]:
    """Read every test in a terminal's or a log's text."""
    tests = [_Test()]
    echo = False
    for line in text.split("\n"):
        line = line[:_MAX_LINE].replace("\xa0", " ")
        # `--get-server-output` repeats the test from the other end.
        echo = "Server output:" in line or (echo and not re.search("iperf Done|Connecting to host", line))
        if not echo:
            if tests[-1].is_over_at(line):
                tests.append(tests[-1].successor())
            tests[-1].read(line)
    return [test.result() for test in tests if test.drafts or test.sums or "error" in test.facts]


@dataclass
class _Test:
    facts: dict[str, Any] = field(default_factory=dict)
    side: Side | None = None
    listening_port: int | None = None
    iperf3: bool = False
    reverse: bool = False
    server_reports: set[str] = field(default_factory=set)
    connections: dict[str, re.Match[str]] = field(default_factory=dict)
    drafts: dict[str, Draft] = field(default_factory=dict)
    sums: dict[str, Draft] = field(default_factory=dict)
    """The rows that sum over streams, which are used only if there are no others."""
    server: str | None = None
    flows: int | None = None
    done: bool = False
    """An iperf3 client has had the server's totals."""

    def is_over_at(self, line: str) -> bool:
        if _BANNER.search(line) or _VERSION.search(line):
            return bool(self.drafts or self.sums) or "error" in self.facts
        if "SUM" in self.sums and not (self.drafts or self.iperf3) and (row := ROW.search(line)):
            rows = self.sums["SUM"].intervals
            # A total starts from 0, and does not end where an interval would.
            totalled = rows and rows[-1].start_s == 0 and (len(rows) > 1 or round(rows[0].end_s or 0, 4) * 10 % 1)
            return bool(totalled) and row["id"] == "SUM" and _number(row["start"]) == 0
        # An iperf 2 server prints no banner between tests.
        connection = CONNECTION.search(line)
        return bool(connection and self.drafts) and all(map(_may_be_finished, self.drafts.values()))

    def successor(self) -> "_Test":
        if self.side != "server":
            return _Test(side=self.side)
        facts = {"protocol": "UDP"} if self.facts.get("protocol") == "UDP" and not self.iperf3 else {}
        return _Test(facts, self.side, self.listening_port)

    def read(self, line: str) -> None:
        if row := ROW.search(line):
            self._read_row(row)
        elif connection := CONNECTION.search(line):
            self.connections[connection["id"]] = connection
            self.iperf3 = connection["word"] == "to"
        elif banner := _BANNER.search(line):
            self.side = "client" if banner[1] else "server"
            self.server = server[1] if (server := _SERVER.search(line)) else None
            self.flows = int(flows[1]) if (flows := _FLOWS.search(line)) else None
            if listening := _LISTENING.search(line):
                self.listening_port = int(listening[1])
        elif "Reverse mode, remote host" in line:
            self.reverse = True
        elif report := re.search(r"(\d+)\] Server Report:", line):
            self.server_reports.add(report[1])
        elif error := ERROR.search(line):
            self.facts.setdefault("error", error[1] or error[2])
            self.iperf3 |= bool(error[1])
        if not row:
            self._read_facts(line)

    def _read_facts(self, line: str) -> None:
        if re.search(r"UDP port|Datagrams|protocol: UDP", line):
            self.facts["protocol"] = "UDP"
        elif "TCP port" in line:
            self.facts["protocol"] = "TCP"
        if re.search(r"Interval.*(Bitrate|Retr\b)", line):
            self.iperf3 = True
        self.done |= "iperf Done" in line
        if version := _VERSION.search(line):
            self.facts["version"] = version[1]
        if congestion := _CONGESTION.search(line):
            self.facts["congestion_control"] = congestion[1]
        if mss := _MSS.search(line):
            self.facts["mss_bytes"] = int(mss[1]) or None
        if cpu := _CPU.search(line):
            here, there = (share if 0 < (share := _number(part) / 100) < 1e4 else None for part in cpu.groups())
            self.facts["client_cpu"], self.facts["server_cpu"] = (
                (there, here) if self.side == "server" else (here, there)
            )

    def _read_row(self, row: re.Match[str]) -> None:
        rest = row["rest"]
        if "(omitted)" in rest:
            return
        summary = re.search(r"\b(sender|receiver)\b", rest)
        self.iperf3 |= bool(summary or row["role"])
        figures = self._figures(row)
        key = row["star"] + row["id"]
        drafts, key = (self.sums, key + (row["role"] or "")) if row["id"] == "SUM" else (self.drafts, key)
        if key not in drafts:
            drafts[key] = self._draft(row)
        draft = drafts[key]
        # iperf 2.1 may count each stream twice in its last row.
        if row["id"] == "SUM" and not draft.intervals:
            draft.flows = self.flows or int(row["flows"] or 0) or len(self.connections) or 1
        if not summary and row["id"] not in self.server_reports:
            draft.intervals.append(figures)
        elif summary and summary[1] == "sender":
            draft.sent = figures
        else:
            draft.received = figures
        # An iperf3 server's header is all that shows `-R`, and only a sender has a window to print.
        if self.iperf3 and figures.cwnd_bytes and not draft.local_sends:
            draft.local_sends, draft.reverse = True, not draft.reverse

    def _draft(self, row: re.Match[str]) -> Draft:
        connection = self.connections.get(row["id"])
        local, remote = (_address(connection, end) for end in ("local", "remote"))
        remote = remote if connection else (self.server, None)
        if row["end"]:
            is_client = row["end"] == "C"
        elif local[1] and remote[1] and self.listening_port:
            # With `-d` and `-r` one iperf 2 process is both.
            is_client = local[1] != self.listening_port
        elif local[1] and remote[1] and not self.side:
            is_client = local[1] > remote[1]
        else:
            is_client = self.side != "server"
        self.side = self.side or ("client" if is_client else "server")
        reverse = self.reverse or bool(row["star"]) or bool(connection and "(reverse)" in connection.string)
        sends = row["role"] == "TX" if row["role"] else is_client != reverse
        return Draft(local=local, remote=remote, local_sends=sends, reverse=sends != is_client)

    def _figures(self, row: re.Match[str]) -> Figures:
        in_bits = row["rate_unit"] == "bits"
        figures = Figures(
            start_s=_number(row["start"]),
            end_s=_number(row["stop"]),
            transferred_bytes=_number(row["size"], row["prefix"]),
            rate_bps=_number(row["rate"], row["rate_prefix"], 1000 if in_bits else 1024) * (1 if in_bits else 8),
        )
        rest = row["rest"]
        # A client's row has its writes and errors in the same place.
        summed = row["id"] == "SUM" and self.side == "server" and self.facts.get("protocol") == "UDP"
        if datagrams := _DATAGRAMS.search(rest) or (_SUMMED_DATAGRAMS.match(rest) if summed else None):
            self.facts["protocol"] = "UDP"
            figures.lost_datagrams, figures.datagrams = float(datagrams["lost"]), float(datagrams["count"])
            figures.jitter_ms = _number(datagrams["jitter"] or "0")
        elif self.facts.get("protocol") == "UDP":
            pass
        elif self.iperf3 and (counters := _RETRANSMITS_3.match(rest)):
            figures.retransmits = float(counters[1])
            figures.cwnd_bytes = _number(counters[2], counters[3]) if counters[2] else None
        elif (counters := _RETRANSMITS_2.match(rest)) and (window := _CWND_AND_RTT_2.search(rest)):
            figures.retransmits = float(counters[1])
            figures.cwnd_bytes = _number(window[1], "K") if window[1] not in (None, "-1") else None
            figures.rtt_s = float(window[2]) * 1e-6
        elif row["id"] == "SUM" and (counters := _RETRANSMITS_2.match(rest + " ")):
            figures.retransmits = float(counters[1])
        return figures

    def result(self) -> IperfResult:
        drafts = list((self.drafts or self.sums).values())
        for draft in drafts:
            # An end that never heard the other's totals prints zeros for them.
            if not draft.local_sends and draft.sent and not draft.sent.transferred_bytes:
                draft.sent = None
            told = self.done and "error" not in self.facts
            if draft.local_sends and draft.received and not (told or draft.received.transferred_bytes):
                draft.received = None
            if not self.iperf3 or self.facts.get("protocol") == "UDP":
                take_unlabelled_total(draft)
        streams, warnings = assemble(drafts)
        facts: dict[str, Any] = {"version": "3" if self.iperf3 else "2"} | self.facts
        return IperfResult(side=self.side, streams=streams, warnings=warnings, **facts)


def take_unlabelled_total(draft: Draft) -> None:
    """iperf 2 does not label a stream's total. It is the last row, if that starts from 0."""
    if (
        draft.intervals
        and draft.intervals[-1].start_s == 0
        and not (draft.sent if draft.local_sends else draft.received)
    ):
        if draft.local_sends:
            draft.sent = draft.intervals.pop()
            if draft.sent.heard and not draft.received:  # Up to 3.1, iperf3 has one row for both ends.
                draft.received = draft.sent.as_received()
        else:
            draft.received = draft.intervals.pop()


def _may_be_finished(draft: Draft) -> bool:
    return bool(draft.sent or draft.received or not draft.intervals or draft.intervals[-1].start_s == 0)


def _address(connection: re.Match[str] | None, end: str) -> tuple[str | None, int | None]:
    if connection is None:
        return None, None
    return connection[end].partition("%")[0].removeprefix("::ffff:"), int(connection[f"{end}_port"])


def _number(text: str, prefix: str = "", base: int = 1024) -> float:
    return float(text.replace(",", ".")) * float(base ** " KMGT".index(prefix or " "))
