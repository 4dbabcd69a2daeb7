"""Finds the hop at which a path's loss begins."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from scipy import special

from lossprint.analysis.hops.ends import EndToEnd, is_paced, loss_rate
from lossprint.analysis.hops.onset import Posterior, posterior
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.arrays import Floats, Mask
from lossprint.base.estimate import CONFIDENCE, Estimate
from lossprint.collectors.probes.series import clustering
from lossprint.schema.probe import HopCounts, Route
from lossprint.schema.settings import MAX_DURATION_S
from lossprint.schema.summary.hops import Hop, Hops, HopVerdict, RouteLoss

_FEWEST_LOSSES = 3
_TELLING_LOSSES = 15
"""Among one hop's probes, to tell whether it loses as the destination does."""
_LIKELY = 0.75
_MAX_ROUTES = 8
_AGREES = 0.005


def locate(routes: Sequence[Route], traces: Sequence[LossTrace] = ()) -> Hops | None:
    """From one path's routes, the earliest first, and the probes that went from end to end meanwhile."""
    if not routes:
        return None
    ends = EndToEnd(traces if any(route.start for route in routes) else ())
    groups = sorted(_grouped(_completed(routes)), key=_weight, reverse=True)
    main, *others = (_judge(group, ends) for group in groups[:_MAX_ROUTES])
    changes = [after for before, after in pairwise(routes) if _conflict(_addresses(before), _addresses(after))]
    return Hops(
        **dict(main),
        changes=len(changes),
        last_change=changes[-1].start if changes else None,
        other_routes=tuple(other for other in others if changes or other.verdict != "unprobed"),
    )


def traced(addresses: Sequence[str | None], start: float) -> Route:
    """The route that one traceroute showed, which says nothing of loss."""
    hops = tuple(HopCounts(addresses=(address,) if address else (), sent=0, lost=0) for address in addresses)
    return Route(start=start, end=start, reached=True, hops=hops)


def _addresses(route: Route) -> list[set[str]]:
    return [set(hop.addresses) for hop in route.hops]


def _conflict(first: Sequence[set[str]], second: Sequence[set[str]]) -> bool:
    return any(one and other and one.isdisjoint(other) for one, other in zip(first, second, strict=False))


def _completed(routes: Sequence[Route]) -> Iterator[Route]:
    """A route that ends short of a destination which answers at other times has lost all its probes from there on."""
    whole = next((route for route in routes if route.reached), None)
    for route in routes:
        whole = route if route.reached else whole
        rest = len(whole.hops) - len(route.hops) if whole else 0
        if whole and rest > 0 and not _conflict(_addresses(whole), _addresses(route)):
            sent = route.hops[-1].sent
            dark = HopCounts(sent=sent, lost=sent, dispersion=max(sent, 1))
            yield route.model_copy(update={"reached": True, "hops": (*route.hops, *[dark] * rest)})
        else:
            yield route


def _grouped(routes: Iterable[Route]) -> list[list[Route]]:
    """Those that may be one route. A hop that did not answer, or did from only some of its addresses, fits."""
    groups: dict[tuple[int, bool], list[tuple[list[set[str]], list[Route]]]] = defaultdict(list)
    for route in routes:
        own, alike = _addresses(route), groups[len(route.hops), route.reached]
        known, members = next((group for group in reversed(alike[-50:]) if not _conflict(group[0], own)), (own, []))
        if not members:
            alike.append((known, members))
        members.append(route)
        for seen, new in zip(known, own, strict=True):
            seen |= new
    return [members for alike in groups.values() for _, members in alike]


def _weight(routes: Sequence[Route]) -> tuple[int, int, int]:
    lasts = [route.hops[-1] for route in routes]
    lost = sum(last.lost if routes[0].reached else last.sent for last in lasts)
    return lost, sum(last.sent for last in lasts), len(routes)


def _judge(routes: Sequence[Route], ends: EndToEnd) -> RouteLoss:
    by_hop = list(zip(*(route.hops for route in routes), strict=True))
    count, probed = len(by_hop), routes[0].reached and any(hop.sent for hop in by_hop[-1])
    # A router may limit its replies at one pace and not at another, so each pace is evidence of its own.
    paces: dict[int, list[Route]] = defaultdict(list)
    for route in routes if probed else ():
        paces[round(math.log2(route.interval_s or 1))].append(route)
    counts = [_counts(alike, ends.during(alike)) for alike in paces.values()]
    found = _combined([posterior(sent, lost) for sent, lost in counts if sent[-1]], count)
    losses = sum(lost[-1] for _, lost in counts)

    first, last = _shortest_range(found.begins)
    verdict: HopVerdict = "located" if first == last else "range"
    if not probed:
        verdict = "unprobed" if routes[0].reached else "unreached"
    elif losses < _FEWEST_LOSSES:
        verdict = "unknown" if losses or ends.during(routes).any() else "none"
    elif last == count and is_paced(ends.during(routes[-1:])):
        verdict = "limited"
    elif count > 1 and (first, last) == (1, count):
        verdict = "unknown"
    named = verdict in ("located", "range")
    hops = tuple(
        _hop(n + 1, own, limits=found.limits[n] >= CONFIDENCE, begins=float(found.begins[n]) if named else None)
        for n, own in enumerate(by_hop)
    )
    # Until some losses are seen, it is not known which routers will matter.
    doubtful = hops[first - 1 : last - 1] if losses >= _FEWEST_LOSSES else hops[-1:]
    is_open = verdict in ("range", "unknown")
    return RouteLoss(
        verdict=verdict,
        lossy=_lossy(found, hops, first, last) if named else None,
        range=(first, last) if named else None,
        probability=float(found.begins[first - 1 : last].sum()) if named else None,
        further=tuple(n + 1 for n in range(last, count) if named and found.adds[n] >= CONFIDENCE),
        needs_s=_needs_s(routes, doubtful, hops[-1], ends.during(routes)) if is_open else None,
        start=routes[0].start,
        end=routes[-1].end,
        list=hops,
    )


def _lossy(found: Posterior, hops: Sequence[Hop], first: int, last: int) -> int | None:
    """The likely start of the loss, or else the first hop that can show it, or that surely adds to it."""
    if found.begins.max() >= _LIKELY:
        return int(found.begins.argmax()) + 1
    hidden = all(hop.replies != "all" for hop in hops[first - 1 : last - 1])
    return last if hidden or found.adds[last - 1] >= CONFIDENCE else None


def _needs_s(routes: Sequence[Route], doubtful: Sequence[Hop], last: Hop, end_to_end: Mask) -> float | None:
    """How long it takes the slowest of the doubtful hops to show the loss, at the pace at which it has answered."""
    watched_s = sum((route.end or 0) - (route.start or 0) for route in routes)
    replies = min((hop.sent - hop.lost for hop in doubtful if hop.lost < hop.sent), default=0)
    if not (watched_s > 0 and replies):
        return None
    share = (last.lost + int(end_to_end.sum())) / (last.sent + len(end_to_end))
    # Where time enough has passed, a router leaves out replies at random, or chance was against us.
    needs_s = watched_s * max(_TELLING_LOSSES / (share * replies), 2)
    return 60.0 * math.ceil(needs_s / 60) if needs_s <= MAX_DURATION_S else None


def _counts(routes: Sequence[Route], end_to_end: Mask) -> tuple[Floats, Floats]:
    """Each hop's probes and losses. The destination's include those from end to end, unless they fared otherwise."""
    sent, lost = np.sum([[(hop.sent, hop.lost) for hop in route.hops] for route in routes], axis=0, dtype=float).T
    more, more_lost = np.array([len(end_to_end), end_to_end.sum()]) / clustering(end_to_end)
    # Were both alike, the losses would fall on each as the probes did.
    own_share = sent[-1] / max(sent[-1] + more, 1)
    tails = special.betainc([lost[-1], lost[-1] + 1], [more_lost + 1, more_lost], own_share)
    if more and not (tails[0] < _AGREES or tails[1] > 1 - _AGREES):
        sent[-1], lost[-1] = sent[-1] + more, lost[-1] + more_lost
    return sent, lost


def _combined(paces: Sequence[Posterior], count: int) -> Posterior:
    begins = np.prod([np.ones(count), *(pace.begins for pace in paces)], axis=0)
    adds, limits = (
        np.max([np.zeros(count), *(getattr(p, name) for p in paces)], axis=0) for name in ("adds", "limits")
    )
    return Posterior(begins / begins.sum(), adds, limits)


def _shortest_range(begins: Floats) -> tuple[int, int]:
    """The fewest hops in a row that hold the start of the loss with the usual confidence, numbered from 1."""
    below = np.append(0, np.cumsum(begins))
    size = next(size for size in range(1, len(below)) if (below[size:] - below[:-size]).max() >= CONFIDENCE)
    first = int((below[size:] - below[:-size]).argmax())
    return first + 1, first + size


def _hop(number: int, counts: Sequence[HopCounts], *, limits: bool, begins: float | None) -> Hop:
    addresses = Counter(address for each in counts for address in each.addresses)
    sent = sum(each.sent for each in counts)
    return Hop(
        number=number,
        address=next((address for address, _ in addresses.most_common(1)), None),
        addresses=tuple(address for address, _ in addresses.most_common()),
        sent=sent,
        lost=sum(each.lost for each in counts),
        loss_rate=loss_rate(counts) if sent else Estimate.unknown("it was not probed"),
        rtt_s=min((each.rtt_min_s for each in counts if each.rtt_min_s is not None), default=None),
        replies="none" if not addresses else "limited" if limits else "all",
        probability=begins,
    )
