"""How large bursts are and how far apart, with intervals, and how that moves with the threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lossprint.analysis.bursts.grouping import PAPER_THRESHOLD_S, Bursts, Threshold, axes, find_threshold, split
from lossprint.analysis.inputs.trace import LossTrace, Unit
from lossprint.analysis.stats import intervals
from lossprint.analysis.stats.law_fit import MIN_GAPS, GapSample, fit_law, log_interval
from lossprint.analysis.stats.laws import Gamma, Law, Normal, Truncated
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate
from lossprint.base.units import show_number, show_seconds

_CHANCES = (np.arange(400) + 0.5) / 400
_SUFFIXES = {"time": "s", "packets": "packets", "bytes": "bytes"}


@dataclass(frozen=True)
class Spacing:
    """The gaps between bursts, corrected for those that the ends of runs cut short."""

    mean: Estimate
    sd: Estimate


def spacing(bursts: Bursts) -> Spacing:
    """Complete each unfinished gap by what a fitted law expects of it.

    Whole gaps alone would favour short ones, which fit into a run more easily. The law only supplies what was not
    seen, so in long runs the result is the plain mean and sd, whatever the gaps' shape.
    """
    whole, sample = bursts.between, GapSample.between(bursts)
    fits = [fit for kind in (Normal, Gamma) if (fit := fit_law(kind, sample))]
    if len(whole) < MIN_GAPS or len(whole) < len(bursts.empty_spans) / 4:
        unknown = Estimate.unknown(f"whole gaps between bursts: {len(whole)}, too few; measure with longer runs")
        return Spacing(unknown, unknown)
    if not fits:
        return Spacing(intervals.mean(whole, what="gaps"), Estimate(float(whole.std(ddof=1))))
    fit = min(fits, key=lambda fit: fit.aic)
    with np.errstate(all="ignore"):
        endings = [Truncated(fit.law, max(wait, sample.low)).quantile(_CHANCES) for wait in bursts.last_waits]
    # A wait so long that the law deems it impossible counts as it stands.
    endings = [np.where(np.isfinite(end), end, wait) for end, wait in zip(endings, bursts.last_waits, strict=True)]
    values = np.concatenate([whole, *endings])
    weights = np.concatenate([np.ones(len(whole)), np.full(len(values) - len(whole), 1 / len(_CHANCES))])
    count = weights.sum()
    mean = float(np.average(values, weights=weights))
    variance, fourth = (float(np.average((values - mean) ** power, weights=weights)) for power in (2, 4))

    def model_sd(law: Law) -> float:
        return float(Truncated(law, sample.low).quantile(_CHANCES).std())

    # The law's errors know about the censoring; the sample's own know about tails that the law lacks.
    mean_error = max(
        fit.relative_error(lambda law: Truncated(law, sample.low).mean), math.sqrt(variance / count) / mean
    )
    sd_error = max(fit.relative_error(model_sd), math.sqrt((fourth / variance**2 - 1) / (4 * count)))
    sd = math.sqrt(variance * count / (count - 1))
    return Spacing(log_interval(mean, mean_error, len(whole)), log_interval(sd, sd_error, len(whole)))


def _figures(bursts: Bursts, unit: Unit) -> dict[str, object]:
    suffix, apart = _SUFFIXES[unit], spacing(bursts)
    return {
        f"threshold_{suffix}": bursts.threshold,
        "count": len(bursts.sizes),
        "mean_size": intervals.mean(bursts.sizes.astype(np.float64), what="bursts"),
        "largest_size": int(bursts.sizes.max(initial=0)),
        "within": {"count": len(bursts.within), f"mean_{suffix}": intervals.mean(bursts.within, what="gaps in bursts")},
        "between": {
            "count": len(bursts.between),
            "censored_count": len(bursts.first_waits) + len(bursts.last_waits) + len(bursts.empty_spans),
            f"mean_{suffix}": apart.mean,
            f"sd_{suffix}": apart.sd,
        },
    }


def _on_scale(traces: Sequence[LossTrace], unit: Unit) -> dict[str, object] | None:
    if not axes(traces, unit):
        return None
    threshold = find_threshold(traces, unit)
    if unit == "bytes" and not threshold.two_scales:
        return _without_scales(traces)
    return {"two_scales": threshold.two_scales} | _figures(split(traces, unit, threshold.value), unit)


def _without_scales(traces: Sequence[LossTrace]) -> dict[str, object]:
    """Join only consecutive losses, as on the packet scale."""
    packets, sent = (sum(axis.exposure for axis in axes(traces, unit)) for unit in ("packets", "bytes"))
    return {"two_scales": False} | _figures(split(traces, "bytes", 1.5 * sent / max(packets, 1)), "bytes")


def _mean(values: Floats) -> float | None:
    return float(values.mean()) if len(values) else None


def _sensitivity(traces: Sequence[LossTrace], chosen: float) -> list[dict[str, float | None]]:
    rows = []
    for threshold in sorted({*(chosen * 2.0 ** np.arange(-5, 6)), PAPER_THRESHOLD_S}):
        bursts = split(traces, "time", threshold)
        rows.append(
            {
                "threshold_s": threshold,
                "count": len(bursts.sizes),
                "mean_size": _mean(bursts.sizes.astype(np.float64)),
                "within_mean_s": _mean(bursts.within),
                "whole_between_mean_s": _mean(bursts.between),
            }
        )
    return rows


def _cautions(traces: Sequence[LossTrace], bursts: Bursts, two_scales: bool) -> list[str]:
    """Where the threshold or the length of the runs weakens the figures."""
    cautions = []
    if len(bursts.within) + len(bursts.between) >= 2 * MIN_GAPS and not two_scales:
        cautions.append("The gaps show no two scales, so the bursts depend on the threshold rather than on the path.")
    if two_scales and len(bursts.within) and len(bursts.between) >= MIN_GAPS:
        if bursts.within.mean() > bursts.threshold / 5:
            cautions.append(
                "The threshold is under five times the mean gap within bursts, so it cuts some bursts in two."
            )
        if np.mean(bursts.between < 1.5 * bursts.threshold) > 0.05:
            cautions.append("Many gaps between bursts lie just above the threshold, so it merges some bursts.")
    spans = [axis.end - axis.start for axis in axes(traces, "time") if axis.edges_known]
    if spans and len(bursts.sizes) and len(bursts.between) < max(MIN_GAPS, len(bursts.sizes) / 5):
        cycle = sum(spans) / len(bursts.sizes)
        cautions.append(
            f"Runs of {show_seconds(float(np.median(spans)))} hold too few whole gaps between bursts, which come about "
            f"every {show_seconds(cycle)}. Measure longer: use runs of at least {show_number(math.ceil(10 * cycle))} s."
        )
    return cautions


def summarize_bursts(traces: Sequence[LossTrace], threshold: Threshold, bursts: Bursts) -> dict[str, object]:
    """The `bursts` section of summary.json: by time on the whole path, then on other scales and flow by flow."""
    flows = [flow for trace in traces for flow in trace.flows]
    by_unit = {f"by_{unit}": _on_scale(traces, unit) for unit in ("packets", "bytes")}
    if any(trace.streams > 1 for trace in traces):
        by_unit["by_flow"] = {unit: _on_scale(flows, unit) for unit in ("time", "packets", "bytes")}
    figures = _figures(bursts, "time")
    if not axes(traces, "time"):
        unknown = Estimate.unknown("the input gives no times")
        counted = by_unit["by_packets"] or {}
        figures |= {key: counted.get(key) for key in ("count", "mean_size", "largest_size")}
        figures |= {
            "threshold_s": unknown,
            "within": {"mean_s": unknown},
            "between": {"mean_s": unknown, "sd_s": unknown},
        }
    return (
        figures
        | {"threshold_source": threshold.source, "two_scales": threshold.two_scales}
        | {"cautions": _cautions(traces, bursts, threshold.two_scales)}
        | {"sensitivity": _sensitivity(traces, threshold.value) if len(bursts.sizes) else []}
        | by_unit
    )
