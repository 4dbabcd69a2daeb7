"""What a column's name says that it holds."""

import re
from dataclasses import dataclass

from lossprint.base.errors import LossprintError

UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}
_UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us µs μs usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
    "min": "min minute minutes",
    "h": "h hour hours",
    "d": "days",
}
UNIT_OF_WORD = {word: unit for unit, words in _UNIT_WORDS.items() for word in words.split()}

_TIME_WORDS = {"time", "times", "timestamp", "timestamps", "datetime", "date", "epoch", "ts", "t", "when", "zeit"}
_DURATION_WORDS = {"rtt", "trip", "response", "delay", "latency", "gap", "delta", "between", "zone", "inter"}

# Each role's names, run together in lower case, the most telling first.
_NAMES = {
    "lost": "lost loss islost isloss dropped drop isdropped packetlost packetloss",
    "arrived": "received delivered arrived success replied ok",
    "status": "status result outcome event",
    "run": "run runid trial experiment",
    "flow": "flow flowid stream streamid connection",
    "src": "src",
    "dst": "dst",
    "src_port": "srcport sport sourceport tcpsrcport",
    "dst_port": "dstport dport destinationport tcpdstport",
    "order": "packet packetnumber icmpseq seq sequence index",
    "segment_index": "segmentindex",
    "path_segment_index": "pathsegmentindex",
}
LABELS = ("run", "flow", "src", "dst", "src_port", "dst_port", "status", "date")
COUNTS = ("order", "segment_index", "path_segment_index")


@dataclass(frozen=True)
class Header:
    """A table's column names, and which columns matter."""

    names: tuple[str, ...]
    roles: dict[str, int]
    """The place of `time`, `date` and each role in `_NAMES` that the table has."""
    rivals: tuple[str, ...] = ()
    """The names of the columns that could each be the time, if that is not clear."""

    @property
    def key(self) -> int | None:
        """The column without which the table says nothing about loss."""
        return next((self.roles[role] for role in ("time", "lost", "arrived") if role in self.roles), None)

    @property
    def time_unit(self) -> str | None:
        """The unit in a name such as `time_ms` or `Time (s)`."""
        words = _words(self.names[self.roles["time"]])
        return next((UNIT_OF_WORD[word] for word in reversed(words) if word in UNIT_OF_WORD), None)

    def require_clear(self, source: str) -> None:
        """Stop rather than pick among time columns."""
        if self.rivals:
            raise LossprintError(
                f"{source} has several columns that could be the time of a loss: {listing(self.rivals)}. "
                "Choose one with --time-column."
            )


def read_header(names: list[str], time_column: str | None) -> Header:
    """Give the columns their roles. `time_column` is a name, or a number counted from 1."""
    plain = ["".join(_words(name)) for name in names]
    roles = {}
    for role, known in _NAMES.items():
        if places := [plain.index(name) for name in known.split() if name in plain]:
            roles[role] = places[0]
    if time_column is None:
        times = _time_columns(names)
    elif time_column in names:
        times = [names.index(time_column)]
    else:
        times = [at for at, name in enumerate(plain) if name and name == "".join(_words(time_column))]
        times = times or [at for at in range(len(names)) if str(at + 1) == time_column]
    if times:
        roles = {role: at for role, at in roles.items() if at != times[0]} | {"time": times[0]}
        if "date" in plain and plain[times[0]] != "date":
            roles["date"] = plain.index("date")
    return Header(tuple(names), roles, tuple(names[at] for at in times) if len(times) > 1 else ())


def listing(names: tuple[str, ...] | list[str]) -> str:
    """Names as an error shows them."""
    return ", ".join(repr(name[:40]) for name in names[:12]) + (" and more" if len(names) > 12 else "")


def _time_columns(names: list[str]) -> list[int]:
    """The best candidates: a bare `time` or `timestamp` beats `loss_time`, which beats `date`."""
    ranks = {}
    for at, name in enumerate(names):
        words = _words(name)
        rest = [word for word in words if word not in UNIT_OF_WORD]
        if len(words) > 5 or _DURATION_WORDS.intersection(words):
            continue
        if rest == ["date"]:
            ranks[at] = 2
        elif _TIME_WORDS.intersection(rest) or "".join(rest) in _TIME_WORDS:
            ranks[at] = 0 if len(rest) == 1 else 1
        elif words in (["seconds"], ["sec"]):
            ranks[at] = 1
    best = min(ranks.values(), default=None)
    return [at for at, rank in ranks.items() if rank == best]


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name[:200]).lower())
