"""What a log shows of each start of a probing program."""

import math
from dataclasses import dataclass, field
from typing import Literal

from lossprint.analysis.inputs.logs.lines import Line
from lossprint.schema.probe import Route

_WRAP = 1 << 16
_LATEST_REPLY = 4096
"""A sequence number up to this far behind is a late reply. Any other has moved forward, perhaps past the wrap."""
_EARLY = 20
"""A log without headers that returns to a number up to this has begun another run."""


@dataclass(eq=False)
class Run:
    """Requests are known by their numbers, unwrapped. One is lost if no reply to it appears anywhere."""

    line: int
    target: str | None = None
    headed: bool = False
    """The log shows the start of the run."""
    base: int = 0
    """The number that this program gives its first request."""
    started: float | None = None
    ended: float | None = None
    lowest: int = 0
    highest: int | None = None
    replies: dict[int, float] = field(default_factory=dict)
    """Round trips in seconds, in the order of arrival. NaN where none is printed."""
    failed: set[int] = field(default_factory=set)
    """The requests that the program gave up on."""
    stamps: dict[int, float] = field(default_factory=dict)
    out_of_turn: int = 0
    """Replies that one program would not have printed where they stand."""
    marked: bool = False
    """Requests are known only by their place in a row of marks or lines, so one too many or few shifts the rest."""
    totals: tuple[int, int] | None = None
    """Sent and received, by the program's own count."""
    intervals: list[tuple[int, int]] = field(default_factory=list)
    """The same for each stretch of a run that shows no single requests."""
    interval_s: float | None = None
    rtt_s: float | None = None
    mean_rtt_s: float | None = None
    """The shortest and the mean round trip, by the program's own count."""
    ending: Literal["waited", "deadline", "stopped"] | None = None
    waited_s: float = 0.0
    """The last request had at least this long to be answered."""
    routes: list[Route] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Warnings. Equal ones from many runs are given once."""

    def unwrapped(self, number: int) -> int:
        """The place in this run of a printed sequence number."""
        if self.highest is None:
            return number
        return self.highest + (number - self.highest + _LATEST_REPLY) % _WRAP - _LATEST_REPLY

    def sent(self, number: int) -> int:
        """Note a request, and return its place."""
        place = self.unwrapped(number)
        if self.highest is None:
            self.lowest = self.highest = place
        self.lowest, self.highest = min(self.lowest, place), max(self.highest, place)
        return place

    def reply(self, number: int, rtt_s: float = math.nan, stamp: float | None = None) -> None:
        """Note a reply that is not marked as a duplicate."""
        place = self.sent(number)
        if place in self.replies:
            self.out_of_turn += 1
            return
        # A reply that was overtaken took longer than the one that overtook it.
        self.out_of_turn += rtt_s < self.replies.get(self.highest or 0, 0)
        self.replies[place] = rtt_s
        if stamp is not None:
            self.stamps[place] = stamp

    def add(self, rtt_s: float | None, stamp: float | None = None) -> None:
        """Note the next request of a program that does not number them. None is a loss."""
        place = self.sent(self.base if self.highest is None else self.highest + 1)
        if rtt_s is not None:
            self.replies[place] = rtt_s
        if stamp is not None:
            self.stamps[place] = stamp

    def is_over_at(self, number: int) -> bool:
        """Whether a request with this number belongs to a later run, whose header was not kept."""
        if self.highest is None:
            return False
        place = self.unwrapped(number)
        if self.headed:
            return place in self.replies and place <= 1 and self.highest > _EARLY
        if place in self.replies or place in self.failed:
            return number <= _EARLY or self.highest - place > _EARLY
        return number <= _EARLY and 5 * _EARLY < self.highest % _WRAP < _WRAP - _LATEST_REPLY


@dataclass
class Log:
    """The runs in one file. Those to different targets may be under way at the same time."""

    runs: list[Run] = field(default_factory=list)
    open: dict[str | None, Run] = field(default_factory=dict)
    """By target, the one that was last heard of last."""

    def start(self, line: Line, target: str | None, *, headed: bool = False, base: int = 0) -> Run:
        """Begin a run, which ends any other to the same target."""
        self.open.pop(target, None)
        self.open[target] = run = Run(line.number, target, headed, base, started=line.stamp)
        self.runs.append(run)
        return run

    def run_of(self, line: Line, target: str | None, number: int) -> Run:
        """The run that a numbered request belongs to."""
        earlier = self.open.pop(target, None)
        if earlier and not earlier.is_over_at(number):
            self.open[target] = earlier
            return earlier
        run = self.start(line, target, base=earlier.base if earlier else 0)
        # What looked like late replies to the earlier run were the first of this one.
        while earlier and earlier.replies and (place := next(reversed(earlier.replies))) < number <= _EARLY:
            if place == earlier.highest or earlier.failed:
                break
            run.sent(place)
            run.replies[place] = earlier.replies.pop(place)
            earlier.stamps.pop(place, None)
        return run

    def close(self, line: Line, target: str | None, sent: int, received: int) -> Run:
        """End a run with its totals. They may be all that the log shows of it."""
        run = self.open.get(target) or self.start(line, target)
        del self.open[target]
        run.totals, run.ended = (sent, received), line.stamp
        return run
