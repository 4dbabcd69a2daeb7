"""The paper's figures, redrawn from our trials."""

import math
from functools import partial

from lossprint.models.simulation.outcome import Period
from lossprint.reports.figures.study import Chart, Series
from lossprint.studies.papers.ring_fairness.experiment import (
    FIFO,
    NAMES,
    PER_PAIR,
    PER_SOURCE,
    TWO_LEVEL,
    UNEVEN,
    Cell,
    Experiment,
)
from lossprint.studies.study import Results, series


def charts(study: Experiment, results: Results) -> list[Chart]:
    """Every figure, in the order of the page."""
    return [*_pattern_charts(study, results), *_drop_charts(study, results), *_uneven_charts(study, results)]


def _pattern_charts(study: Experiment, results: Results) -> list[Chart]:
    distances, joined = list(range(1, study.nodes // 2 + 1)), list(range(1, study.nodes))

    def by_distance(traffic: str, title: str, caption: str, *more: tuple[str, Cell]) -> Chart:
        cells = [*((NAMES[queue], Cell(traffic, queue)) for queue in study.queues), *more]
        return Chart(
            section="Traffic patterns",
            title=title,
            caption=caption,
            x_label="links crossed",
            y_label="goodput of a flow, Mb/s",
            series=[series(name, distances, study.by_distance(results, cell), unit=1e6) for name, cell in cells],
        )

    def by_source(queue: str) -> Series:
        cell = Cell("many-to-one", queue)
        figures = [results.measure(cell, partial(Period.goodput_bps, flows=[n - 1])) for n in joined]
        return series(NAMES[queue], joined, figures, style="bars", unit=1e6)

    return [
        by_distance(
            "many-to-many",
            "Many-to-many (Figure 6)",
            "Every link is a bottleneck. A flat line is fair to flows.",
            ("FIFO, no delay", Cell("many-to-many", no_delay=True)),
        ),
        by_distance(
            "one-to-many",
            "One-to-many (Figure 4)",
            "All flows have one source, so per-source queueing cannot tell them apart.",
        ),
        Chart(
            section="Traffic patterns",
            title="Many-to-one on a one-way ring (Figure 7)",
            caption="The last source is next to the destination, and must join all the others' traffic.",
            x_label="source, in the order in which the flows join",
            y_label="goodput, Mb/s",
            series=[by_source(queue) for queue in study.queues],
            wide=True,
        ),
    ]


def _drop_charts(study: Experiment, results: Results) -> list[Chart]:
    joined, packet_bytes = list(range(1, study.nodes)), study.path.packet_bytes

    def by_link(label: str, cell: Cell) -> Series:
        links = [f"r{n}>r{(n + 1) % study.nodes}" for n in joined]
        rates = [results.measure(cell, partial(Period.drop_rate, link=link)) for link in links]
        return series(label, joined, rates, unit=0.01)

    def of_flow(period: Period, flow: int) -> float:
        lost = sum(hit == flow for _, hit in period.losses)
        return lost / (lost + period.delivered_bytes[flow] / packet_bytes or math.nan)

    by_flow = [results.measure(Cell("many-to-one"), partial(of_flow, flow=n - 1)) for n in joined]
    return [
        Chart(
            section="Drop rates under FIFO",
            title="Many-to-one (Figure 9)",
            caption="A flow that loses more than the link at which it joins is losing to the larger group there.",
            x_label="node",
            y_label="packets dropped, %",
            series=[by_link("link from it", Cell("many-to-one")), series("its flow", joined, by_flow, unit=0.01)],
        ),
        Chart(
            section="Drop rates under FIFO",
            title="Many-to-many",
            caption="The paper finds nearly the same rate at every node.",
            x_label="node",
            y_label="packets dropped, %",
            series=[by_link("clockwise link from it", Cell("many-to-many"))],
        ),
    ]


def _uneven_charts(study: Experiment, results: Results) -> list[Chart]:
    cells = {
        "two sources,\nper-pair": Cell("two-sources", PER_PAIR),
        "two sources,\nper-source": Cell("two-sources", PER_SOURCE),
        "exit link,\nFIFO": Cell("one-exit", PER_SOURCE, FIFO),
        "exit link,\nper-source": Cell("one-exit", PER_SOURCE, PER_SOURCE),
        "two destinations,\nper-source": Cell("two-destinations", PER_SOURCE),
        "two destinations,\ntwo-level": Cell("two-destinations", TWO_LEVEL),
    }
    shares = {name: study.greedy_share(results, cell) for name, cell in cells.items() if cell.queue in study.queues}
    groups = [
        series(
            "1990s stack" if splits[0].bsd else "today's TCP",
            [split.first for split in splits],
            [study.first_share(results, split) for split in splits],
            unit=0.01,
        )
        for splits in study.splits()
    ]
    return [
        Chart(
            section="Uneven demand",
            title="Four against one (Figures 10 to 13)",
            caption=f"One party has {UNEVEN} flows or destinations, and the other has one. 50% is fair to the two.",
            x_label="",
            y_label="the greedier party's share, %",
            x_names=list(shares),
            series=[
                series("", list(range(len(shares))), list(shares.values()), style="bars", unit=0.01),
                Series("even", [-0.5, len(shares) - 0.5], [50, 50], "theory"),
            ],
            wide=True,
        ),
        Chart(
            section="Uneven demand",
            title="Small-large unfairness (Figure 8)",
            caption="Forty flows enter a FIFO router by two ports. The paper finds an S: the larger group wins.",
            x_label="flows in the first group, of 40",
            y_label="its share, %",
            series=[*groups, Series("fair to flows", [0, 40], [0, 100], "theory")],
        ),
    ]
