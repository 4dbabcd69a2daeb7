"""Replays a loss model with TCP, and compares it with measured runs that were kept out of its fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from lossprint.analysis.inputs.source import Hints
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.errors import LossprintError
from lossprint.base.estimate import plain
from lossprint.base.names import one_of, spelt
from lossprint.models.export.network import network_of
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.shares import loss_rate
from lossprint.models.simulation.compare import overall_verdict
from lossprint.models.simulation.engine import check_effort
from lossprint.models.simulation.engines import ENGINES, default_engine
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.replay import MeasuredRun, burst_threshold_s, replay
from lossprint.models.simulation.trial import Trial
from lossprint.reports.text.network import assumptions
from lossprint.reports.text.replay import notes_on_runs, put_into_words
from lossprint.schema.process import LossProcess
from lossprint.schema.run import RunRecord
from lossprint.schema.settings import Setting
from lossprint.schema.summary.replay import Replay, Verdict
from lossprint.workflows.export import VARIANTS, open_model, variant
from lossprint.workflows.path.inputs import Location, PathData, as_paths, find_paths
from lossprint.workflows.path.probed import against_probes
from lossprint.workflows.path.results import attach_replay


@dataclass(frozen=True, kw_only=True)
class Validation:
    """What `validate` found."""

    replay: Replay
    report: Path | None
    """The report that now shows the replay, if the model has one beside it."""

    @property
    def verdict(self) -> Verdict:
        """`pass`, `fail` or `too little data`."""
        return self.replay.verdict

    @property
    def answer(self) -> str:
        """The verdict and its reasons, in words."""
        return f"{self.replay.answer} {self.replay.details}".strip()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every figure, as it stands under `replay` in summary.json."""
        return dict(plain(self.replay))


def validate(
    model: Path | str | ModelFile,
    runs: Location | Sequence[Location],
    *,
    engine: str | None = None,
    use: str = "chosen",
    repeats: int | None = None,
    jobs: int | None = None,
    margin: float = 0.2,
    bernoulli: bool = True,
    rate_bps: float | None = None,
    rtt_s: float | None = None,
    queue_packets: int | None = None,
    congestion_control: str | None = None,
    rows: str | None = None,
    loss_column: str | None = None,
    time_column: str | None = None,
    time_unit: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    lost: int | None = None,
    interval_s: float | None = None,
    seed: int = 0,
) -> Validation:
    """Replay `runs`, which are run folders or captures, with the model on an engine, and judge it.

    The engine is by default `virtual` where that is built, and otherwise `ns2`.
    Runs that the model was fitted to are left out. Each setting is replayed `repeats` times: by default as often as it
    was measured and at least ten times, and on `virtual` until the verdict is clear or more replays would not help.
    To pass, throughput must be shown to lie within `margin` of the measured, and the loss rate within twice that.
    With `bernoulli`, independent loss of the same rate is judged beside the model.
    `jobs` replays run at once: by default as many as suit the machine.
    The rate, RTT and queue replace the file's, and `congestion_control` is for captures, which do not record it.

    `runs` may be probe logs or series instead, whose figures of loss are compared with those of the model's samples.
    No engine is needed then. The arguments from `rows` to `interval_s` tell a table's form, as they do for `fit`.
    """
    engine, use = None if engine is None else one_of("engine", engine, ENGINES), spelt(use, VARIANTS)
    check_effort(repeats, jobs, seed)
    if not 0 < margin < 0.5:
        raise LossprintError(f"The margin is {margin:g}. Give a fraction between 0 and 0.5, like 0.2 for 20%.")
    file, _ = open_model(model)
    chosen = variant(file, use)
    process = chosen.process()
    data = _one_path(
        as_paths(runs), Hints(rows, loss_column, time_column, time_unit, date_order, decimal, lost, interval_s)
    )
    if data.listed and not data.transfers and not data.uncaptured:
        return _attached(
            against_probes(file, chosen, data.listed, margin=margin, bernoulli=bernoulli, seed=seed), model, file, use
        )
    network = network_of(file.path, rate_bps=rate_bps, rtt_s=rtt_s, queue_packets=queue_packets)
    measured, notes = _held_out(data, file, congestion_control)
    distinct = dict.fromkeys(run.setting for run in measured)
    engine = engine or default_engine([Trial.replay("", network, process, s, duration_s=1, seed=0) for s in distinct])
    independent = _independent(chosen, measured, network.mss_bytes)
    threshold_s = burst_threshold_s(measured, network)
    settings = replay(
        [process, independent] if bernoulli and independent != process else [process],
        measured,
        engine=engine,
        network=network,
        threshold_s=threshold_s,
        margin=margin,
        repeats=repeats,
        jobs=jobs,
        seed=seed,
    )
    reference = [{name: its.bernoulli for name, its in each.figures.items() if its.bernoulli} for each in settings]
    found = Replay(
        engine=engine,
        model=chosen.description,
        path=network.description,
        margin=margin,
        burst_threshold_s=threshold_s,
        seed=seed,
        notes=[*notes, *assumptions(network)],
        verdict=overall_verdict(each.figures for each in settings),
        bernoulli_verdict=overall_verdict(reference) if any(reference) else None,
        loads=settings,
    )
    put_into_words(found, engine=ENGINES[engine].title)
    return _attached(found, model, file, use)


def _attached(found: Replay, model: Path | str | ModelFile, file: ModelFile, use: str) -> Validation:
    if isinstance(model, ModelFile) or use != "chosen":
        return Validation(replay=found, report=None)
    folder = Path(model) if Path(model).is_dir() else Path(model).parent
    return Validation(replay=found, report=attach_replay(folder, file, found))


def _one_path(inputs: Sequence[Path], hints: Hints) -> PathData:
    if not inputs:
        raise LossprintError("There are no runs to compare the model with. Give run folders, captures or probe logs.")
    paths = find_paths(inputs, hints=hints)
    if len(paths) > 1:
        names = "; ".join(" to ".join(filter(None, path.hosts)) for path in paths[:4])
        raise LossprintError(f"These runs cover {len(paths)} paths ({names}). Give the runs of the model's path alone.")
    return paths[0].load()


def _held_out(data: PathData, file: ModelFile, congestion_control: str | None) -> tuple[list[MeasuredRun], list[str]]:
    """The measured runs that the fit never saw, and what the user should know about them."""
    transfers = {transfer.id: transfer for transfer in data.transfers}
    runs = {record.id: _from_record(record, transfers.pop(record.id, None)) for record in data.records}
    named = (congestion_control and congestion_control.lower()) or file.path.congestion_control
    control = named or file.path.congestion_control_guess or "reno"
    runs |= {name: _from_capture(transfer, control) for name, transfer in transfers.items()}

    fitted = {*file.provenance.run_ids, *file.provenance.capture_ids}
    fitted |= {transfer.id for transfer in data.transfers if transfer.capture_id in fitted}
    kept = [run for name, run in runs.items() if name not in fitted]
    if data.counted and all(run.lost.sum() == run.sent.sum() for run in data.counted):
        raise LossprintError(
            "Every one of these probes was lost, which tests no model. Give a log in which some passed."
        )
    if not runs:
        what = "Counts of losses" if data.counted else "iperf's output"
        raise LossprintError(f"{what} alone cannot test a model. Give run folders, captures, or a log of every probe.")
    if not kept:
        raise LossprintError(
            "The model was fitted to all of these runs, so they cannot test it. "
            "Measure again into another folder, or repeat the runs and fit with `lossprint analyze --hold-out 0.5`."
        )
    return kept, data.damaged + notes_on_runs(
        given=len(runs),
        kept=len(kept),
        fitted_to_table=bool(file.evidence and not fitted),
        guessed_control=control if transfers and not named else None,
    )


def _from_record(record: RunRecord, transfer: Transfer | None) -> MeasuredRun:
    duration_s = record.settings.duration_s
    return MeasuredRun(record.setting, _outcome(duration_s, record.goodput_bps * duration_s / 8, transfer))


def _from_capture(transfer: Transfer, congestion_control: str) -> MeasuredRun:
    duration_s = max(transfer.span[1] - transfer.span[0], transfer.bin_s)
    setting = Setting(streams=transfer.streams, congestion_control=congestion_control)
    return MeasuredRun(setting, _outcome(duration_s, float(transfer.flows["acked_bytes"].sum()), transfer))


def _outcome(duration_s: float, delivered_bytes: float, transfer: Transfer | None) -> Outcome:
    if transfer is None:
        return Outcome.of_transfer(duration_s, delivered_bytes)
    losses_s = transfer.losses["time"] - transfer.span[0]
    return Outcome.of_transfer(duration_s, delivered_bytes, int(transfer.flows["segments"].sum()), losses_s)


def _independent(model: Model, measured: Sequence[MeasuredRun], mss_bytes: int) -> LossProcess:
    """Bernoulli loss at the model's own rate. A model by time that has none gets that of the measured traffic."""
    if (chance := model.summary.loss_rate.value) is None:
        copies = [run.setting.streams if model.scope == "flow" else 1 for run in measured]
        goodput_bps = float(np.mean([run.outcome.whole.goodput_bps() for run in measured]) / np.mean(copies))
        chance = loss_rate(model.process(), max(goodput_bps / 8 / mss_bytes, 1))
    return LossProcess.independent(min(chance, 1.0))
