"""Where a path loses packets: at which hop, and in which direction."""

from collections.abc import Sequence

from lossprint.reports.text.numbers import counted, show, show_estimate
from lossprint.schema.summary.hops import BothWays, Hop, Hops, RouteLoss


def _named(hop: Hop) -> str:
    return f"hop {hop.number}" + (f" ({' or '.join(hop.addresses[:3])})" if hop.addresses else "")


def _numbers(hops: Sequence[Hop]) -> str:
    *most, last = (str(hop.number) for hop in hops)
    return f"hops {', '.join(most)} and {last}" if most else f"hop {last}"


def _upper(text: str) -> str:
    return text[0].upper() + text[1:]


def _range(route: RouteLoss, first: int, last: int) -> str:
    shown, before = route.list[last - 1], route.list[first - 1 : last - 1]
    if first == last:
        after = f", after {_named(route.list[first - 2])}" if first > 1 else ""
        text = f"The loss begins at {_named(shown)}{after}"
        if last < len(route.list):
            text += f": it loses {show_estimate(shown.loss_rate, 'percent')}" * (shown.replies == "all")
            text += ", and that carries on to the destination"
        else:
            text += ", on the last link or at the destination itself"
    else:
        among = f"hop {first} or {last}" if last == first + 1 else f"one of hops {first} to {last}"
        text, hiding = f"The loss begins at {among}", [hop for hop in before if hop.replies != "all"]
        likeliest = max(route.list, key=lambda hop: hop.probability or 0)
        if likeliest.number == route.lossy and (likeliest.probability or 0) > 0.6:
            text += f", most likely ({likeliest.probability:.0%}) at {_named(likeliest)}"
        elif len(hiding) == len(before):
            text += f": it shows from {_named(shown)} on, and {_numbers(hiding)} "
            text += f"{'answer' if len(hiding) > 1 else 'answers'} too little to tell"
        else:
            text += f", at the latest at {_named(shown)}"
    return text + "".join(
        f"; it grows to {show(hop.loss_rate, 'percent')} at {_named(hop)}"
        for hop in route.list
        if hop.number in route.further and hop.replies == "all"
    )


def verdict(route: RouteLoss) -> str:
    """One sentence."""
    last = route.list[-1]
    if route.range:
        return _range(route, *route.range) + "."
    match route.verdict:
        case "none":
            return (
                f"No hop is lossy: the destination, {_named(last)}, answered all {counted(last.sent, 'probe')} of mtr."
            )
        case "limited":
            return (
                "No hop is named: the replies come at a steady pace, so the destination, or a policer just before it, "
                "seems to limit them. Probe more slowly, with a longer --interval."
            )
        case "unreached":
            return f"mtr heard nothing beyond {_named(last)}: the path ends there, or the hosts beyond it ignore ICMP."
        case "unprobed":
            route_text = ", ".join(hop.address or "no reply" for hop in route.list)
            return f"The route from the client has {counted(len(route.list), 'hop')}: {route_text}."
    if all(hop.replies != "all" for hop in route.list[:-1]) and len(route.list) > 1:
        return "The lossy hop is unknown, since no router answers enough of its probes."
    is_slow = (route.end or 0) - (route.start or 0) >= 0.9 * last.sent > 0
    slow = "; mtr probes only once a second unless it runs as root" * is_slow
    return f"Too few of mtr's probes were lost to tell at which hop{slow}."


def _how_long(route: RouteLoss) -> str:
    if route.needs_s:
        minutes = round(route.needs_s / 60)
        length = counted(minutes, "minute") if minutes < 120 else counted(round(minutes / 60), "hour")
        return f"A probe of about {length} {'may narrow that down' if route.range else 'may tell'}."
    doubtful = route.list[route.range[0] - 1 : route.range[1] - 1] if route.range else route.list[:-1]
    if route.verdict not in ("range", "unknown") or not doubtful:
        return ""
    return f"A longer probe {'will not' if all(hop.replies == 'none' for hop in doubtful) else 'may'} tell more."


def _own_replies(route: RouteLoss) -> str:
    limited, silent = ([hop for hop in route.list if hop.replies == kind] for kind in ("limited", "none"))
    if route.verdict == "unprobed" or not (limited or silent):
        return ""
    parts = []
    if limited:
        parts.append(f"{_numbers(limited)} {'limit their' if len(limited) > 1 else 'limits its'} own replies")
    if silent:
        parts.append(f"{_numbers(silent)} never {'reply' if len(silent) > 1 else 'replies'}")
    return f"{_upper(', and '.join(parts))}; that is no loss of the path."


def _routes(hops: Hops) -> str:
    if hops.verdict == "unprobed":
        return "The runs did not all take that route." if hops.changes else ""
    sentences = []
    if shared := [hop for hop in hops.list if len(hop.addresses) > 1]:
        sentences.append(f"Several routes share the traffic at {_numbers(shared)}, and the loss may be on only one.")
    if hops.changes:
        when = f"{', last' * (hops.changes > 1)} at {show(hops.last_change, 'date')}" if hops.last_change else ""
        times = f" {hops.changes:,} times" * (hops.changes > 1)
        which = "was probed longest" if hops.verdict == "none" else "lost most"
        sentences.append(f"The route changed{times}{when}; these hops are those of the route that {which}.")
    return " ".join(sentences)


def sentences(hops: Hops) -> tuple[str, ...]:
    """The verdict, and what else the hops show."""
    return tuple(filter(None, (verdict(hops), _how_long(hops), _own_replies(hops), _routes(hops))))


def remark(route: RouteLoss, hop: Hop) -> str:
    """What stands beside a hop in a table."""
    words = ["adds loss"] * (hop.number in route.further)
    if route.range and route.range[0] <= hop.number <= route.range[1]:
        words = ["the loss begins here" if route.verdict == "located" else f"may begin here ({hop.probability:.0%})"]
    own = {"limited": "limits its own replies", "none": "never replies"}.get(hop.replies)
    return "; ".join(filter(None, [*words, own]))


def directions(ways: BothWays) -> str:
    """Which way the packets were lost, if any were."""
    if not (ways.forward.lost or ways.back.lost):
        return ""
    there, back = (
        show_estimate(way.loss_rate, "percent") if way.lost else f"none (at most {show(way.loss_rate.high, 'percent')})"
        for way in (ways.forward, ways.back)
    )
    return f"The way there lost {there}, and the way back {back}."
