"""Checks each published formula against measured runs: first its assumptions, then its prediction."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from lossprint.analysis.stats import intervals
from lossprint.analysis.transfer.steady import Steady
from lossprint.base.estimate import Estimate
from lossprint.models.throughput.fairness import jain_index
from lossprint.models.throughput.single import cubic_bps, mathis_bps, padhye_bps
from lossprint.models.throughput.sockets import utilisation
from lossprint.schema.settings import by_setting
from lossprint.schema.summary.limit import Limit, LimitKind
from lossprint.schema.summary.path import Bottleneck, Cause, Synchronization
from lossprint.schema.summary.throughput import (
    Achieved,
    Check,
    Holds,
    Objection,
    RunThroughput,
    SettingThroughput,
    Side,
    SweepCheck,
    Throughput,
)

MAX_LOSS_EVENT_RATE = 0.01
FULL = 0.9
"""Above this utilisation a link counts as full (Hacker et al.)."""

PAUSED = 0.25
"""With more of its time idle, a run's goodput tells of the pauses rather than the path."""

EACH_STREAM: tuple[LimitKind, ...] = ("loss", "reordering", "receiver_window", "send_buffer")
"""The limits that hold each stream back by itself, so that streams add up."""

MIN_EVENTS = 10
_BY_CAUSE: dict[str, LimitKind] = {"systemic": "loss", "mixed": "loss", "policer": "policer", "congestion": "capacity"}
_SMALL_BUFFER = 0.25  # Of the bandwidth-delay product. With more, one flow alone is 15% above the formula.


def holder(run: Achieved, cause: str) -> LimitKind:
    """What held a run back. Where that is unknown, the cause of the path's losses stands in."""
    return _BY_CAUSE.get(cause, "unknown") if run.held_by == "unknown" else run.held_by


class Diagnosed(NamedTuple):
    """The sections of a summary on which the formulas' assumptions are checked."""

    bottleneck: Bottleneck
    cause: Cause
    synchronization: Synchronization
    limit: Limit

    @property
    def available_bps(self) -> Estimate:
        """The goodput that the link or the policer allows. Its value is None if neither is known."""
        return self.limit.available_bps or Estimate(None)

    @property
    def synchronized(self) -> bool:
        """Whether the flows are known to lose together."""
        return self.synchronization.verdict == "synchronized"


@dataclass(frozen=True, kw_only=True)
class Formula:
    """`predict` takes a factor on the loss event rates, by which their uncertainty is carried through."""

    title: str
    tolerance: float
    predict: Callable[[Steady, Diagnosed, float], float | None]
    unless: tuple[Objection, ...]
    """What keeps it from applying, the weightiest first."""
    uses_loss: bool = True


def _sum_over_flows(one: Callable[..., float], run: Steady, factor: float) -> float | None:
    """Each flow's own loss event rate where it has enough events, and otherwise that of all flows."""
    sending = run.segments > 0
    if not run.loss_events.sum() or not np.all(run.rtt_s[sending] > 0):
        return None
    rates = np.full(len(run.segments), run.loss_events.sum() / run.segments.sum())
    if run.loss_events.min() >= MIN_EVENTS:
        rates = run.loss_events / run.segments
    each = [
        one(mss_bytes=run.mss_bytes, rtt_s=float(rtt), loss_event_rate=min(float(rate) * factor, 0.99))
        for rtt, rate in zip(run.rtt_s[sending], rates[sending], strict=True)
    ]
    return float(np.mean(each)) * run.streams  # Flows that followed one another do not add.


def _padhye(run: Steady, _: Diagnosed, factor: float) -> float | None:
    def one(*, rtt_s: float, **rest: float) -> float:
        # Linux's timer is the smoothed round trip plus at least 200 ms.
        cap = run.max_window_packets and max(run.max_window_packets, 1)
        return padhye_bps(rtt_s=rtt_s, rto_s=rtt_s + 0.2, max_window_packets=cap, short_form=False, **rest)

    return _sum_over_flows(one, run, factor)


def _share_of_link(run: Steady, path: Diagnosed, *, synchronized: bool) -> float | None:
    most = path.bottleneck.goodput_bps
    return most and most * utilisation(streams=run.streams, synchronized=synchronized)


def _side(run: Steady) -> Side:
    if run.held_by in ("receiver_window", "receiver_application"):
        return "receiver window"
    at_sender = run.held_by in ("send_buffer", "sender_application", "round_trips") or run.idle_share > PAUSED
    return "sender" if at_sender else "network"


def _objections(run: Steady, path: Diagnosed) -> dict[Objection, bool]:
    """Whether the run breaks each assumption that any formula makes."""
    control, events, cause = run.setting.congestion_control or run.behaves_like, run.loss_events.sum(), path.cause
    heavy, together = events / max(run.segments.sum(), 1) > MAX_LOSS_EVENT_RATE, run.streams > 1 and path.synchronized
    own = cause.verdict == "congestion" and cause.self_inflicted and not path.bottleneck.capacity_is_lower_bound
    return {
        "not captured": not np.any(run.rtt_s > 0),
        "not reno": control != "reno",
        "not cubic": control != "cubic",
        "few events": events < MIN_EVENTS,
        "sender": _side(run) == "sender",
        "window": run.window_limited_share > 0.1,
        "policer": cause.verdict == "policer",
        "outage": cause.verdict == "outage",
        "full link": (path.bottleneck.utilisation(run.goodput_bps.value) or 0) > FULL,
        "heavy loss": heavy,
        "timeouts": not heavy and run.timeouts > 0.1 * events,
        "not own bottleneck": not own,
        "large buffer": (path.bottleneck.buffer_in_rtts or 0) > _SMALL_BUFFER,
        "synchronized": together,
        "not synchronized": not together,
    }


_NOT_LOSS: tuple[Objection, ...] = ("policer", "outage", "sender", "few events", "full link")
_NOT_LINK: tuple[Objection, ...] = (
    "not captured",
    "not reno",
    "sender",
    "window",
    "not own bottleneck",
    "large buffer",
)

FORMULAS = {
    "mathis": Formula(
        title="Mathis",
        tolerance=0.2,
        predict=lambda run, _, factor: _sum_over_flows(mathis_bps, run, factor),
        unless=("not captured", "not reno", "window", *_NOT_LOSS, "heavy loss", "timeouts"),
    ),
    "padhye": Formula(title="Padhye", tolerance=0.2, predict=_padhye, unless=("not captured", "not reno", *_NOT_LOSS)),
    "cubic": Formula(
        title="CUBIC",
        tolerance=0.2,
        predict=lambda run, _, factor: _sum_over_flows(cubic_bps, run, factor),
        unless=("not captured", "not cubic", "window", *_NOT_LOSS, "heavy loss", "timeouts"),
    ),
    # Every utilisation lies between 0.75 and 1, so a tolerance of 20% could never fail.
    "n_socket": Formula(
        title="N-socket",
        tolerance=0.07,
        predict=lambda run, path, _: _share_of_link(run, path, synchronized=False),
        unless=(*_NOT_LINK, "synchronized"),
        uses_loss=False,
    ),
    "synchronized": Formula(
        title="Synchronized sockets",
        tolerance=0.07,
        predict=lambda run, path, _: _share_of_link(run, path, synchronized=True),
        unless=(*_NOT_LINK, "not synchronized"),
        uses_loss=False,
    ),
}


def _prediction(formula: Formula, run: Steady, path: Diagnosed) -> Estimate:
    value = formula.predict(run, path, 1.0)
    if value is None:
        return Estimate.unknown("no loss event rate is known" if formula.uses_loss else "the capacity is not known")
    if formula.uses_loss:
        count = intervals.rate(run.loss_events.sum(), run.loss_events.sum())
        low, high = (formula.predict(run, path, bound or 1.0) for bound in (count.high, count.low))
        return Estimate(value, low, high)
    capacity = path.bottleneck.capacity_bps
    return capacity.scaled(value / (capacity.value or value))


def _check(name: str, run: Steady, path: Diagnosed, broken: dict[Objection, bool]) -> Check:
    formula = FORMULAS[name]
    objections = tuple(objection for objection in formula.unless if broken[objection])
    predicted, error = _prediction(formula, run, path), Estimate.unknown("there is no prediction")
    if predicted.value is not None and (goodput := run.goodput_bps.value):
        # The prediction is made from this very run's losses, so the run's own ups and downs do not add to its error.
        error = predicted.through(lambda rate: rate / goodput - 1)
    verdict: Holds = "does not apply"
    if error.value is not None and not objections:
        verdict = "holds" if abs(error.value) <= formula.tolerance or error.covers(0) else "fails"
    return Check(
        formula=name,
        title=formula.title,
        verdict=verdict,
        predicted_bps=predicted,
        error=error,
        tolerance=formula.tolerance,
        objections=objections,
    )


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
        held_by=statistics.mode(run.held_by for run in runs),
        idle_share=statistics.fmean(run.idle_share for run in runs),
        window_limited_share=statistics.fmean(run.window_limited_share for run in runs),
    )


def _over_sweep(checks: Sequence[Check]) -> SweepCheck:
    judged = [check for check in checks if check.verdict != "does not apply"]
    verdict: Holds = "does not apply"
    mean_error = Estimate.unknown("it applies to no setting")
    if judged:
        verdict = "holds" if all(check.verdict == "holds" for check in judged) else "fails"
        mean_error = Estimate(statistics.fmean(check.error.value or 0 for check in judged))
    return SweepCheck(formula=checks[0].formula, title=checks[0].title, verdict=verdict, mean_error=mean_error)


def _achieved(run: Steady, path: Diagnosed) -> Achieved:
    several = run.streams > 1 and len(run.flow_goodput_bps) == run.streams and run.flow_goodput_bps.any()
    broken = _objections(run, path)
    return Achieved(
        **vars(replace(run.setting, congestion_control=run.setting.congestion_control or run.behaves_like)),
        congestion_control_inferred=run.behaves_like is not None,
        goodput_bps=run.goodput_bps,
        utilisation=path.bottleneck.utilisation(run.goodput_bps.value),
        jain_index=jain_index(rates=run.flow_goodput_bps.tolist()) if several else None,
        loss_event_rate=intervals.rate(run.loss_events.sum(), run.segments.sum()),
        rtt_s=float(np.nanmean(run.rtt_s)) if np.any(run.rtt_s > 0) else None,
        limit=_side(run),
        held_by=run.held_by,
        idle_share=run.idle_share,
        window_limited_share=run.window_limited_share,
        formulas=[_check(name, run, path, broken) for name in FORMULAS],
        loss_events=int(run.loss_events.sum()),
    )


def summarize_throughput(runs: Sequence[Steady], path: Diagnosed) -> Throughput:
    """Each run, each setting, and each formula over all settings."""
    settings = [
        SettingThroughput(
            **vars(_achieved(_pooled(group), path)),
            runs=len(group),
            run_goodputs_bps=[run.goodput_bps.value for run in group],
        )
        for group in by_setting(runs, lambda run: run.setting).values()
    ]
    found = Throughput(
        formulas=[_over_sweep(checks) for checks in zip(*(setting.formulas for setting in settings), strict=True)],
        curves={},
        settings=settings,
        runs=[
            RunThroughput(**vars(_achieved(run, path)), name=run.name, retransmissions=run.retransmissions)
            for run in runs
        ],
    )
    if (sweep := found.sweep) and not sweep[0].rate_cap_bps:
        fewest, counts = sweep[0], range(1, 2 * max(16, sweep[-1].streams) + 1)
        if holder(fewest, path.cause.verdict) in EACH_STREAM and (fewest.utilisation or 0) <= FULL:
            found.curves["in_proportion_bps"] = [(fewest.goodput_bps.value or 0) * n / fewest.streams for n in counts]
        if (most := path.available_bps.value) and path.limit.available_from == "full link":
            found.curves["n_socket_bps"] = [most * utilisation(streams=n) for n in counts]
    return found
