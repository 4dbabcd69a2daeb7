"""What iperf 2 prints with `-y C`. Only since 2.2 does it have a header."""

import re
from dataclasses import dataclass, field

from lossprint.collectors.probes.iperf_output.assemble import Draft, Figures, assemble
from lossprint.collectors.probes.iperf_output.from_text import take_unlabelled_total
from lossprint.collectors.probes.iperf_output.result import IperfResult

_FIRST_COLUMNS = [
    "time",
    "srcaddress",
    "srcport",
    "dstaddr",
    "dstport",
    "transferid",
    "istart",
    "iend",
    "bytes",
    "speed",
]
_UDP_COLUMNS = ["jitter", "errors", "datagrams", "errpercent", "outoforder"]
_SPAN = re.compile(r"([\d.,]+)-\s*([\d.,]+)")
_ADDRESS = re.compile(r"[0-9a-f]*[.:][0-9a-f.:]+(%\S+)?", re.IGNORECASE)
_STAMP = re.compile(r"(?:[-+]?\w{1,5}:)?(?:19|20)\d{12}(?:\.\d+)?")
_MAX_LINE = 1000


@dataclass
class _Test:
    drafts: dict[tuple[str, ...], Draft] = field(default_factory=dict)
    udp: bool = False


def from_csv(text: str) -> list[IperfResult]:
    """Read every test. Rows that sum over streams, and lines that are no rows, are passed over."""
    header: list[str] = []
    tests = [_Test()]
    for line in text.split("\n"):
        cells = _cells(line)
        if [cell.lower() for cell in cells[:3]] == _FIRST_COLUMNS[:3]:
            header = [cell.lower() for cell in cells]
        elif row := _row(cells, header):
            _add(tests, row)
    return [_result(test) for test in tests if test.drafts]


def is_row(line: str) -> bool:
    """Whether a line is iperf's header, or has a stamp or a span as only its rows do."""
    cells = _cells(line)
    if [cell.lower() for cell in cells[:3]] == _FIRST_COLUMNS[:3]:
        return "transferid" in map(str.lower, cells)
    return _row(cells, []) is not None and bool(_STAMP.fullmatch(cells[0]) or _SPAN.fullmatch(cells[6]))


def _cells(line: str) -> list[str]:
    line = line[:_MAX_LINE]
    # A spreadsheet that saves with semicolons also writes decimal commas.
    delimiter = next((mark for mark in ";\t" if line.count(mark) >= 8), ",")
    cells = [cell.strip().strip('"').strip() for cell in line.split(delimiter)]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _row(cells: list[str], header: list[str]) -> dict[str, str] | None:
    if len(cells) < 9 or not (_ADDRESS.fullmatch(cells[1]) and _ADDRESS.fullmatch(cells[3])):
        return None
    if span := _SPAN.fullmatch(cells[6]):
        cells = [*cells[:6], *span.groups(), *cells[7:]]
    # Without a header, UDP shows by its jitter: the only figure there with a fraction.
    is_udp = len(cells) >= 13 and bool(re.search("[.,]", cells[10]))
    row = dict(zip(header or _FIRST_COLUMNS + _UDP_COLUMNS * is_udp, cells, strict=False))
    names_a_stream = all(re.fullmatch(r"[0-9]{1,9}", row.get(key, "")) for key in ("srcport", "dstport", "transferid"))
    return row if names_a_stream and _number(row, "iend") is not None and "speed" in row else None


def _add(tests: list[_Test], row: dict[str, str]) -> None:
    key = tuple(row[name] for name in _FIRST_COLUMNS[1:6])
    figures = _figures(row)
    # A client ends with the server's report, which may have the two ends the other way round.
    client_view = tests[-1].drafts.get((*key[2:4], *key[:2], key[4])) or tests[-1].drafts.get(key)
    if client_view and figures.heard and not any(each.heard for each in client_view.intervals):
        last = client_view.intervals[-1]
        if figures.start_s == last.start_s == 0 and (
            len(client_view.intervals) > 1 or key not in tests[-1].drafts or not last.datagrams
        ):
            client_view.received, tests[-1].udp = figures, True
            return
    if key not in tests[-1].drafts:
        if _belongs_to_next(tests[-1], row):
            tests.append(_Test())
        # Some servers put their own address first and some the client's, but a client's port is the higher.
        ends = [
            (row[host].partition("%")[0], int(row[port])) for host, port in (_FIRST_COLUMNS[1:3], _FIRST_COLUMNS[3:5])
        ]
        client, server = sorted(ends, key=lambda end: -end[1])
        sends = not (ends[0] == server or "readcnt" in row)
        local, remote = (client, server) if sends else (server, client)
        tests[-1].drafts[key] = Draft(local=local, remote=remote, local_sends=sends, reverse=False)
    draft = tests[-1].drafts[key]
    if figures.heard and draft.local_sends:
        draft.local, draft.remote, draft.local_sends = draft.remote, draft.local, False
    draft.intervals.append(figures)
    tests[-1].udp |= "jitter" in row


def _belongs_to_next(test: _Test, row: dict[str, str]) -> bool:
    """A new stream starts a new test if its id is taken, or if the others are past their first interval."""
    taken = any(key[-1] == row["transferid"] for key in test.drafts)
    return taken or (bool(test.drafts) and all(len(draft.intervals) > 1 for draft in test.drafts.values()))


def _figures(row: dict[str, str]) -> Figures:
    def counter(name: str, scale: float) -> float | None:
        value = _number(row, name)
        return None if value is None or value in (-1, 2**32 - 1) else value * scale

    return Figures(
        start_s=_number(row, "istart"),
        end_s=_number(row, "iend"),
        transferred_bytes=_number(row, "bytes"),
        rate_bps=_number(row, "speed"),
        retransmits=counter("tcpretry", 1),
        cwnd_bytes=counter("tcpcwnd", 1024),
        rtt_s=counter("tcprtt", 1e-6),
        datagrams=counter("datagrams", 1),
        lost_datagrams=None if counter("datagrams", 1) is None else _number(row, "errors"),
        jitter_ms=_number(row, "jitter"),
    )


def _number(row: dict[str, str], name: str) -> float | None:
    try:
        return float(row[name].replace(",", "."))
    except (KeyError, ValueError):
        return None


def _result(test: _Test) -> IperfResult:
    drafts = list(test.drafts.values())
    for draft in drafts:
        take_unlabelled_total(draft)
    streams, warnings = assemble(drafts)
    return IperfResult(version="2", protocol="UDP" if test.udp else "TCP", streams=streams, warnings=warnings)
