"""Finds the host or hop that the lossy paths of a mesh share.

This is Boolean tomography (Duffield's smallest consistent failure set), with rates: a place can lose no more than the
cleanest path through it. So it accounts for a lossy path only if no path through it loses much less.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from lossprint.schema.campaign import Method
from lossprint.schema.present import Level, Place, Suspect

LEAST_LOSS = 0.001

_MUCH = 2.0
_EVERY_SITE_HAS = "192.168.", "169.254.", "fe80:"


def suspects(levels: Sequence[Level]) -> Iterator[Suspect]:
    """Each method is judged by itself. A path that now fails says nothing: its figures may be from before the fault."""
    telling = [level for level in levels if level.loss_rate.high is not None and not level.failures]
    for method in dict.fromkeys(level.method for level in telling):
        yield from _cover(method, [level for level in telling if level.method == method])


def _cover(method: Method, levels: Sequence[Level]) -> Iterator[Suspect]:
    low, high = [x.loss_rate.low or 0 for x in levels], [x.loss_rate.high or 0 for x in levels]
    at_most: dict[Place, float] = {}
    for level, bound in zip(levels, high, strict=True):
        for place in _places(level, range(1, len(level.route) + 1)):
            at_most[place] = min(at_most.get(place, 1), bound)
    lossy = {n for n, bound in enumerate(low) if bound > LEAST_LOSS}
    standing_out = {n for n in lossy if low[n] > _MUCH * min(high)}
    accounts_for: defaultdict[Place, set[int]] = defaultdict(set)
    for n in standing_out or lossy:
        for place in _places(levels[n], levels[n].lossy_hops or range(1, len(levels[n].route) + 1)):
            if low[n] <= _MUCH * at_most[place]:
                accounts_for[place].add(n)
    left = standing_out or lossy
    while left:
        best = max((paths & left for paths in accounts_for.values()), key=len, default=set())
        # A path and its reverse share everything. And where all paths lose alike, any host has its share of them.
        if len({frozenset(levels[n].path) for n in best}) < 2 or not (standing_out or len(best) == len(levels)):
            return
        alike = [place for place, paths in accounts_for.items() if paths & left == best]
        # A direction is worth naming only where the other is not to blame as well.
        alike = [x for x in alike if x.kind in ("host", "hop") or Place("host", x.name) not in alike]
        yield Suspect(method=method, places=tuple(alike), paths=tuple(levels[n].path for n in sorted(best)))
        left = left - best


def _places(level: Level, hops: Sequence[int]) -> Iterator[Place]:
    """The path's places at these hops. A host's own link is the one to the first hop or the last."""
    one_way = level.method == "transfer"
    if not hops or 1 in hops:
        yield from [Place("host", level.source), *[Place("from", level.source)] * one_way]
    for number in hops:
        if address := level.route[number - 1]:
            yield Place("hop", f"{address} at {level.source}" if address.startswith(_EVERY_SITE_HAS) else address)
    if not hops or len(level.route) in hops:
        yield from [Place("host", level.destination), *[Place("to", level.destination)] * one_way]
