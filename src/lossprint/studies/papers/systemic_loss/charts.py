"""The paper's figures, redrawn from our trials."""

from collections.abc import Sequence

from lossprint.models.throughput.parallel import Scheme
from lossprint.reports.figures.study import Chart, Series
from lossprint.studies.papers.systemic_loss.experiment import (
    MOST,
    SCHEMES,
    TABLE_1,
    Cell,
    Experiment,
)
from lossprint.studies.study import Results, series


def charts(study: Experiment, results: Results) -> list[Chart]:
    """Every figure, in the order of the page."""
    return [
        *_effectiveness_charts(study, results),
        *_fairness_charts(study, results),
        _efficiency_chart(study, results),
    ]


def _by_streams(study: Experiment, results: Results, label: str, cell: Cell, counts: Sequence[int]) -> Series:
    figures = [study.own(results, cell._replace(streams=n)) for n in counts]
    return series(label, list(counts), figures, unit=1e6 / study.path.capacity_bps)


def _effectiveness_charts(study: Experiment, results: Results) -> list[Chart]:
    alone, section = list(study.design.alone), "Effectiveness"
    one = study.own(results, Cell("unmodified", 1)).value * study.path.capacity_bps / 1e6
    each = [study.own(results, Cell("fractional", n)) / n for n in alone]
    every = list(range(1, alone[-1] + 1))
    losses = [Cell("unmodified", 1), Cell("unmodified", 1, loss="constant")]
    losses += [] if study.setup.model else [Cell("unmodified", 1, loss="literal")]
    return [
        *(
            Chart(
                section=section,
                title=title,
                caption="With no other traffic, each scheme's total should rise until the link is full.",
                x_label="streams",
                y_label="goodput, Mb/s",
                series=[_by_streams(study, results, s, Cell(s, 1, congestive=small), alone) for s in SCHEMES],
            )
            for small, title in ((False, "Large queue (Figure 6)"), (True, "Congestive queue (Figure 7)"))
        ),
        Chart(
            section=section,
            title="One fractional stream of n (Figure 14)",
            caption="The dashed line is for loss by the packet, and the dotted one for loss by the clock.",
            x_label="streams, n",
            y_label="goodput of one stream, Mb/s",
            series=[
                series("measured", alone, each, unit=1e6 / study.path.capacity_bps),
                Series("1/√n", every, [one / n**0.5 for n in every], "theory"),
                Series("1/n", every, [one / n for n in every], "theory"),
            ],
        ),
        Chart(
            section=section,
            title="Bursty against constant loss",
            caption="TCP answers a burst with one cut, so at one loss rate it should do better under bursts.",
            x_label="unmodified streams",
            y_label="goodput, Mb/s",
            series=[_by_streams(study, results, cell.loss, cell, (1, 6)) for cell in losses],
        ),
    ]


def _fairness_charts(study: Experiment, results: Results) -> list[Chart]:
    design, section = study.design, "Fairness"
    crosses, to_mbps = list(design.crosses), study.path.capacity_bps / 1e6

    def stacked(cell: Cell) -> Chart:
        counts = study.competing(cell.cross, cell.congestive)
        cells = [cell._replace(streams=n) for n in counts]
        queue = "congestive" if cell.congestive else "large"
        return Chart(
            section=f"Sharing the link, with the {queue} queue",
            title=f"{cell.scheme.capitalize()}, {cell.cross} cross flow{'s' * (cell.cross > 1)}",
            caption="Where the lower band narrows, the parallel streams take from the cross flows.",
            x_label="parallel streams",
            y_label="goodput, Mb/s",
            series=[
                Series("cross flows", counts, [study.cross(results, c).value * to_mbps for c in cells], "stack"),
                Series("parallel streams", counts, [study.own(results, c).value * to_mbps for c in cells], "stack"),
            ],
        )

    def taken_against_use(scheme: Scheme) -> Series:
        cells = [Cell(scheme, n, cross) for cross in crosses for n in study.competing(cross)[1:]]
        used = [100 * study.used(results, cell).value for cell in cells]
        return series(scheme, used, [study.taken(results, cell) for cell in cells], style="dots", unit=0.01)

    table = [
        series(scheme, crosses, [study.taken(results, Cell(scheme, MOST, cross)) for cross in crosses], unit=0.01)
        for scheme in SCHEMES
    ]
    papers = [Series(f"paper, {s}", [1, 2, 3, 4, 5], [100 * x for x in TABLE_1[s]], "theory") for s in SCHEMES]
    return [
        Chart(
            section=section,
            title="Taken by twelve streams (Table 1)",
            caption="What the cross flows lose, against what they get beside one stream.",
            x_label="cross flows",
            y_label="taken, %",
            series=table + papers,
            y_from=None,
        ),
        Chart(
            section=section,
            title="The threshold at 90% utilisation",
            caption="A point for each number of streams and cross flows. The paper finds none taken below 90%.",
            x_label="utilisation, %",
            y_label="taken, %",
            series=[taken_against_use(scheme) for scheme in SCHEMES],
            y_from=None,
        ),
        *(
            stacked(Cell(scheme, 1, cross, small))
            for small, among in ((False, crosses), (True, design.congestive_crosses))
            for scheme in SCHEMES
            for cross in sorted({among[0], among[-1]})
        ),
    ]


def _efficiency_chart(study: Experiment, results: Results) -> Chart:
    counts, cells = study.design.everyone, [Cell(s, 1, congestive=True, everyone=True) for s in SCHEMES]
    even = Series("a sixth of the link", [1, counts[-1]], [study.path.capacity_bps / 6e6] * 2, "theory")
    return Chart(
        section="Efficiency",
        title="All six nodes go parallel (Figures 18 to 20)",
        caption="With the congestive queue. A collapse would show as a fall to the right.",
        x_label="streams from each node",
        y_label="goodput of a node, Mb/s",
        series=[*(_by_streams(study, results, cell.scheme, cell, counts) for cell in cells), even],
    )
