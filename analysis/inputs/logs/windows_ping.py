"""Windows's ping, in any language and code page.

It numbers nothing, and prints one line for each request. So a sentence among the replies is a failure, whatever it
says, and the totals confirm that.
"""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import pairwise
from statistics import median

from lossprint.analysis.inputs.logs.lines import Line, addresses, lines_of, refusal, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Run
from lossprint.analysis.inputs.source import Reading, Source

# Over IPv6 a reply has neither a size nor a TTL.
_REPLY = re.compile(
    r"= ?\d+ [^=<]+[=<] ?(\d{1,9}) ?[^\s\d=]{1,8}\s+TTL ?= ?\d"
    r"|:[\da-f]*:[\da-f%.]*[^:=<]{0,30}: ?[^:=<\d]{1,20}[=<] ?(\d{1,9}) ?[^\s\d=.,]{1,8}\s*$",
    re.ASCII | re.IGNORECASE,
)
_TOTALS = re.compile(r":[^=\d]+= ?(\d{1,12})[^=\d]+= ?(\d{1,12})[^=\d]+= ?(\d{1,12})(?:[^=\d]*\d+ ?%|[^=\d]*%|\W*$)")
_MARK = re.compile(rf"(?ai:{_REPLY.pattern})|{_TOTALS.pattern}|^Pinging .* bytes of data|^\w+ = \d+ \(\d+% \w+\),$")
_FAILURE = re.compile(r"timed out|unreachable|general failure|transmit failed|expired|to be fragmented", re.IGNORECASE)
_SENTENCE = re.compile(r"\D{3,}(?:\.|[^\x00-\x7f].?)")
_KEY = re.compile(r"\^C|(?:control|ctrl|strg)\b", re.IGNORECASE)
_NO_REQUEST = re.compile(r"^\W*$|[:：]$|%|=.*=|could not find host|^(?:PS )?[A-Z]:\\")


@dataclass
class _Ping:
    """The lines of one run."""

    line: Line
    target: str | None = None
    headed: bool = False
    requests: list[Line] = field(default_factory=list)
    totals: tuple[int, int] | None = None
    interrupted: bool = False
    counted: int = 0
    """How many of the lines came before the totals."""


def read(source: Source) -> list[Reading] | None:
    """One run for each time that ping was started."""
    if not shows(source, _MARK):
        return None
    lines = [line for line in lines_of(source) if line.text]
    pings = [_Ping(lines[0])]
    for line, following, third in zip(lines, [*lines[1:], lines[-1]], [*lines[2:], *lines[-1:] * 2], strict=False):
        found = addresses(line.text)
        if (totals := _totals(line, following)) and int(totals[1]) == int(totals[2]) + int(totals[3]):
            _add_totals(pings, line, int(totals[1]), int(totals[2]))
        elif _KEY.match(line.text):
            pings[-1].interrupted = True
        elif found and line.text.endswith((":", "：")):
            if _totals(following, third):
                pings[-1].target = pings[-1].target or found[0]
            else:
                pings.append(_Ping(line, found[0], headed=True))
        elif _reply(line.text) or not _NO_REQUEST.search(re.sub(r"(?<=\w)%\w+", "", line.text)):
            pings[-1].requests.append(line)
    runs = [run for ping in pings for run in _runs(source, ping)]
    return readings(source, runs) if any(run.highest is not None or run.totals or run.headed for run in runs) else None


def _totals(line: Line, following: Line) -> re.Match[str] | None:
    """In Italian they take two lines."""
    return _TOTALS.search(
        f"{line.text} {following.text}" if line.text.count("=") == 2 and line.text[-1] == "," else line.text
    )


def _add_totals(pings: list[_Ping], line: Line, sent: int, received: int) -> None:
    """Ctrl-Break prints the totals so far, and the run goes on."""
    ping = pings[-1]
    if ping.totals:
        since = ping.requests[ping.counted :]
        grown = sent > ping.totals[0] and abs(sent - len(ping.requests)) < abs(sent - len(since))
        if not (grown or (ping.headed and not since and sent <= ping.totals[0] + 1)):
            del ping.requests[ping.counted :]
            pings.append(ping := _Ping(line, ping.target, requests=since))
    ping.totals, ping.counted = (sent, received), len(ping.requests)


def _runs(source: Source, ping: _Ping) -> list[Run]:
    notes: list[str] = []
    requests, totals = _requests(source, ping, notes), None
    replies = [_reply(line.text) for line in requests]
    senders = list(dict.fromkeys(reply[0] for reply in replies if reply))
    if len(senders) > 1 and not all(replies):
        problem = f"{senders[0]} and {senders[1]} both reply, and a timeout names no host. Give each a file of its own."
        raise refusal(source, ping.line.number, problem)
    if ping.totals and len(requests) <= ping.counted and len(senders) <= 1:
        # Windows counts a router's error as received.
        errors = sum(1 for line, reply in zip(requests, replies, strict=True) if not reply and addresses(line.text))
        shown = sum(map(bool, replies))
        complete = ping.totals[0] - len(requests) in (0, 1) and ping.totals[1] >= shown
        totals = (ping.totals[0], shown if complete else max(ping.totals[1] - errors, 0))
        if complete and ping.totals[0] > len(requests) and not ping.interrupted:
            notes.append("its totals count one request that has no line. That was left out, as cut short by Ctrl-C.")
        if not complete and ping.totals[1]:
            notes.append("Windows's totals count 'unreachable' as received, so the loss may be higher.")
    elif replies and all(replies) and not (ping.headed or ping.totals):
        _require_no_gap(source, requests)
        notes.append("it has only replies. If timeouts were filtered out, its losses cannot be seen.")
    targets: list[str | None] = [*senders] if senders else [ping.target]
    runs = {
        target: Run(ping.line.number, target, ping.headed, started=ping.line.stamp, totals=totals, notes=notes)
        for target in targets
    }
    for run in runs.values():
        run.ending, run.marked = "waited", True
    for line, reply in zip(requests, replies, strict=True):
        runs[reply[0] if reply else next(iter(runs))].add(reply[1] if reply else None, line.stamp)
    return list(runs.values())


def _requests(source: Source, ping: _Ping, notes: list[str]) -> list[Line]:
    """The lines that stand for a request."""
    confirmed = ping.counted if ping.totals and ping.totals[0] == ping.counted else 0
    failures = {line.text for line in ping.requests[:confirmed] if not _reply(line.text)}
    sure = [
        place < confirmed
        or line.text in failures
        or bool(_reply(line.text) or _FAILURE.search(line.text) or _is_error(line))
        for place, line in enumerate(ping.requests)
    ]
    places = [place for place, known in enumerate(sure) if known]
    first, last = (places[0], places[-1]) if places else (len(sure), -1)
    inside = {line.text for line in ping.requests[first : last + 1]}
    kept = []
    for place, (line, known) in enumerate(zip(ping.requests, sure, strict=True)):
        within = (ping.headed or place > first) and (place < max(last, ping.counted) or not ping.totals)
        if known:
            kept.append(line)
        elif _SENTENCE.fullmatch(line.text) and (within or line.text in inside):
            kept.append(line)
            if place >= ping.counted:
                notes.append(f"each line {line.text[:60]!r} was taken for a lost request, and no total confirms that.")
        elif first < place < last and place >= ping.counted:
            raise refusal(
                source,
                line.number,
                f"{line.text[:60]!r} is neither a reply nor a known failure. "
                "Remove it, or change it to 'Request timed out.' if it stands for a lost ping.",
            )
    return kept


@lru_cache(maxsize=4096)
def _reply(text: str) -> tuple[str, float] | None:
    """Who replied, and after how long."""
    reply, found = _REPLY.search(text), addresses(text)
    return (found[-1], int(reply[1] or reply[2]) / 1000) if reply and found else None


def _is_error(line: Line) -> bool:
    """A router's address, a colon and a sentence."""
    before, _, after = line.text.rpartition(": ")
    return bool(addresses(before) and _SENTENCE.fullmatch(after))


def _require_no_gap(source: Source, replies: list[Line]) -> None:
    stamped = [(line.stamp, line.number) for line in replies if line.stamp is not None]
    steps = [(later - earlier, number) for (earlier, _), (later, number) in pairwise(stamped)]
    if steps and (longest := max(steps))[0] > 1.5 * median(step for step, _ in steps) + 2:
        problem = "the stamps jump here, and the log has only replies. Keep all that ping prints, timeouts included."
        raise refusal(source, longest[1], problem)
