"""The paper's figures, redrawn from our trials."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from lossprint.models.simulation.outcome import Period
from lossprint.models.throughput.sockets import utilisation
from lossprint.reports.figures.study import Chart, Series
from lossprint.studies.papers.parallel_sockets.experiment import (
    BOTTLENECK,
    THEOREM_2,
    Cell,
    Experiment,
    fluid_second_moment,
    second_moment,
    windows_and_hits,
)
from lossprint.studies.study import Results, series


def charts(study: Experiment, results: Results) -> list[Chart]:
    """Every figure, in the order of the page."""
    return [*_utilisation_charts(study, results), *_policy_charts(study, results), *_loss_charts(study, results)]


def _utilisation_charts(study: Experiment, results: Results) -> list[Chart]:
    buffered, every = list(study.design.buffered_streams), range(1, study.most + 1)

    def chart(title: str, caption: str, streams: list[int], lines: Mapping[str, tuple[str, int | None]]) -> Chart:
        measured = [
            series(label, streams, [study.used(results, Cell(queue, n, size)) for n in streams])
            for label, (queue, size) in lines.items()
        ]
        theory = Series("1 − 1/(1+3N)", list(every), [utilisation(streams=n) for n in every], "theory")
        return Chart(
            section="Utilisation",
            title=title,
            caption=caption,
            x_label="flows, N",
            y_label="utilisation",
            series=[*measured, theory],
            y_from=None,
        )

    return [
        chart(
            "Drop-tail (Figure 7)",
            "A line that stays flat as N grows means that the flows are cut together, and act as one.",
            buffered,
            {f"{size} packets": ("drop-tail", size) for size in study.buffers},
        ),
        chart(
            "RED (Figure 10)",
            "RED is meant to spread losses over time. Compare each buffer with the same one under drop-tail.",
            buffered,
            {f"{size} packets": ("red", size) for size in study.buffers},
        ),
        chart(
            "Threshold dropper (Figure 11)",
            "Each congestion event cuts one flow, as the formula assumes. The policy picks which.",
            list(study.design.streams),
            {policy: (policy, None) for policy in study.design.policies},
        ),
    ]


def _policy_charts(study: Experiment, results: Results) -> list[Chart]:
    biases, places = list(study.design.biases), list(range(len(THEOREM_2)))

    def share(label: str, flows: slice) -> Series:
        def part(cell: Cell, period: Period) -> float:
            used = period.utilisation(BOTTLENECK, study.path_of(cell).capacity_bps)
            return used * period.goodput_bps(flows) / (period.goodput_bps() or math.nan)

        cells = [Cell("rate-independent", 4, bias=bias) for bias in biases]
        return series(label, biases, [results.measure(cell, partial(part, cell)) for cell in cells])

    moments = [results.measure(Cell(policy, 2), second_moment) for policy in THEOREM_2]
    return [
        Chart(
            section="Loss policies",
            title="A biased policy (Figure 3)",
            caption="The bias moves the link from one pair of flows to the other. Theorem 1 fixes their total.",
            x_label="chance that flow 1 or 2 is cut, σ",
            y_label="share of the link",
            series=[
                share("flows 1 and 2", slice(2)),
                share("flows 3 and 4", slice(2, 4)),
                share("all four", slice(4)),
                Series("12/13", [0.0, 1.0], [utilisation(streams=4)] * 2, "theory"),
            ],
        ),
        Chart(
            section="Loss policies",
            title="Second moments of two flows (Theorem 2)",
            caption="The policy changes how much a window varies. The fluid model's beatdown is the corrected "
            "28/111; the printed 1/3 would stand at 1.81. Real flows cannot be cut without pause, as it assumes.",
            x_label="",
            y_label="second moment over squared mean",
            x_names=[policy.replace("-", "\n") for policy in THEOREM_2],
            series=[
                series("measured", places, moments, style="bars"),
                Series("fluid model", places, [fluid_second_moment(policy) for policy in THEOREM_2], "bars"),
            ],
        ),
    ]


def _loss_charts(study: Experiment, results: Results) -> list[Chart]:
    most, small = study.most, min(study.design.small_buffers)
    cells = {
        "drop-tail": Cell("drop-tail", most, small),
        "RED": Cell("red", most, small),
        "threshold dropper": Cell("rate-independent", most),
    }

    def at_least(label: str, cell: Cell) -> Series:
        hit, counts = np.concatenate([study.flows_hit(run) for run in results.whole(cell)]), range(1, most + 1)
        return Series(label, list(counts), [float(np.mean(hit >= n)) if len(hit) else None for n in counts])

    return [
        _windows_chart(f"Drop-tail, {small} packets (Figures 8 and 9)", results.whole(cells["drop-tail"])[0]),
        _windows_chart("Threshold dropper (Figure 12)", results.whole(cells["threshold dropper"])[0]),
        Chart(
            section="Synchronization",
            title=f"Flows hit in a congestion event, of {most} (Figure 15)",
            caption=f"The formula assumes a fall to zero after one flow. The buffers hold {small} packets.",
            x_label="flows",
            y_label="share of events with at least so many",
            series=[at_least(label, cell) for label, cell in cells.items()],
        ),
        *(
            Chart(
                section="The chance of loss, given the window",
                title=title,
                caption="A rate-proportional policy would give a straight line from the origin. Synchronized flows "
                "give a steeper one, because their windows all peak together.",
                x_label="window, packets",
                y_label="chance of loss in a round trip",
                series=[
                    _chance_by_window(f"{size} packets", results.whole(Cell(queue, most, size)))
                    for size in study.design.small_buffers
                ],
            )
            for queue, title in (("drop-tail", "Drop-tail (Figure 13)"), ("red", "RED (Figure 14)"))
        ),
    ]


def _chance_by_window(label: str, runs: Sequence[Period]) -> Series:
    windows, hit = (np.concatenate(column) for column in zip(*map(windows_and_hits, runs), strict=True))
    # Shuffled first, or equal windows would be grouped by time and flow.
    order = np.random.default_rng(0).permutation(len(windows))
    groups = np.array_split(order[np.argsort(windows[order], kind="stable")], min(10, len(order)))
    return Series(label, [windows[group].mean() for group in groups], [hit[group].mean() for group in groups])


def _windows_chart(title: str, run: Period) -> Chart:
    times_s, windows = run.times_s[:250], np.array(run.windows_packets[:250])
    return Chart(
        section="Synchronization",
        title=title,
        caption="The flows' windows, stacked. Where their sum halves at once, they were all cut together.",
        x_label="time, s",
        y_label="windows, packets",
        series=[Series("", times_s, window.tolist(), "stack") for window in windows.T],
    )
