"""A replay's results as plain values and as sentences."""

from typing import Any

from lossprint.base.estimate import plain
from lossprint.base.units import show_percent, show_rate
from lossprint.models.simulation.compare import FEWEST_RUNS, LOSS_MARGIN_FACTOR, Comparison, Figure
from lossprint.models.simulation.replay import LoadResult, ModelResult
from lossprint.models.simulation.trial import Load

FIGURES: dict[Figure, str] = {
    "goodput_bps": "throughput",
    "loss_rate": "loss rate",
    "mean_burst_size": "mean burst size",
    "time_between_bursts_s": "time between bursts",
}


def findings(model: ModelResult, bernoulli: ModelResult | None = None, *, engine: str, margin: float) -> dict[str, Any]:
    """The verdict, its reasons and every figure. `bernoulli` is how independent loss of the same rate did."""
    details = [_remedy(model), _hacker(model), _beside(model, bernoulli) if bernoulli else ""]
    others = bernoulli.loads if bernoulli else [None] * len(model.loads)
    return {
        "verdict": model.verdict,
        "answer": _verdict(model, engine, margin),
        "details": " ".join(filter(None, details)),
        "bernoulli_verdict": bernoulli.verdict if bernoulli else None,
        "loads": [_load(ours, theirs) for ours, theirs in zip(model.loads, others, strict=True)],
    }


def _load(result: LoadResult, bernoulli: LoadResult | None) -> dict[str, Any]:
    def figure(name: Figure) -> dict[str, Any]:
        return {
            "title": FIGURES[name],
            **_plain(result.figures[name]),
            "bernoulli": _plain(bernoulli.figures[name]) if bernoulli else None,
        }

    return {
        "title": _title(result.load),
        **plain(result.load),
        "measured_runs": result.measured_runs,
        "replayed_runs": result.replayed_runs,
        "figures": {name: figure(name) for name in result.figures},
    }


def _plain(comparison: Comparison) -> dict[str, Any]:
    return {**plain(comparison), "in_each_others_intervals": comparison.in_each_others_intervals}


def _title(load: Load) -> str:
    cap = f" capped at {show_rate(load.rate_cap_bps)}" if load.rate_cap_bps else ""
    window = f" with a {load.window_bytes:,}-byte window" if load.window_bytes else ""
    return f"{load.streams} {load.congestion_control} {'stream' if load.streams == 1 else 'streams'}{cap}{window}"


def _verdict(result: ModelResult, engine: str, margin: float) -> str:
    if result.verdict == "pass":
        loss_known = any(load.figures["loss_rate"].measured.value is not None for load in result.loads)
        loss = f", and the loss rate within {show_percent(LOSS_MARGIN_FACTOR * margin)}" if loss_known else ""
        return (
            f"The model passes in {engine}: throughput is within {show_percent(margin)} of the measured "
            f"(at worst {_worst(result):+.0%}){loss}."
        )
    if result.verdict == "fail":
        failures = [
            f"with {_title(load.load)}, {FIGURES[name]} is off by {comparison.error.value:+.0%}"
            for load in result.loads
            for name, comparison in load.figures.items()
            if comparison.verdict == "fail"
        ]
        more = f"; and {len(failures) - 3} more" if len(failures) > 3 else ""
        return f"The model fails in {engine}: {'; '.join(failures[:3])}{more}."
    return (
        f"There is too little data to pass or fail the model in {engine}; "
        f"its throughput is off by at worst {_worst(result):+.0%}."
    )


def _remedy(result: ModelResult) -> str:
    if result.verdict != "too little data":
        return ""
    if min(load.measured_runs for load in result.loads) < FEWEST_RUNS:
        return f"A verdict needs {FEWEST_RUNS} measured runs of each load that the model was not fitted to."
    if min(load.replayed_runs for load in result.loads) < FEWEST_RUNS:
        return f"A verdict needs {FEWEST_RUNS} replays of each load; raise --repeats."
    return "An error's interval reaches across the margin. Measure more or longer runs, or raise --repeats."


def _hacker(result: ModelResult) -> str:
    met = [load.figures["goodput_bps"].in_each_others_intervals for load in result.loads]
    if not (known := [each for each in met if each is not None]):
        return ""
    return (
        "The median throughputs lie in each other's 90% intervals (Hacker et al.'s criterion) "
        f"under {sum(known)} of {len(known)} {'load' if len(known) == 1 else 'loads'}."
    )


def _beside(model: ModelResult, bernoulli: ModelResult) -> str:
    outcome = {"pass": "passes", "fail": "fails", "too little data": "gets no verdict"}[bernoulli.verdict]
    too = " too" if bernoulli.verdict == model.verdict != "too little data" else ""
    return f"Bernoulli loss of the same rate {outcome}{too}, with throughput off by at worst {_worst(bernoulli):+.0%}."


def _worst(result: ModelResult) -> float:
    return max((load.figures["goodput_bps"].error.value or 0.0 for load in result.loads), key=abs)
