"""Checks each published formula against measured runs: first its assumptions, then its prediction."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lossprint.analysis.diagnosis.features.bottleneck import Bottleneck
from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.steady import Steady
from lossprint.base.estimate import Estimate
from lossprint.base.units import show_percent
from lossprint.models.throughput.fairness import jain_index
from lossprint.models.throughput.single import cubic_bps, mathis_bps, padhye_bps
from lossprint.models.throughput.sockets import utilisation

MAX_LOSS_EVENT_RATE = 0.01
FULL = 0.9
"""Above this utilisation a link counts as full (Hacker et al.)."""

_MIN_EVENTS = 10
_SMALL_BUFFER = 0.25  # Of the bandwidth-delay product. With more, one flow alone is 15% above the formula.
_NAMES = {"reno": "Reno", "cubic": "CUBIC", "bbr": "BBR"}


@dataclass(frozen=True, kw_only=True)
class Path:
    """What the analysis found, as far as the formulas' assumptions go."""

    bottleneck: Bottleneck
    cause: str
    self_inflicted: bool
    """Whether the test's own traffic filled the queue."""
    synchronized: bool | None
    congestion_control_inferred: bool


@dataclass(frozen=True, kw_only=True)
class Check:
    """One formula against one run, or against the runs of one setting."""

    formula: str
    verdict: Literal["holds", "fails", "does not apply"]
    reason: str
    predicted_bps: Estimate
    error: Estimate
    """The prediction over the measurement, less one."""


@dataclass(frozen=True, kw_only=True)
class Formula:
    """`predict` takes a factor on the loss event rates, by which their uncertainty is carried through."""

    title: str
    tolerance: float
    predict: Callable[[Steady, Path, float], float | None]
    assumptions: tuple[Callable[[Steady, Path], str | None], ...]
    uses_loss: bool = True


def _sum_over_flows(one: Callable[..., float], run: Steady, factor: float) -> float | None:
    """Each flow's own loss event rate where it has enough events, and otherwise that of all flows."""
    sending = run.segments > 0
    if not run.loss_events.sum() or not np.all(run.rtt_s[sending] > 0):
        return None
    rates = np.full(len(run.segments), run.loss_events.sum() / run.segments.sum())
    if run.loss_events.min() >= _MIN_EVENTS:
        rates = run.loss_events / run.segments
    each = [
        one(mss_bytes=run.mss_bytes, rtt_s=float(rtt), loss_event_rate=min(float(rate) * factor, 0.99))
        for rtt, rate in zip(run.rtt_s[sending], rates[sending], strict=True)
    ]
    return float(np.mean(each)) * run.streams  # Flows that followed one another do not add.


def _padhye(run: Steady, _: Path, factor: float) -> float | None:
    def one(*, rtt_s: float, **rest: float) -> float:
        # Linux's timer is the smoothed round trip plus at least 200 ms.
        cap = run.max_window_packets and max(run.max_window_packets, 1)
        return padhye_bps(rtt_s=rtt_s, rto_s=rtt_s + 0.2, max_window_packets=cap, short_form=False, **rest)

    return _sum_over_flows(one, run, factor)


def _share_of_link(run: Steady, path: Path, *, synchronized: bool) -> float | None:
    most = path.bottleneck.goodput_bps
    return most and most * utilisation(streams=run.streams, synchronized=synchronized)


def _sender_is(expected: str) -> Callable[[Steady, Path], str | None]:
    def objection(run: Steady, path: Path) -> str | None:
        if run.congestion_control is None:
            return "the congestion control is unknown"
        verb = "answers loss like" if path.congestion_control_inferred else "uses"
        name = _NAMES.get(run.congestion_control, run.congestion_control)
        return None if run.congestion_control == expected else f"the sender {verb} {name}, not {_NAMES[expected]}"

    return objection


def _captured(run: Steady, _: Path) -> str | None:
    return None if np.any(run.rtt_s > 0) else "no capture shows the losses and the round trip"


def _enough_events(run: Steady, _: Path) -> str | None:
    events = int(run.loss_events.sum())
    return None if events >= _MIN_EVENTS else f"it needs {_MIN_EVENTS} loss events after slow start, and has {events}"


def _has_data(run: Steady, _: Path) -> str | None:
    return "the sender itself is the limit" if run.limit == "sender" else None


def _open_window(run: Steady, _: Path) -> str | None:
    share = run.window_limited_share
    return f"the receiver's window is the limit {show_percent(share)} of the time" if share > 0.1 else None


def _no_policer(_: Steady, path: Path) -> str | None:
    return {"policer": "a policer sets the rate", "outage": "outages set the rate"}.get(path.cause)


def _room_left(run: Steady, path: Path) -> str | None:
    used = path.bottleneck.utilisation(run.goodput_bps.value)
    return f"the link is full ({show_percent(used)}), so its capacity sets the rate" if used and used > FULL else None


def _light_loss(run: Steady, _: Path) -> str | None:
    rate = run.loss_events.sum() / max(run.segments.sum(), 1)
    if rate > MAX_LOSS_EVENT_RATE:
        return f"the loss event rate is {show_percent(rate)}, above the 1% up to which timeouts are rare"
    return "over a tenth of the loss events end in a timeout" if run.timeouts > 0.1 * run.loss_events.sum() else None


def _own_bottleneck(_: Steady, path: Path) -> str | None:
    if path.cause != "congestion" or not path.self_inflicted or path.bottleneck.capacity_is_lower_bound:
        return "the losses do not come from a link that these flows alone fill"
    return None


def _small_buffer(_: Steady, path: Path) -> str | None:
    size = path.bottleneck.buffer_in_rtts
    if size is not None and size > _SMALL_BUFFER:
        return f"the buffer is {size:.2g} of the bandwidth-delay product, and the formula assumes none"
    return None


def _one_at_a_time(run: Steady, path: Path) -> str | None:
    return "the flows are synchronized" if run.streams > 1 and path.synchronized else None


def _all_together(run: Steady, path: Path) -> str | None:
    return None if run.streams > 1 and path.synchronized else "the flows are not known to be synchronized"


_LOSS_LIMITED = (_no_policer, _has_data, _enough_events, _room_left)
_LINK_LIMITED = (_captured, _sender_is("reno"), _has_data, _open_window, _own_bottleneck, _small_buffer)

FORMULAS = {
    "mathis": Formula(
        title="Mathis",
        tolerance=0.2,
        predict=lambda run, _, factor: _sum_over_flows(mathis_bps, run, factor),
        assumptions=(_captured, _sender_is("reno"), _open_window, *_LOSS_LIMITED, _light_loss),
    ),
    "padhye": Formula(
        title="Padhye", tolerance=0.2, predict=_padhye, assumptions=(_captured, _sender_is("reno"), *_LOSS_LIMITED)
    ),
    "cubic": Formula(
        title="CUBIC",
        tolerance=0.2,
        predict=lambda run, _, factor: _sum_over_flows(cubic_bps, run, factor),
        assumptions=(_captured, _sender_is("cubic"), _open_window, *_LOSS_LIMITED, _light_loss),
    ),
    # Every utilisation lies between 0.75 and 1, so a tolerance of 20% could never fail.
    "n_socket": Formula(
        title="N-socket",
        tolerance=0.07,
        predict=lambda run, path, _: _share_of_link(run, path, synchronized=False),
        assumptions=(*_LINK_LIMITED, _one_at_a_time),
        uses_loss=False,
    ),
    "synchronized": Formula(
        title="Synchronized sockets",
        tolerance=0.07,
        predict=lambda run, path, _: _share_of_link(run, path, synchronized=True),
        assumptions=(*_LINK_LIMITED, _all_together),
        uses_loss=False,
    ),
}


def _prediction(formula: Formula, run: Steady, path: Path) -> Estimate:
    value = formula.predict(run, path, 1.0)
    if value is None:
        return Estimate.unknown("no loss event rate is known" if formula.uses_loss else "the capacity is not known")
    if formula.uses_loss:
        count = intervals.rate(run.loss_events.sum(), run.loss_events.sum())
        low, high = (formula.predict(run, path, bound or 1.0) for bound in (count.high, count.low))
        return Estimate(value, low, high)
    capacity = path.bottleneck.capacity_bps
    return capacity.scaled(value / (capacity.value or value))


def _judged(name: str, predicted: Estimate, measured: Estimate, objections: Sequence[str]) -> Check:
    error = Estimate.unknown("there is no prediction")
    if predicted.value is not None and (goodput := measured.value):
        # The prediction is made from this very run's losses, so the run's own ups and downs do not add to its error.
        error = predicted.through(lambda rate: rate / goodput - 1)
    tolerance = FORMULAS[name].tolerance
    verdict: Literal["holds", "fails", "does not apply"] = "does not apply"
    if objections or error.value is None:
        reason = "because " + ("; and ".join(objections[:2]) or predicted.reason or "nothing was delivered")
    elif abs(error.value) <= tolerance or error.covers(0):
        verdict = "holds"
        reason = f"within {show_percent(tolerance)}" if abs(error.value) <= tolerance else "within its wide interval"
    else:
        verdict, reason = "fails", f"its assumptions are met, but it is more than {show_percent(tolerance)} off"
    return Check(formula=name, verdict=verdict, reason=reason, predicted_bps=predicted, error=error)


def _objections(formula: Formula, run: Steady, path: Path) -> list[str]:
    return [objection for assumption in formula.assumptions if (objection := assumption(run, path))]


def _mean_goodput(runs: Sequence[Steady]) -> Estimate:
    values = np.array([run.goodput_bps.value or 0 for run in runs])
    if len(runs) != 2:
        return intervals.mean(values, what="runs") if len(runs) > 2 else runs[0].goodput_bps
    # Two runs say too little about their spread, so the interval takes in both of theirs.
    bounds = [bound for run in runs for bound in (run.goodput_bps.low, run.goodput_bps.high) if bound]
    return Estimate(float(values.mean()), min([*bounds, *values]), max([*bounds, *values]))


def _pooled(runs: Sequence[Steady]) -> Steady:
    """The runs of one setting as if they were one long run."""
    runs = [run for run in runs if run.goodput_bps.value] or runs[:1]
    runs = [run for run in runs if len(run.segments)] or runs
    return replace(
        runs[0],
        goodput_bps=_mean_goodput(runs),
        flow_goodput_bps=np.concatenate([run.flow_goodput_bps for run in runs]),
        rtt_s=np.concatenate([run.rtt_s for run in runs]),
        segments=np.concatenate([run.segments for run in runs]),
        loss_events=np.concatenate([run.loss_events for run in runs]),
        timeouts=sum(run.timeouts for run in runs),
        limit=statistics.mode(run.limit for run in runs),
        window_limited_share=statistics.fmean(run.window_limited_share for run in runs),
    )


def settings(runs: Sequence[Steady]) -> list[tuple[Steady, list[Steady]]]:
    """Group runs by congestion control, rate cap and stream count. Each group comes with its runs pooled into one."""
    groups = defaultdict(list)
    for run in runs:
        groups[run.congestion_control or "", run.rate_cap_bps or 0, run.streams].append(run)
    return [(_pooled(group), group) for _, group in sorted(groups.items())]


def check_formulas(run: Steady, path: Path) -> list[Check]:
    """Every formula against one run."""
    return [
        _judged(name, _prediction(formula, run, path), run.goodput_bps, _objections(formula, run, path))
        for name, formula in FORMULAS.items()
    ]


def _over_sweep(name: str, checks: Sequence[Check]) -> dict[str, object]:
    judged = [check for check in checks if check.verdict != "does not apply"]
    errors = np.array([check.error.value for check in judged], dtype=np.float64)
    held = sum(check.verdict == "holds" for check in judged)
    verdict, reason = "does not apply", checks[0].reason
    if judged:
        verdict = "holds" if held == len(judged) else "fails"
        reason = (
            f"it applies to {len(judged)} of {len(checks)} settings and holds in {held}; "
            f"errors run from {errors.min():+.0%} to {errors.max():+.0%}"
        )
    mean_error = float(errors.mean()) if judged else Estimate.unknown("it applies to no setting")
    return {
        "formula": name,
        "title": FORMULAS[name].title,
        "verdict": verdict,
        "reason": reason,
        "mean_error": mean_error,
    }


def _row(run: Steady, path: Path, checks: Sequence[Check]) -> dict[str, object]:
    several = run.streams > 1 and len(run.flow_goodput_bps) == run.streams and run.flow_goodput_bps.any()
    return {
        "streams": run.streams,
        "congestion_control": run.congestion_control,
        "rate_cap_bps": run.rate_cap_bps,
        "goodput_bps": run.goodput_bps,
        "utilisation": path.bottleneck.utilisation(run.goodput_bps.value),
        "jain_index": jain_index(rates=run.flow_goodput_bps.tolist()) if several else None,
        "loss_event_rate": intervals.rate(run.loss_events.sum(), run.segments.sum()),
        "rtt_s": float(np.nanmean(run.rtt_s)) if np.any(run.rtt_s > 0) else None,
        "limit": run.limit,
        "window_limited_share": run.window_limited_share,
        "formulas": [vars(check) | {"title": FORMULAS[check.formula].title} for check in checks],
    }


def _curves(pooled: Sequence[Steady], path: Path) -> dict[str, list[float]]:
    """Goodput for 1, 2, ... streams: were each to get what one of the fewest got, and by the N-socket formula."""
    if not (free := [run for run in pooled if not run.rate_cap_bps and run.goodput_bps.value]):
        return {}
    fewest, counts = min(free, key=lambda run: run.streams), range(1, 2 * max(16, *(run.streams for run in free)) + 1)
    curves = {}
    if path.cause in ("systemic", "mixed", "none") and not _room_left(fewest, path):
        curves["in_proportion_bps"] = [(fewest.goodput_bps.value or 0) * n / fewest.streams for n in counts]
    if (most := path.bottleneck.goodput_bps) and not path.bottleneck.capacity_is_lower_bound:
        curves["n_socket_bps"] = [most * utilisation(streams=n) for n in counts]
    return curves


def summarize_throughput(runs: Sequence[Steady], path: Path) -> dict[str, object]:
    """The `throughput` section of summary.json: each run, each setting, and each formula over the whole sweep."""
    groups = settings(runs)
    checks = [check_formulas(pooled, path) for pooled, _ in groups]
    return {
        "formulas": [
            _over_sweep(name, column) for name, column in zip(FORMULAS, zip(*checks, strict=True), strict=False)
        ],
        "curves": _curves([pooled for pooled, _ in groups], path),
        "settings": [
            _row(pooled, path, row) | {"runs": len(group), "run_goodputs_bps": [run.goodput_bps.value for run in group]}
            for (pooled, group), row in zip(groups, checks, strict=True)
        ],
        "runs": [
            {"name": run.name, "retransmissions": run.retransmissions} | _row(run, path, check_formulas(run, path))
            for run in runs
        ],
    }
