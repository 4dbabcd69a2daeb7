"""What the paper claims, and the figure of ours that tests each claim."""

import math
from operator import itemgetter

from lossprint.models.simulation.outcome import Period
from lossprint.models.throughput.fairness import jain_index
from lossprint.schema.study import Claim
from lossprint.studies.claims import elsewhere, judge
from lossprint.studies.measured import Measured
from lossprint.studies.papers.ring_fairness.experiment import (
    FIFO,
    LARGE,
    PER_PAIR,
    PER_SOURCE,
    SMALL,
    TWO_LEVEL,
    Cell,
    Experiment,
    Groups,
)
from lossprint.studies.study import Results


def claims(study: Experiment, results: Results) -> list[Claim]:
    """Every claim, judged."""
    return [*_fifo_claims(study, results), *_round_robin_claims(study, results)]


def _fifo_claims(study: Experiment, results: Results) -> list[Claim]:
    def small_large(name: str, senders: str, bsd: bool) -> Claim:
        paper = f"{SMALL} flows against {LARGE} get 9% of the link, not their 25% (Figure 8), with {senders}"
        if bsd and not study.has_bsd:
            return elsewhere(name, paper, "The lab runs this machine's TCP")
        share = study.first_share(results, Groups(SMALL, LARGE, bsd))
        return judge(name, paper, "Their share", share, high=0.17, style="percent")

    def short_over_long(cell: Cell) -> Measured:
        means = study.by_distance(results, cell)
        return means[-1] / means[0]

    third, sources = study.nodes // 3, range(study.nodes - 1)
    return [
        small_large("small-large", "today's TCP", bsd=False),
        small_large("small-large-bsd", "a 1990s stack", bsd=True),
        judge(
            "small-large-mirrored",
            "The same happens with the groups on each other's ports (section 4.2.1), with today's TCP",
            "The small group's share",
            1 - study.first_share(results, Groups(LARGE, SMALL)),
            high=0.17,
            style="percent",
        ),
        judge(
            "fifo-distance",
            "Under FIFO, a flow that crosses more nodes gets less, by up to ten times (Figure 6)",
            "The longest flows' goodput, over the shortest ones'",
            short_over_long(Cell("many-to-many")),
            high=0.2,
        ),
        judge(
            "fifo-no-delay",
            "That remains when the links have no delay (section 4.2)",
            "The same, with negligible delay",
            short_over_long(Cell("many-to-many", no_delay=True)),
            high=0.5,
        ),
        judge(
            "fifo-even-drops",
            "With many-to-many traffic, all nodes drop at about the same rate (section 4.2)",
            "Jain's index of the links' drop rates",
            results.measure(Cell("many-to-many"), _evenness_of_drops),
            low=0.9,
        ),
        judge(
            "fifo-last-to-join",
            "With many-to-one traffic, the flows that join last get least (Figures 7 and 9)",
            f"The share of the {third} sources nearest the destination, of theirs and the furthest {third}'s",
            study.share(results, Cell("many-to-one"), sources[-third:], sources[:third]),
            high=0.5,
            style="percent",
        ),
        judge(
            "high-utilisation",
            "Utilisation is high under every way of queueing (sections 4.2 to 4.5)",
            "The ring's mean utilisation with many-to-many traffic, under the worst way",
            min((study.ring_use(results, Cell("many-to-many", q)) for q in study.queues), key=lambda m: m.value),
            low=0.85,
            style="percent",
        ),
    ]


def _round_robin_claims(study: Experiment, results: Results) -> list[Claim]:
    def share(name: str, paper: str, cell: Cell, low: float, high: float) -> Claim:
        figure = study.greedy_share(results, cell)
        return judge(name, paper, "The greedier party's share", figure, low=low, high=high, style="percent")

    def fair(name: str, paper: str, cell: Cell, over: str) -> Claim:
        if cell.queue not in study.queues:
            return elsewhere(name, paper, "Stock ns-2 has no two-level queue")
        key, first = (itemgetter(0), None) if over == "sources" else (tuple, 2)
        return judge(name, paper, f"Jain's index over {over}", study.jain(results, cell, key, first), low=0.98)

    return [
        fair("per-pair-fair", "Per-pair queueing is fair to pairs (4.3)", Cell("many-to-one", PER_PAIR), "sources"),
        share(
            "per-pair-four-to-one",
            "Under it, a source with four destinations gets four times as much as a source with one (Figure 10)",
            Cell("two-sources", PER_PAIR),
            0.75,
            0.85,
        ),
        fair(
            "per-source-fair",
            "Per-source queueing is fair to sources (section 4.4)",
            Cell("many-to-one", PER_SOURCE),
            "sources",
        ),
        fair(
            "per-source-uneven",
            "It is so even when one source has four destinations (section 4.4)",
            Cell("two-sources", PER_SOURCE),
            "sources",
        ),
        share(
            "exit-fifo",
            "A slow FIFO exit link undoes that, in favour of the source with more flows (Figure 11)",
            Cell("one-exit", PER_SOURCE, FIFO),
            0.6,
            1,
        ),
        fair(
            "exit-per-source",
            "Per-source queueing on the exit link restores it (Figure 11)",
            Cell("one-exit", PER_SOURCE, PER_SOURCE),
            "sources",
        ),
        share(
            "per-source-destinations",
            "Under per-source queueing, a source's destination with more flows gets more (Figure 12)",
            Cell("two-destinations", PER_SOURCE),
            0.6,
            1,
        ),
        fair(
            "two-level-sources",
            "Two-level queueing is fair to sources (section 4.5)",
            Cell("many-to-one", TWO_LEVEL),
            "sources",
        ),
        fair(
            "two-level-destinations",
            "It is also fair to one source's destinations, whatever their numbers of flows (Figure 13)",
            Cell("two-destinations", TWO_LEVEL),
            "its two destinations",
        ),
    ]


def _evenness_of_drops(period: Period) -> float:
    rates = [period.drop_rate(link) for link in period.links]
    return jain_index(rates=rates) if any(rates) else math.nan
