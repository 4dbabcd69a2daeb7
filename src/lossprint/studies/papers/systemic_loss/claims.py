"""What the paper claims, and the figure of ours that tests each claim."""

from lossprint.schema.study import Claim
from lossprint.studies.claims import judge
from lossprint.studies.measured import Measured
from lossprint.studies.papers.systemic_loss.experiment import MOST, NODE_SHARES, SCHEMES, TABLE_1, Cell, Experiment
from lossprint.studies.study import Results


def claims(study: Experiment, results: Results) -> list[Claim]:
    """Every claim, judged."""
    claims = [*_effectiveness_claims(study, results), *_fairness_claims(study, results)]
    claims += [
        judge(
            f"everyone-{scheme}",
            f"When all six nodes send {scheme} streams, each gets about {share:.0%} of the link (Figure {figure})",
            f"A node's goodput with {study.design.everyone[-1]} streams each",
            study.own(results, Cell(scheme, study.design.everyone[-1], congestive=True, everyone=True)),
            low=share - 0.025,
            high=share + 0.025,
            style="percent",
        )
        for figure, (scheme, share) in enumerate(NODE_SHARES.items(), start=18)
    ]
    return claims if study.setup.model else claims + _literal_claims(study, results)


def _effectiveness_claims(study: Experiment, results: Results) -> list[Claim]:
    most, one = study.design.alone[-1], study.own(results, Cell("unmodified", 1))
    return [
        judge(
            "one-stream",
            "Loss holds one stream to just over 25% of the link (section 1)",
            "Its goodput" + ("" if study.setup.model else ", to which the loss model was fitted"),
            one,
            low=0.18,
            high=0.35,
            style="percent",
        ),
        judge(
            "six-streams",
            "Six streams use over 80% (section 1)",
            "Utilisation",
            study.used(results, Cell("unmodified", 6)),
            low=0.8,
            style="percent",
        ),
        *(
            judge(
                f"effective-{scheme}",
                f"Throughput grows with the number of {scheme} streams (Figures 6 and 7)",
                f"{most} streams over one, averaged over both queues",
                Measured.mean([study.gain(results, Cell(scheme, most, congestive=small)) for small in (False, True)]),
                low=1,
            )
            for scheme in SCHEMES[1:]
        ),
        judge(
            "fractional-bound",
            "At best, n fractional streams get √n times one stream (Figure 14)",
            "Six streams over one",
            study.gain(results, Cell("fractional", 6)),
            high=6**0.5,
        ),
        judge(
            "bursty-differs",
            "Constant loss gives other results than bursty loss (section 5.2.3)",
            "One stream under bursty loss, over one under constant loss",
            one / study.own(results, Cell("unmodified", 1, loss="constant")),
            low=1,
        ),
    ]


def _fairness_claims(study: Experiment, results: Results) -> list[Claim]:
    crosses, few = study.design.crosses, study.design.crosses[0]
    with_room = [
        study.cross(results, cell)
        for cell in (Cell(scheme, n, few) for scheme in SCHEMES for n in study.competing(few)[1:])
        if study.used(results, cell).value < 0.9
    ]
    kept = Measured.mean(with_room) if with_room else Measured.of([])
    full = [Cell("unmodified", MOST, cross) for cross in crosses]
    congested = [Cell("unmodified", MOST, cross, True) for cross in study.design.congestive_crosses]
    table = {scheme: sum(TABLE_1[scheme][cross - 1] for cross in crosses) / len(crosses) for scheme in SCHEMES}
    return [
        judge(
            "fair-with-room",
            "Below 90% utilisation, parallel streams take nothing from a cross flow (section 6.2)",
            "Its loss of throughput, over the trials below 90%",
            1 - kept / study.cross(results, Cell("unmodified", 1, few)),
            high=0.15,
            style="percent",
        ),
        *(
            judge(
                f"table-1-{scheme}",
                f"Twelve {scheme} streams take {table[scheme]:.0%} from the cross flows (Table 1)",
                f"Their loss of throughput, averaged over {', '.join(map(str, crosses))} cross flows",
                Measured.mean([study.taken(results, cell._replace(scheme=scheme)) for cell in full]),
                low=table[scheme] - 0.1,
                high=table[scheme] + 0.1,
                style="percent",
            )
            for scheme in SCHEMES
        ),
        judge(
            "fractional-is-fairer",
            "Fractional streams take less than unmodified ones (Table 1)",
            "The cross flows' throughput beside the first, over that beside the second",
            study.spared(results, "fractional", full),
            low=1,
        ),
        judge(
            "combined-is-fairest",
            "The combined scheme takes less still (Table 1)",
            "The same, for combined over fractional",
            study.spared(results, "combined", [cell._replace(scheme="fractional") for cell in full]),
            low=1,
        ),
        judge(
            "congestive-unfair",
            "With the congestive queue, unmodified streams take much from cross flows (Figure 9)",
            "Their loss of throughput",
            Measured.mean([study.taken(results, cell) for cell in congested]),
            low=0.2,
            style="percent",
        ),
        judge(
            "congestive-fractional",
            "Fractional streams take less there too (Figure 12)",
            "The cross flows' throughput beside them, over that beside unmodified streams",
            study.spared(results, "fractional", congested),
            low=1,
        ),
    ]


def _literal_claims(study: Experiment, results: Results) -> list[Claim]:
    return [
        judge(
            "literal-effective",
            "With the loss model read literally: fractional streams gain over one stream",
            "Six streams over one",
            study.gain(results, Cell("fractional", 6, loss="literal")),
            low=1,
        ),
        judge(
            "literal-fairer",
            "With the loss model read literally: they take less than unmodified streams",
            "The cross flows' throughput beside the first, over that beside the second",
            study.spared(results, "fractional", [Cell("unmodified", MOST, study.design.crosses[-1], loss="literal")]),
            low=1,
        ),
    ]
