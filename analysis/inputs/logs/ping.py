"""The pings that number their requests: Linux, BSD, macOS, Solaris, BusyBox, toybox, Junos, NX-OS and Huawei.

iputils is translated, so lines are told apart by their fields and punctuation.
"""

import math
import re
from dataclasses import dataclass, field

from lossprint.analysis.inputs.logs.lines import Line, addresses, host, lines_of, refusal, shows
from lossprint.analysis.inputs.logs.readings import readings
from lossprint.analysis.inputs.logs.run import Log, Run
from lossprint.analysis.inputs.source import Reading, Source

_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
_HEADER = re.compile(
    r"\bP(?:ING|ing)(?:6?\(\d+=.*--> (?P<to>\S+)"
    r"|6? (?P<name>[^\s(]+?)(?: ?\((?P<address>[^\s()]+(?: \(\S+\))?)\).*\d| ?: \d+ ))"
)
_FROM_0 = re.compile(r"-->|^(?!.* from \S+ \S*: |[^(]*CTRL_C).*: \d+ +data bytes")
_SEQUENCE = re.compile(
    r"(?:icmp_[sr]eq ?[= ] ?|: [^\s=]+=(?=\d+ (?i:ttl)=)|\d Sequence=|^Request (?=\d+ timed out))(\d{1,10})"
)
_FIELDS = re.compile(r"[.,]?\s+(?:hop limit|[^\s=(]+) ?[=<] ?\d")
_RTT = re.compile(rf"(?<!ttl|TTL|lim|mit)(?<!ident) ?[=<] ?({_NUMBER})(?![\d.:]) ?[^\s\d]")
_FLAG = re.compile(r"\([^()]*[!！]\)")
_HEADING = re.compile(r"--.*ping.*--", re.IGNORECASE)
_TOTALS = re.compile(r"(?<![\w.:/[-])(\d{1,12})[^\d=,，、]*[,，、][^\d=]*(\d{1,12})(?![\d.])([^=]*)$")
_SHARE = re.compile(rf"({_NUMBER}) ?%|% ?({_NUMBER})")
_HUAWEI_TOTAL = re.compile(r"(\d{1,12}) packet\(s\) (transmitted|received)")
_RTTS = re.compile(rf"/\S+ = ({_NUMBER})/({_NUMBER})/")
_COMMAND = re.compile(r"(?:^|[\s/>#$])ping6? ")
_OPTION = re.compile(r" (?:-[a-zA-Z]*?([cwi]) ?|(c)ount |--(c)ount[= ])(\d{1,9}(?:\.\d{1,9})?|\.\d{1,9})")
_FAILED_START = re.compile(
    r"(?:^|ping6?: )connect: |ping6?: (?:(?!getnameinfo)\S+: (?:Name or|Temporary)|unknown|cannot resolve|bad addr)"
)
_RAPID = re.compile(r"[!.]+")
_MARK = re.compile(f"{_HEADER.pattern}|{_SEQUENCE.pattern}|^-+ ?\\S+ (?i:ping).*--|\\d packet\\S+ transmitted")
_MOST_AT_ONCE = 64


def read(source: Source) -> list[Reading] | None:
    """One run for each time that ping was started."""
    if not shows(source, _MARK):
        return None
    log = _PingLog()
    for line in lines_of(source):
        log.read(line)
    if not log.runs:
        return None
    for run in log.runs:
        log.settle_other_hosts(run)
    for run in log.runs:
        run.target = log.resolved.get(run.target, run.target)
        overdue = log.overdue.get(run, 0)
        if overdue and not (run.replies or run.totals) and overdue <= (run.highest or 0) - run.lowest:
            problem = "from here on the log has failures, but not the replies between them. Keep all that ping prints."
            raise refusal(source, run.line, problem)
    found = readings(source, log.runs)
    if log.failed_starts:
        source.warn(
            f"{source.name}, line {log.failed_starts[0]}: ping could not start, so no loss was counted. "
            f"The network may have been down. Such lines: {len(log.failed_starts)}."
        )
    return found


@dataclass
class _PingLog(Log):
    names: dict[str, str | None] = field(default_factory=dict)
    """The target for each name that a header gave."""
    options: dict[str, float] = field(default_factory=dict)
    """Those of the command, if the log shows it."""
    deadlines: dict[Run, float] = field(default_factory=dict)
    others: dict[Run, Run] = field(default_factory=dict)
    """The replies to a run that did not come from its target."""
    overdue: dict[Run, int] = field(default_factory=dict)
    aliases: dict[str | None, str | None] = field(default_factory=dict)
    resolved: dict[str | None, str] = field(default_factory=dict)
    """The address of each target whose header has only its name."""
    failed_starts: list[int] = field(default_factory=list)
    heading: str = ""
    transmitted: int = 0

    def read(self, line: Line) -> None:
        text = line.text
        if text.startswith("^C"):
            for run in self._recent():
                run.ending = "stopped"
        if sequence := _SEQUENCE.search(text):
            self._request(line, sequence)
        elif header := _HEADER.search(text):
            self._header(line, header)
        elif _HEADING.search(text):
            self.heading = text
        elif totals := _totals(text):
            self._summary(line, *totals)
        elif total := _HUAWEI_TOTAL.search(text):
            if total[2] == "received":
                self._summary(line, self.transmitted, int(total[1]), "")
            self.transmitted = int(total[1])
        elif (rtts := _RTTS.search(text)) and self.runs:
            run = next((run for run in reversed(self.runs[-_MOST_AT_ONCE:]) if run.totals), self.runs[-1])
            run.rtt_s, run.mean_rtt_s = (_number(value) / 1000 for value in rtts.groups())
        elif _FAILED_START.search(text):
            self.failed_starts.append(line.number)
        elif _COMMAND.search(text):
            self.options = {"".join(names): float(value) for *names, value in _OPTION.findall(text)}
        elif self.open and (run := self._recent()[-1]).headed:
            _unnumbered(run, line)

    def _recent(self) -> list[Run]:
        return [run for run, _ in zip(reversed(self.open.values()), range(_MOST_AT_ONCE), strict=False)][::-1]

    def _header(self, line: Line, header: re.Match[str]) -> None:
        target = host(header["to"] or header["address"] or header["name"])
        self.names[(header["name"] or target).lower()] = target
        run = self.start(line, target, headed=True, base=0 if _FROM_0.search(line.text) else 1)
        run.interval_s = self.options.get("i")
        if "w" in self.options:
            run.ending, self.deadlines[run] = "stopped", self.options["w"]
        elif "c" in self.options:
            run.ending = "waited"
        self.options, self.heading = {}, ""

    def _request(self, line: Line, sequence: re.Match[str]) -> None:
        number, rest = int(sequence[1]), line.text[sequence.end() :]
        sender = next(reversed(addresses(line.text[: sequence.start() + 1])), None)
        if not (_FIELDS.match(rest) or (sender and not rest.strip(". "))):
            # An ICMP error settles a request, unless it is a redirect, which names a second address.
            self._failure(line, number, final=bool(sender) and not addresses(rest))
            return
        rtt = _RTT.search(rest)
        rtt_s, flagged = _number(rtt[1]) / 1000 if rtt else math.nan, _FLAG.search(rest)
        sender = self.aliases.get(sender, sender)
        if sender not in self.open and (recent := self._recent()):
            headed = [run for run in recent if run.headed]
            if headed and sender:
                run = next((run for run in reversed(headed) if not run.replies), headed[-1])
                others = self.others.setdefault(run, Run(line.number, sender))
                if others.unwrapped(number) not in others.replies:
                    others.reply(number, rtt_s, line.stamp)
                others.target = sender if others.target == sender else None
                return
            if not sender or (flagged and "DUP" in rest):  # Without a header, only that shows a broadcast.
                self.aliases |= {sender: recent[-1].target} if sender else {}
                sender = recent[-1].target
        if not flagged:
            run = self.run_of(line, sender, number)
            run.reply(number, rtt_s, line.stamp)
            run.base = 1 if "Sequence" in sequence[0] else run.base
        elif sender in self.open:
            self._flagged(self.open[sender], line, number, rtt_s)

    def _flagged(self, run: Run, line: Line, number: int, rtt_s: float) -> None:
        """A first reply with a flag is damaged, unless ping calls it a duplicate of another host's."""
        place = run.sent(number)
        if place in run.replies:
            return
        if "DUP" in line.text or (run in self.others and place in self.others[run].replies):
            run.reply(number, rtt_s, line.stamp)
        else:
            run.failed.add(place)

    def _failure(self, line: Line, number: int, *, final: bool) -> None:
        """Such a line does not name the target, so it goes to the run that has waited longest for this number."""

        def distance(run: Run) -> float:
            place = run.unwrapped(number)
            return abs(place - (run.base if run.highest is None else run.highest + 1)) + (place in run.replies) * 9

        run = min(self._recent(), key=distance, default=None)
        if run is None or (final and not run.headed):
            run = self.run_of(line, run.target if run else None, number)
        place = run.sent(number)
        self.overdue[run] = self.overdue.get(run, 0) + 1
        if final:
            run.failed.add(place)

    def run_of(self, line: Line, target: str | None, number: int) -> Run:
        """A log without a header may begin with failures, whose target only the first reply names."""
        if target not in self.open and None in self.open:
            self.open[target] = self.open.pop(None)
            self.open[target].target = target
        return super().run_of(line, target, number)

    def _summary(self, line: Line, sent: int, received: int, rest: str) -> None:
        words = [word.strip("-") for word in self.heading.lower().split()]
        named = [self.names[word] for word in words if word in self.names] or addresses(self.heading)
        recent = self._recent()
        if named and (named[0] in self.open or not recent or recent[-1].headed):
            target = named[0]
        elif recent:
            target = min(reversed(recent), key=lambda run: abs(len(run.replies) - received)).target
        else:
            target = next((word for word in words if "." in word), self.runs[-1].target if self.runs else None)
        run, self.heading = self.close(line, target, sent, received), ""
        elapsed = re.search(r"\d{1,15}", rest[share.end() :]) if (share := _SHARE.search(rest)) else None
        if "wait time" in rest:
            run.notes.append("replies that came after the wait time are not shown. Run ping with a larger -W.")
        elif elapsed:  # Only iputils prints it: the time from the first request to the last.
            elapsed_s, run.base = int(elapsed[0]) / 1000, 1
            run.interval_s = elapsed_s / (sent - 1) if sent > 1 else None
            if elapsed_s <= self.deadlines.get(run, -1) < elapsed_s + 2 * (run.interval_s or 0):
                run.ending, run.waited_s = "deadline", self.deadlines[run] - elapsed_s

    def settle_other_hosts(self, run: Run) -> None:
        """Other hosts answer for a broadcast or a target with several addresses, but not for one that answers too."""
        if not (others := self.others.get(run)):
            return
        if not run.replies and others.highest is not None:
            run.replies, run.stamps = others.replies, others.stamps
            run.lowest = min(others.lowest, others.lowest if run.highest is None else run.lowest)
            run.highest = max(others.highest, run.highest or 0)
            if others.target and not addresses(run.target or ""):
                self.resolved[run.target] = others.target
            elif others.target:
                run.notes.append(f"every reply came from the address {others.target}, and was taken as the target's.")
            return
        run.notes.append("replies from another address than the target's were not counted as answers.")
        if run.totals and 0 < run.totals[1] - len(run.replies) <= len(others.replies):
            run.totals = (run.totals[0], len(run.replies))


def _totals(text: str) -> tuple[int, int, str] | None:
    """Sent, received and the rest of the line. In another language than English, the share lost must confirm them."""
    if not (found := _TOTALS.search(text) if "%" in text or "transmitted" in text else None):
        return None
    sent, received, share = int(found[1]), int(found[2]), _SHARE.search(found[3])
    agrees = share and sent and abs(_number(share[1] or share[2]) - 100 * (1 - received / sent)) <= 1
    return (sent, received, found[3]) if agrees or "transmitted" in text else None


def _unnumbered(run: Run, line: Line) -> None:
    """Huawei's timeouts, and the marks of a rapid ping on Junos. A flood prints dots too, but never a `!`."""
    if line.text.startswith("Request time out"):
        run.add(None)
        run.ending = "waited"
    elif _RAPID.fullmatch(marks := line.whole.removesuffix("^C")) and ("!" in marks or run.replies):
        for mark in marks:
            run.add(math.nan if mark == "!" else None)
        run.ending, run.marked = "waited", True


def _number(text: str) -> float:
    return float(text.replace(",", "."))
