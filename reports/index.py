"""A campaign's front page."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence, Set
from operator import itemgetter
from typing import Any

import numpy as np

from lossprint.reports.page import render_page
from lossprint.reports.text.diagnosis.mesh import shared_by, show_hops
from lossprint.reports.text.numbers import counted, show_estimate

MAX_MATRIX_HOSTS = 60
MAX_LISTED_PATHS = 3000
MAX_LISTED_CHANGES = 500
MAX_LISTED_FAILURES = 200
"""Past these a browser labours and a reader gains nothing, so the page shows the worst and says so."""

_SHADE_LIMITS = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2)
"""The loss rates at which a cell of the matrix turns darker."""

_CHART_WIDTH, _CHART_HEIGHT = 200, 32
_MOST_DOTS = 60
"""In one path's row. Past this, neighbours share a dot."""
_MOST_LINKED_DOTS = 4000
"""On the page. Past this, a row's dots are one shape, which leads to the path's history."""
_RECENT_S = 7 * 86_400
"""Within a year most paths have changed at some time, so only a change this near the latest run puts one first."""

Row = Mapping[str, Any]


def render_index(overview: Row, *, planned: Mapping[str, Set[tuple[str, str]]]) -> str:
    """The page for the figures that `campaigns.index` gathers. `planned` has each method's paths."""
    rows = _ranked(overview)
    paths = [path for path in rows if path["last_success"] is not None]
    listed = [
        path | {"chart": _chart(path, overview["first_start"], overview["last_end"])}
        for path in rows[:MAX_LISTED_PATHS]
    ]
    failures = overview["status"].failures
    matrices = {
        method: _matrix(overview["hosts"], own, failing, planned[method])
        for method, failing in (("probe", overview["failing_probes"]), ("transfer", failures))
        if (own := [path for path in paths if path["method"] == method]) or planned[method]
    }
    changes = sorted(((path, shift) for path in paths for shift in path["shifts"]), key=lambda each: -each[1].time)
    return render_page(
        "campaign/index.html.j2",
        scripts=["tables.js"],
        campaign=overview,
        paths=paths,
        listed=listed,
        linked_dots=sum(len(path["chart"]["dots"]) for path in listed) <= _MOST_LINKED_DOTS,
        histories={(path["method"], path["source"], path["destination"]): path["page"] for path in rows},
        changes=changes,
        changed_paths=_pairs(path for path, _ in changes),
        recently_changed=_pairs(path for path in paths if path["recent"]),
        lossiest=_lossiest(paths),
        failures=failures[:MAX_LISTED_FAILURES],
        damaged=overview["status"].damaged[:MAX_LISTED_FAILURES],
        failing_probes=overview["failing_probes"][:MAX_LISTED_FAILURES],
        matrices=matrices,
        planned_paths=len(set().union(*planned.values())),
        measured_paths=_pairs(paths),
        suspects=list(map(shared_by, overview["suspects"])),
        show_hops=show_hops,
        shade_limits=_SHADE_LIMITS,
        chart_size=(_CHART_WIDTH, _CHART_HEIGHT),
        most_changes=MAX_LISTED_CHANGES,
        most_dots=_MOST_DOTS,
    )


def headline(overview: Row) -> str:
    """The campaign in a line, for the list of a store."""
    rows = _ranked(overview)
    counts = {"measured": "last_success", "changed in the last week": "recent", "failing": "failing"}
    found = {what: _pairs(path for path in rows if path[key]) for what, key in counts.items()}
    said = ", ".join(f"{counted(count, 'path')} {what}" for what, count in found.items() if count)
    if worst := _lossiest(rows):
        said += (
            f". {worst['source']} → {worst['destination']} loses most: {show_estimate(worst['loss_rate'], 'percent')}"
        )
    return f"{said or 'Nothing has been measured yet'}."


def _ranked(overview: Row) -> list[dict[str, Any]]:
    """The path that loses most, then those that changed lately, then those that fail, and then the rest by loss."""
    worst, lately = _lossiest(overview["paths"]), (overview["last_end"] or 0) - _RECENT_S
    rows = [
        {
            **path,
            "worst": path is worst,
            "recent": (path["changed_at"] or -math.inf) > lately,
            "failing": bool(path["failures"] and path["planned"]),
            "shade": _shade(path["loss_rate"].value),
        }
        for path in sorted(overview["paths"], key=itemgetter("source", "destination"))
    ]
    return sorted(
        rows, key=lambda row: (row["worst"], row["recent"], row["failing"], row["loss_rate"].value or 0), reverse=True
    )


def _lossiest(paths: Iterable[Row]) -> Row | None:
    return max(
        (path for path in paths if path["loss_rate"].value), key=lambda path: path["loss_rate"].value, default=None
    )


def _pairs(paths: Iterable[Row]) -> int:
    return len({(path["source"], path["destination"]) for path in paths})


def _shade(loss_rate: float | None) -> int | None:
    return None if loss_rate is None else bisect_right(_SHADE_LIMITS, loss_rate)


def _matrix(
    hosts: Sequence[str], paths: Sequence[Row], failures: Sequence[Any], planned: Container[tuple[str, str]]
) -> Row:
    measured = {(path["source"], path["destination"]): path for path in paths}
    failing = {(failure.source, failure.destination): failure for failure in failures}
    trouble = Counter(host for pair in failing for host in pair)
    for pair, path in measured.items():
        trouble.update(dict.fromkeys(pair, path["loss_rate"].value or 0))
    worst = set(sorted(hosts, key=lambda host: -trouble[host])[:MAX_MATRIX_HOSTS])
    shown = [host for host in hosts if host in worst]
    cells = {
        pair: {"path": measured.get(pair), "failure": failing.get(pair)}
        for pair in ((source, destination) for source in shown for destination in shown)
        if pair in planned or pair in measured
    }
    sources, destinations = ({pair[end] for pair in cells} for end in (0, 1))
    return {
        "sources": [host for host in shown if host in sources],
        "destinations": [host for host in shown if host in destinations],
        "cells": cells,
        "dense": len(destinations) > 10,
        "hosts_shown": len(shown),
    }


def _chart(path: Row, first: float, last: float) -> Row:
    """A path's history as pixels: all paths share the time axis, and each has its own scale of loss from zero."""
    if not len(history := path["history"]) or path["last_success"] is None:
        return {"dots": []}

    def across(moments: Any) -> Any:
        return np.rint(_CHART_WIDTH * (np.asarray(moments) - first) / max(last - first, 1)).astype(int).tolist()

    times, counts, sent, lost = history.T
    if len(times) > _MOST_DOTS:
        _, starts = np.unique((times - first) * _MOST_DOTS // (last - first + 1), return_index=True)
        times, (counts, sent, lost) = times[starts], np.add.reduceat(history[:, 1:], starts).T
    rates = lost / sent
    heights = np.rint(_CHART_HEIGHT * (1 - rates / (rates.max() or 1))).astype(int).tolist()
    dots = list(zip(across(times), heights, times.tolist(), counts.astype(int).tolist(), rates.tolist(), strict=True))
    return {"dots": dots, "shifts": across([shift.time for shift in path["shifts"]]), "top": rates.max()}
