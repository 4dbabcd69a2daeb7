"""Runs every analysis over one path's data, in the order in which each needs the last."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lossprint import __version__
from lossprint.analysis import plots
from lossprint.analysis.bursts.gap_tests import examine_gaps
from lossprint.analysis.bursts.grouping import find_threshold, split
from lossprint.analysis.bursts.summary import summarize_bursts
from lossprint.analysis.diagnosis.diagnose import Diagnosis, diagnose, undiagnosed
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.transfer.steady import behaves_like, steady_state, window_kept
from lossprint.analysis.transfer.synchronization import EVENT_RTTS, synchronization
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base import progress
from lossprint.base.errors import LossprintError
from lossprint.models.loss.families import FAMILIES
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.select.choice import fit_model
from lossprint.models.throughput import against_runs
from lossprint.models.throughput.advice import recommend
from lossprint.schema.model import PathFacts, Provenance
from lossprint.workflows.path import sections
from lossprint.workflows.path.inputs import PathData

_NONE_HELD = "No run was held out, since too few share a stream count and a rate cap. Measure with more repeats."


@dataclass(frozen=True, kw_only=True)
class Options:
    """The choices of `analyze` and `fit`, checked before any work is done."""

    inputs: tuple[str, ...]
    threshold_s: float | None = None
    family: str | None = None
    states: int | None = None
    congestion_control: str | None = None
    event_rtts: float = EVENT_RTTS
    include_congestion: bool = False
    hold_out: float = 0.0
    figure_format: str | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        if self.threshold_s is not None and not 0 < self.threshold_s < np.inf:
            raise LossprintError("The threshold must be above 0. Give one like 1s, or leave it to the data.")
        if self.family not in (None, *FAMILIES):
            raise LossprintError(f"There is no family {self.family!r}. Choose from {', '.join(FAMILIES)}.")
        if not 0 < self.event_rtts <= 100:
            raise LossprintError("An event must last more than 0 and at most 100 round trips. Give a number like 2.")
        if not 0 <= self.hold_out < 1:
            raise LossprintError("The share of runs to hold out must be below 1. Give one like 0.5.")
        if self.figure_format not in (None, "svg", "pdf"):
            raise LossprintError(f"Figures cannot be saved as {self.figure_format!r}. Choose svg or pdf.")
        if self.seed < 0:
            raise LossprintError("The seed must not be negative. Give one like 1.")


@dataclass(frozen=True)
class Findings:
    """Everything that a results folder holds."""

    summary: dict[str, object]
    plots: dict[str, object]
    model: ModelFile
    losses: pd.DataFrame


def _held_out(transfers: Sequence[Transfer], share: float) -> set[int]:
    """Runs spread evenly over time within each setting. Each setting keeps at least one for the fit."""
    settings = defaultdict(list)
    for place, transfer in enumerate(transfers):
        conditions = transfer.conditions
        settings[transfer.streams, conditions.rate_cap_bps, conditions.congestion_control].append(place)
    return {
        place
        for places in settings.values()
        for n, place in enumerate(places)
        if int((n + 1) * share + 1e-9) > int(n * share + 1e-9)
    }


def _left_out(diagnosis: Diagnosis, options: Options) -> str | None:
    own, total = sum(map(np.count_nonzero, diagnosis.own)), sum(map(len, diagnosis.own))
    if not own or options.include_congestion:
        return None
    how = "overrunning the policer" if diagnosis.verdict == "policer" else "filling the queue"
    if own == total:
        return (
            f"No loss model is fitted: the test caused every loss itself, by {how}, and a simulator's own link will do "
            "the same. To model those losses anyway, use --include-congestion."
        )
    return f"The model leaves out the {own:,} of {total:,} losses that the test caused itself, by {how}."


def _path_facts(diagnosis: Diagnosis, control: str | None) -> PathFacts:
    found = diagnosis.bottleneck
    return PathFacts(
        capacity_bps=found.capacity_bps.value or None,
        capacity_is_lower_bound=found.capacity_is_lower_bound and bool(found.capacity_bps.value),
        base_rtt_s=found.base_rtt_s.value,
        queue_packets=None if found.queue_packets.value is None else round(found.queue_packets.value),
        queue_is_lower_bound=found.queue_is_lower_bound and found.queue_packets.value is not None,
        mss_bytes=found.mss_bytes,
        congestion_control=control,
    )


def _losses_table(transfers: Sequence[Transfer], diagnosis: Diagnosis, traces: Sequence[LossTrace]) -> pd.DataFrame:
    if transfers:
        tables = [
            transfer.losses.assign(run=transfer.name, cause=causes, self_inflicted=own)
            for transfer, causes, own in zip(transfers, diagnosis.causes, diagnosis.own, strict=True)
        ]
    else:
        tables = [
            pd.DataFrame(
                {name: axis.at for name, axis in (("time", trace.time), ("path_segment_index", trace.packets)) if axis}
            ).assign(run=trace.name)
            for trace in traces
        ]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"time": np.empty(0)})


def investigate(data: PathData, options: Options, listed: Sequence[LossTrace] = ()) -> Findings:
    """`listed` holds losses that came from a user's table rather than from the path's captures."""
    transfers = data.transfers
    if options.congestion_control:
        transfers = [
            replace(t, conditions=replace(t.conditions, congestion_control=options.congestion_control))
            for t in transfers
        ]
    timelines = [Timeline(transfer) for transfer in transfers]
    traces = [transfer.trace() for transfer in transfers] or list(listed)

    with progress.step("Looking for the cause"):
        reason = "a table of losses shows no delay" if listed else "only a capture shows it"
        diagnosis = (
            diagnose(timelines)
            if timelines
            else undiagnosed("unknown" if not listed or any(t.count for t in listed) else "none", reason)
        )
        together = synchronization(timelines, event_rtts=options.event_rtts, seed=options.seed)
        kept = window_kept(timelines)
        runs = [steady_state(timeline, behaves_like(kept)) for timeline in timelines] + data.uncaptured
    controls = [run.congestion_control for run in runs]
    control = max(controls, key=controls.count, default=None)
    inferred = bool(timelines) and not any(transfer.conditions.congestion_control for transfer in transfers)
    path = against_runs.Path(
        bottleneck=diagnosis.bottleneck,
        cause=diagnosis.verdict,
        self_inflicted=diagnosis.self_inflicted,
        synchronized={"synchronized": True, "not synchronized": False}.get(str(together["verdict"])),
        congestion_control_inferred=inferred,
    )

    with progress.step("Testing the gaps"):
        threshold = find_threshold(traces, "time", options.threshold_s)
        bursts = split(traces, "time", threshold.value)
        tests = examine_gaps(traces, bursts, seed=options.seed)

    held, left_out = _held_out(transfers, options.hold_out), _left_out(diagnosis, options)
    fitted = [place for place in range(len(traces)) if place not in held]
    provenance = Provenance(
        inputs=options.inputs,
        run_ids=tuple(transfers[place].id for place in fitted) if transfers else (),
        capture_ids=tuple(transfers[place].capture_id for place in fitted) if transfers else (),
        left_out=(left_out,) if left_out else (),
        lossprint_version=__version__,
    )
    model = fit_model(
        [transfers[place].trace(~diagnosis.own[place]) if left_out else traces[place] for place in fitted],
        threshold_s=options.threshold_s,
        family=options.family,
        states=options.states,
        seed=options.seed,
        path=_path_facts(diagnosis, control),
        provenance=provenance,
    )

    name = f"{data.source} → {data.destination}" if data.destination else data.source
    summary = {
        "path": {"name": name, "source": data.source, "destination": data.destination or None}
        | vars(diagnosis.bottleneck)
        | {"congestion_control": control, "congestion_control_inferred": inferred, "window_kept": kept},
        "losses": sections.losses_section(traces, bursts, timelines),
        "bursts": summarize_bursts(traces, threshold, bursts),
        "tests": tests.summary,
        "synchronization": together,
        "cause": diagnosis.summary,
        "throughput": against_runs.summarize_throughput(runs, path),
        "recommendation": recommend([pooled for pooled, _ in against_runs.settings(runs)], path),
        "model": sections.model_section(model, left_out),
        "warnings": sections.warnings_section(data, timelines)
        + ([_NONE_HELD] if options.hold_out and not held else []),
        "provenance": sections.provenance_section(
            data,
            inputs=options.inputs,
            runs=len(runs) or len(traces),
            held_out=[transfers[place].id for place in sorted(held)],
            seed=options.seed,
        ),
    }
    shown = max(range(len(timelines)), key=lambda n: (transfers[n].streams, len(transfers[n].losses)), default=None)
    drawn: dict[str, object] = {
        "timeline": None if shown is None else plots.run_plot(timelines[shown], diagnosis.causes[shown].tolist()),
        "raster": plots.raster(traces) if traces else None,
        "gaps": plots.gap_plots(traces, bursts, tests),
    }
    losses = _losses_table(transfers, diagnosis, traces)
    if len(losses) == bursts.sizes.sum():
        losses["burst"] = np.repeat(np.arange(len(bursts.sizes)), bursts.sizes)
    return Findings(summary, drawn, model, losses)
