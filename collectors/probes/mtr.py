"""Driving mtr, and counting each hop's probes in its raw output.

There `x HOP SEQ` is a request, `p HOP MICROSECONDS SEQ` its reply, and `h HOP ADDRESS` who answers at that hop now.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from lossprint.collectors.hosts.facts import Address, to_address
from lossprint.collectors.probes.series import clustering
from lossprint.schema.probe import MAX_HOPS, HopCounts, Route

MAX_TTL = 30

_LINE = re.compile(r"^(?:([xp])\s+(\d{1,3})\s+(\d{1,10})(?:\s+(\d{1,10}))?|h\s+(\d{1,3})\s+([\da-f]*[.:][\da-f.:]+))$")
_FIRST_NUMBER, _LAST_NUMBER = 33000, 65535
_STEADY_REPLIES = 12
"""Two routes that share the traffic evenly give this many replies from one and then the other once in 8 million."""


@dataclass
class Request:
    """One probe. Hops are numbered from 0."""

    hop: int
    stamp: float | None
    address: str | None
    """Who answered, or else who last did at that hop."""
    rtt_s: float | None = None


Cycles = Sequence[Sequence[Request]]


@dataclass
class Trace:
    """One start of mtr. A cycle has one request for each hop."""

    line: int
    cycles: list[list[Request]] = field(default_factory=list)
    numbered: dict[int, Request] = field(default_factory=dict)
    addresses: dict[int, str] = field(default_factory=dict)
    replies: Counter[int] = field(default_factory=Counter)


def mtr_command(address: Address, *, cycles: int, interval_s: float, max_ttl: int) -> list[str]:
    """Without -U, mtr would give up after five hops that do not answer."""
    words = ["-c", cycles, "-i", f"{interval_s:.3f}", "-m", max_ttl, "-U", max_ttl, "-G", 1]
    return ["mtr", f"-{address.version}", "-n", "--raw", *map(str, words), str(address)]


def read_traces(lines: Iterable[tuple[int, str, float | None]]) -> list[Trace]:
    """From each line's number, text and stamp."""
    traces, latest = [Trace(1)], _LAST_NUMBER
    for line, text, stamp in lines:
        if not (found := _LINE.match(text)):
            continue
        trace, (kind, hop, value, number, named_hop, address) = traces[-1], found.groups()
        if kind == "x":
            if int(value) == _FIRST_NUMBER and latest < _LAST_NUMBER - 1:
                traces.append(trace := Trace(line))
            if not trace.cycles or int(hop) <= trace.cycles[-1][-1].hop:
                trace.cycles.append([])
            latest = int(value)
            trace.numbered[latest] = Request(int(hop), stamp, trace.addresses.get(int(hop)))
            trace.cycles[-1].append(trace.numbered[latest])
        elif kind == "p":
            trace.replies[int(hop)] += 1
            if number and (request := trace.numbered.get(int(number))):
                request.rtt_s, request.stamp = int(value) / 1e6, stamp
                request.address = trace.addresses.get(int(hop))
        else:
            trace.addresses[int(named_hop)] = str(to_address(address) or address)
    return traces


def routes_in(cycles: Cycles, target: str, start: float | None = None, interval_s: float | None = None) -> list[Route]:
    """One for each stretch in which the route stayed the same. The first cycle began at `start`, if that is known."""
    routes = []
    for first, stop in pairwise([0, *_changes(cycles), len(cycles)]):
        # The cycle in which it changed belongs to neither route.
        if hops := count_hops(cycles[first + bool(first) : stop], target):
            span = [round(start + interval_s * n, 3) if start and interval_s else None for n in (first, stop)]
            reached = target in hops[-1].addresses
            routes.append(Route(start=span[0], end=span[1], interval_s=interval_s, reached=reached, hops=hops))
    return routes


def count_hops(cycles: Cycles, target: str) -> tuple[HopCounts, ...]:
    """Up to the destination, or else to the last hop that answered."""
    by_hop: dict[int, list[Request]] = defaultdict(list)
    for cycle in cycles:
        for request in cycle:
            by_hop[request.hop].append(request)
    hops = [_count(by_hop[hop]) for hop in range(min(max(by_hop, default=-1) + 1, MAX_HOPS))]
    answering = [number for number, hop in enumerate(hops, start=1) if hop.addresses]
    # Until its first reply is back, mtr probes beyond the destination, which answers those probes too. And where
    # routes differ in length, the destination shares a hop with a router.
    often = max((hop.sent for hop in hops), default=0) / 10
    ends = [number for number in answering if hops[number - 1].addresses[0] == target]
    alone = [number for number in ends if len(hops[number - 1].addresses) == 1 and hops[number - 1].sent >= often]
    return tuple(hops[: next(iter(alone or ends), max(answering, default=0))])


def _count(requests: Sequence[Request]) -> HopCounts:
    answered = [request for request in requests if request.rtt_s is not None]
    addresses = Counter(request.address for request in answered if request.address)
    return HopCounts(
        addresses=tuple(address for address, _ in addresses.most_common()),
        sent=len(requests),
        lost=len(requests) - len(answered),
        rtt_min_s=min((request.rtt_s or 0 for request in answered), default=None),
        dispersion=clustering(np.array([request.rtt_s is None for request in requests], dtype=bool)),
    )


def _changes(cycles: Cycles) -> list[int]:
    """The cycles with which another route begins: at some hop, those who answered before no longer do."""
    replies: dict[int, list[tuple[int, str]]] = defaultdict(list)
    for number, cycle in enumerate(cycles):
        for request in cycle:
            if request.rtt_s is not None and request.address:
                replies[request.hop].append((number, request.address))
    gaps = []
    for own in replies.values():
        numbers, who = zip(*own, strict=True)
        gaps += [
            (numbers[n], numbers[n - 1])
            for n in range(_STEADY_REPLIES, len(own) - _STEADY_REPLIES + 1)
            if who[n] != who[n - 1] and set(who[n - _STEADY_REPLIES : n]).isdisjoint(who[n : n + _STEADY_REPLIES])
        ]
    changes: list[int] = []
    for first_new, last_old in sorted(gaps):  # A hop that seldom answers shows the same change later.
        if not changes or last_old > changes[-1]:
            changes.append(first_new)
    return changes
