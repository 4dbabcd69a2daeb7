"""The output of ping on Linux, BSD, macOS, BusyBox and Windows.

A request is lost if no reply to it appears anywhere. Lines such as "no answer yet" only show that it was sent, since
the reply may still come.
"""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from lossprint.analysis.inputs.source import MAX_ROWS, Reading, Source
from lossprint.analysis.inputs.trace import LossTrace, evenly
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError

_HEADER = re.compile(r"\bPING6?[ (].*(?:bytes|Bytes|octets)|\bPinging .* bytes of data")
_COUNTS_FROM_0 = re.compile(r": \d+ data bytes|PING6\(")
_SEQUENCE = re.compile(r"(?:icmp_[sr]eq[= ]|: seq=)(\d{1,10})")
_RTT = re.compile(r"[=<](\d{1,9}(?:[.,]\d{1,9})?) ?ms")
_STAMP = re.compile(r"\s*\[(\d{1,12}[.,]\d{1,9})\]")
_SUMMARY = re.compile(
    r"(\d{1,12}) packets transmitted, (\d{1,12}) (?:packets )?received(?:.*time (\d{1,15}) ?ms)?"
    r"|Sent = (\d{1,12}), Received = \d"
)
_WINDOWS_REPLY = re.compile(r": .*\w[=<]\d+ ?ms")
_WINDOWS_LOSS = re.compile(
    r"timed out|unreachable|general failure|transmit failed|expired in transit|needs to be fragmented"
    r"|berschreitung der Anforderung|nicht erreichbar|attente de la demande|Tiempo de espera agotado",
    re.IGNORECASE,
)
_WRAP = 1 << 16
_LATEST_REPLY = 4096
"""A sequence number up to this far behind is a late reply. Any other has moved forward, perhaps past the wrap."""
_MAX_LINE = 500


def read(given: Source) -> list[Reading] | None:
    """One run for each time that ping was started."""
    lines, source, name, interval_s = given.lines, given.name, given.stem, given.hints.interval_s
    head = [line[:_MAX_LINE] for line in lines[:200]]
    if not any(_HEADER.search(line) or _SEQUENCE.search(line) or _WINDOWS_REPLY.search(line) for line in head):
        return None
    runs = [_Run(source)]
    for number, whole_line in enumerate(lines, start=1):
        line = whole_line[:_MAX_LINE].replace("\xa0", " ")
        if not runs[-1].read(number, line):
            runs.append(_Run(source))
            runs[-1].read(number, line)
    runs = [run for run in runs if run.highest is not None or run.transmitted]
    if not runs:
        raise LossprintError(f"{source} shows no ping being sent. Save all that ping prints, and give that file.")
    if sum(len(run.span()) for run in runs) > MAX_ROWS:
        raise given.too_many_rows()
    return [
        Reading(run.trace(name if len(runs) == 1 else f"{name} {n}", interval_s)) for n, run in enumerate(runs, start=1)
    ]


@dataclass
class _Run:
    source: str
    first: int | None = None
    """The first request's number, if the header shows it."""
    lowest: int = 0
    highest: int | None = None
    answered: dict[int, float | None] = field(default_factory=dict)
    """When each answered request was sent, if the lines have stamps."""
    rtt_s: float | None = None
    transmitted: int | None = None
    elapsed_s: float | None = None
    numbered: bool = False
    stray: tuple[int, str] | None = None
    """The first line not understood since the last Windows request."""

    def read(self, number: int, line: str) -> bool:
        """Take in a line, or return False if it begins another run."""
        if sequence := _SEQUENCE.search(line):
            return self.transmitted is None and self._numbered(int(sequence[1]), line)
        if _HEADER.search(line):
            if self.highest is not None or self.transmitted is not None:
                return False
            self.first = 0 if _COUNTS_FROM_0.search(line) else 1
            self.numbered = "Pinging" not in line
        elif summary := _SUMMARY.search(line):
            self._summary(number, summary)
        elif not self.numbered:
            return self._unnumbered(number, line)
        return True

    def _numbered(self, sequence: int, line: str) -> bool:
        self.numbered = True
        if self.highest is None:
            self.lowest = self.highest = sequence
        sequence = self.highest + (sequence - self.highest + _LATEST_REPLY) % _WRAP - _LATEST_REPLY
        if ("ttl=" in line or "hlim=" in line) and "BAD CHECKSUM" not in line:
            if sequence in self.answered:
                # ping marks every duplicate, so an unmarked one belongs to a new run whose header was not kept.
                return "DUP" in line
            self._answer(sequence, line)
        self.lowest, self.highest = min(self.lowest, sequence), max(self.highest, sequence)
        return True

    def _unnumbered(self, number: int, line: str) -> bool:
        """Windows prints one line for each request, so a line that is not understood may be a loss."""
        replied = _WINDOWS_REPLY.search(line)
        if not (replied or _WINDOWS_LOSS.search(line)):
            if line.strip() and not line.startswith("#") and self.highest is not None:
                self.stray = self.stray or (number, line.strip())
            return True
        if self.transmitted is not None:
            return False
        if self.stray:
            raise LossprintError(
                f"{self.source}, line {self.stray[0]}: {self.stray[1][:60]!r} is neither a reply nor a known failure. "
                "Remove it, or change it to 'Request timed out.' if it stands for a lost ping."
            )
        self.lowest, self.highest = 1, (self.highest or 0) + 1
        if replied:
            self._answer(self.highest, line)
        return True

    def _answer(self, sequence: int, line: str) -> None:
        rtt, stamp = _RTT.search(line), _STAMP.match(line)
        rtt_s = float(rtt[1].replace(",", ".")) / 1000 if rtt else 0.0
        self.answered[sequence] = float(stamp[1].replace(",", ".")) - rtt_s if stamp else None
        if rtt_s and (self.rtt_s is None or rtt_s < self.rtt_s):
            self.rtt_s = rtt_s

    def _summary(self, number: int, summary: re.Match[str]) -> None:
        transmitted = int(summary[1] or summary[4])
        # Windows counts "unreachable" as received, so there the requests are compared instead of the replies.
        stated, shown = (int(summary[2]), len(self.answered)) if summary[1] else (transmitted, self.highest or 0)
        if stated > shown + (not summary[1]) and (self.first is not None or not shown):
            raise LossprintError(
                f"{self.source}, line {number}: ping counted {stated} replies, but the file shows {shown}. "
                "Run ping without -q or -f, and keep all of its lines."
            )
        # Without its header the file may be only the tail of a run, which the totals do not describe.
        whole = summary[1] and stated == shown
        self.transmitted = transmitted if whole else 0
        self.elapsed_s = int(summary[3]) / 1000 if whole and summary[3] else None

    def span(self) -> range:
        """The numbers of the requests that were sent."""
        first = self.first if self.first is not None else min(self.lowest, 1) if self.transmitted else self.lowest
        first = min(first, self.lowest) if self.highest is not None else first
        return range(first, max(first + (self.transmitted or 0), (self.highest or 0) + 1))

    def trace(self, name: str, interval_s: float | None) -> LossTrace:
        span = self.span()
        is_lost = np.ones(len(span), dtype=bool)
        is_lost[np.fromiter(self.answered, dtype=np.int64) - span.start] = False
        if interval_s is None and self.elapsed_s and len(span) > 1:
            interval_s = self.elapsed_s / (len(span) - 1)
        times = self._stamped_times(span)
        return replace(
            LossTrace.of_probes(name, is_lost, evenly(len(span), interval_s) if times is None else times),
            rtt_s=self.rtt_s,
        )

    def _stamped_times(self, span: range) -> Floats | None:
        """With `-D`, a lost request is placed between the answered ones around it."""
        known = np.array(sorted((n, time) for n, time in self.answered.items() if time is not None))
        if len(known) < 2:
            return None
        numbers, times = known[:, 0], np.maximum.accumulate(known[:, 1])
        wanted = np.arange(span.start, span.stop, dtype=np.float64)
        beyond = wanted - np.clip(wanted, numbers[0], numbers[-1])
        placed: Floats = np.interp(wanted, numbers, times) + beyond * np.median(np.diff(times) / np.diff(numbers))
        return placed
