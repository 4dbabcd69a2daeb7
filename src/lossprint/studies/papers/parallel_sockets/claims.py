"""What the paper claims, and the figure of ours that tests each claim."""

import math

import numpy as np

from lossprint.models.simulation.outcome import Period
from lossprint.models.throughput.fluid import fluid_moments
from lossprint.schema.study import Claim
from lossprint.studies.claims import all_within, judge
from lossprint.studies.measured import Measured
from lossprint.studies.papers.parallel_sockets.experiment import (
    PLOTTED,
    SMALL_BUFFER,
    THEOREM_2,
    Cell,
    Experiment,
    fluid_second_moment,
    second_moment,
    windows_and_hits,
)
from lossprint.studies.study import Results


def claims(study: Experiment, results: Results) -> list[Claim]:
    """Every claim, judged."""
    return [*_utilisation_claims(study, results), *_moment_claims(study, results), *_loss_claims(study, results)]


def _utilisation_claims(study: Experiment, results: Results) -> list[Claim]:
    most, small = study.most, min(study.design.small_buffers)
    biased = [Cell("rate-independent", 4, bias=bias) for bias in study.design.biases]
    pairs = [[study.used(results, Cell(policy, n)) for policy in PLOTTED] for n in study.design.streams]
    return [
        *(
            all_within(
                f"threshold-{policy}",
                f"With the {policy} threshold dropper, N flows use 1 − 1/(1+3N) of the link (Figure 11)",
                "Utilisation less the formula, at the worst N",
                (study.gap(results, Cell(policy, n)) for n in study.design.streams),
                0.04,
            )
            for policy in PLOTTED
        ),
        all_within(
            "policy-does-not-matter",
            "The two policies give the same utilisation (Theorem 1)",
            "Their difference, at the worst N",
            (first - second for first, second in pairs),
            0.03,
        ),
        all_within(
            "bias-does-not-matter",
            "A policy that is biased against two of four flows leaves their total alone (Example 1)",
            "Utilisation less the formula, at the worst bias",
            (study.gap(results, cell) for cell in biased),
            0.04,
        ),
        judge(
            "small-drop-tail",
            "A small drop-tail buffer gives less than the formula (Figure 7)",
            f"Utilisation less the formula, for {most} flows and {small} packets",
            study.gap(results, Cell("drop-tail", most, small)),
            high=0,
        ),
        judge(
            "large-drop-tail",
            "A large drop-tail buffer gives more (Figure 7)",
            f"The same, for {study.large_buffer} packets",
            study.gap(results, Cell("drop-tail", most, study.large_buffer)),
            low=0,
        ),
        judge(
            "red",
            "RED conforms reasonably to the formula (Figure 10)",
            f"Utilisation less the formula, for {most} flows and {SMALL_BUFFER} packets",
            study.gap(results, Cell("red", most, SMALL_BUFFER)),
            low=-0.04,
            high=0.04,
        ),
    ]


def _moment_claims(study: Experiment, results: Results) -> list[Claim]:
    spread = {policy: results.measure(Cell(policy, 2), second_moment) for policy in THEOREM_2}
    return [
        all_within(
            "second-moments",
            "A flow's second moment is 4/21, 679/3396 and 5/24 under the largest-rate, rate-proportional and "
            "rate-independent policies (Theorem 2)",
            "Relative error of the window's second moment over its squared mean, at the worst policy",
            (spread[policy] / fluid_second_moment(policy) - 1 for policy in THEOREM_2[:3]),
            0.05,
            style="percent",
        ),
        judge(
            "beatdown-moment",
            "Under beatdown it is 1/3 (Theorem 2)",
            "The fluid model's exact value",
            Measured(fluid_moments(policy="beatdown").flow_second_moments[0]),
            low=0.33,
            high=0.34,
        ),
    ]


def _loss_claims(study: Experiment, results: Results) -> list[Claim]:
    most, small = study.most, min(study.design.small_buffers)
    return [
        judge(
            "drop-tail-synchronizes",
            "Drop-tail synchronizes the flows (Figures 8 and 9)",
            f"Flows hit in a congestion event, of {most}, with {small} packets",
            study.mean_hit(results, Cell("drop-tail", most, small)),
            low=(most + 1) / 2,
        ),
        judge(
            "threshold-does-not",
            "The threshold dropper does not (Figure 12)",
            f"Flows hit in a congestion event, of {most}",
            study.mean_hit(results, Cell("rate-independent", most)),
            high=1.5,
        ),
        *(
            judge(
                f"window-and-loss-{queue}",
                f"Under {name}, a flow with a larger window is likelier to be hit (Figure {figure})",
                "Chance of a loss in a round trip with a window above the median, less that with one below",
                results.measure(Cell(queue, most, SMALL_BUFFER), _extra_chance),
                low=0,
                style="percent",
            )
            for queue, name, figure in (("drop-tail", "drop-tail", 13), ("red", "RED", 14))
        ),
    ]


def _extra_chance(period: Period) -> float:
    windows, hit = windows_and_hits(period)
    large = windows > np.median(windows)
    return float(hit[large].mean() - hit[~large].mean()) if large.any() else math.nan
