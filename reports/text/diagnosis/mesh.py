"""Where a campaign's paths lose."""

from collections.abc import Sequence

from lossprint.reports.text.numbers import counted, show
from lossprint.schema.present import Level, Suspect

_PLACES = {"host": "the host {}", "from": "the way out of {}", "to": "the way into {}", "hop": "the hop {}"}
_NAMED = 4


def shared_by(suspect: Suspect) -> str:
    """What some lossy paths have in common."""
    places = [_PLACES[place.kind].format(place.name) for place in suspect.places]
    more = len(suspect.paths) - _NAMED
    paths = ", ".join(map(str, suspect.paths[:_NAMED])) + (f" and {more:,} more" if more > 0 else "")
    shared = f"The {suspect.method}s of {len(suspect.paths):,} lossy paths ({paths}) share"
    if len(places) == 1:
        return f"{shared} {places[0]}, and no path through it is seen to lose much less."
    return f"{shared} {', '.join(places[:-1])} and {places[-1]}. The paths cannot tell these apart."


def show_hops(numbers: Sequence[int], route: Sequence[str | None]) -> str:
    """The hop at which a path's loss begins, or those at which it may."""
    ends = [f"{n} ({route[n - 1]})" if route[n - 1] else str(n) for n in dict.fromkeys([*numbers[:1], *numbers[-1:]])]
    return f"hop {' to '.join(ends)}" if ends else ""


def remarks(level: Level, now: float) -> str:
    """What stands out about a path."""
    said = [
        level.is_stale(now) and "stale",
        level.changed_at and f"changed at {show(level.changed_at, 'date')}",
        level.lossy_hops and f"loses from {show_hops(level.lossy_hops, level.route)}",
        level.failures and f"{counted(level.failures, 'failure')} in a row",
        level.method == "probe" and level.failure,  # Those of transfers are listed with their cycle.
    ]
    return "; ".join(str(each) for each in said if each)
