"""A campaign's front page."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Mapping, Sequence, Set
from typing import Any

from lossprint.reports.page import render_page
from lossprint.reports.text.diagnosis.mesh import shared_by, show_hops

MAX_MATRIX_HOSTS = 60
MAX_LISTED_PATHS = 3000
MAX_LISTED_FAILURES = 200
"""Past these a browser labours and a reader gains nothing, so the page shows the worst and says so."""

_SHADE_LIMITS = (1e-5, 1e-4, 1e-3, 3e-3, 1e-2, 3e-2)
"""The loss rates at which a cell of the matrix turns darker."""

_CHART_WIDTH, _CHART_HEIGHT = 200, 32

Row = Mapping[str, Any]


def render_index(overview: Row, *, planned: Mapping[str, Set[tuple[str, str]]]) -> str:
    """The page for the figures that `campaigns.index` gathers. `planned` has each method's paths."""
    # Paths that changed come first, and then those that lose most.
    ranked = sorted(overview["paths"], key=lambda path: (not path["shifts"], -(path["loss_rate"].value or 0)))
    span = overview["first_start"], overview["last_end"]
    paths = [
        {**path, "number": number, "shade": _shade(path["loss_rate"].value), "listed": number < MAX_LISTED_PATHS}
        for number, path in enumerate(ranked)
    ]
    failures = overview["status"].failures
    matrices = {
        method: _matrix(overview["hosts"], own, failing, planned[method])
        for method, failing in (("probe", overview["failing_probes"]), ("transfer", failures))
        if (own := [path for path in paths if path["method"] == method]) or planned[method]
    }
    return render_page(
        "index.html.j2",
        campaign=overview,
        paths=paths,
        listed=[path | {"chart": _chart(path, *span)} for path in paths[:MAX_LISTED_PATHS]],
        changed=[path for path in paths if path["shifts"]],
        changed_paths=len({(path["source"], path["destination"]) for path in paths if path["shifts"]}),
        lossiest=max(
            (path for path in paths if path["loss_rate"].value), key=lambda path: path["loss_rate"].value, default=None
        ),
        failures=failures[:MAX_LISTED_FAILURES],
        damaged=overview["status"].damaged[:MAX_LISTED_FAILURES],
        failing_probes=overview["failing_probes"][:MAX_LISTED_FAILURES],
        matrices=matrices,
        planned_paths=len(set().union(*planned.values())),
        measured_paths=len({(path["source"], path["destination"]) for path in paths}),
        suspects=list(map(shared_by, overview["suspects"])),
        show_hops=show_hops,
        shade_limits=_SHADE_LIMITS,
        chart_size=(_CHART_WIDTH, _CHART_HEIGHT),
    )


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
    top = max((rate for _, rate in path["history"]), default=0)

    def across(moment: float) -> int:
        return round(_CHART_WIDTH * ((moment - first) / (last - first) if last > first else 0.5))

    dots = {(across(moment), round(_CHART_HEIGHT * (1 - rate / (top or 1)))) for moment, rate in path["history"]}
    return {"dots": sorted(dots), "shifts": [across(shift.time) for shift in path["shifts"]], "top": top}
