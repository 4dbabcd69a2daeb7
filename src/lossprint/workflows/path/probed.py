"""`validate` for probe logs and series."""

from collections.abc import Sequence

from lossprint.analysis.inputs.trace import LossTrace
from lossprint.base.errors import LossprintError
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.series import Series
from lossprint.models.loss.play.shares import loss_rate
from lossprint.models.simulation.probes import compare_series, series_verdict
from lossprint.reports.text.model import probes as words
from lossprint.reports.text.replay import notes_on_runs
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting
from lossprint.schema.summary.replay import SAMPLES, ModelComparison, Replay, ReplayedSetting


def against_probes(
    file: ModelFile, chosen: Model, traces: Sequence[LossTrace], *, margin: float, bernoulli: bool, seed: int
) -> Replay:
    """Those that the model was fitted to are left out, unless there are no others."""
    if not all(trace.packets and trace.packets.exposure for trace in traces):
        raise LossprintError("A list of times alone cannot test a model. Give a log or series that has every packet.")
    kept = [trace for trace in traces if trace.fingerprint not in file.provenance.series_ids or not trace.count]
    notes = notes_on_runs(given=len(traces), kept=len(kept), fitted_to_table=False, guessed_control=None)
    process, is_timed = chosen.process(), all(trace.time for trace in traces)
    if process.clock == "time" and not (is_timed or file.path.packet_rate_per_s):
        raise LossprintError("This model runs by time, and the series has no times. Give them, or --interval.")
    series = Series(kept or traces, file.path.packet_rate_per_s)
    rate_per_s = series.packets / series.duration_s
    figures, samples = compare_series(process, series, margin=margin, seed=seed)
    independent = LossProcess.independent(loss_rate(process, rate_per_s))
    is_beside = bernoulli and chosen.family != "bernoulli"
    reference = compare_series(independent, series, margin=margin, seed=seed)[0] if is_beside else {}
    compared = {name: ModelComparison(**vars(each), bernoulli=reference.get(name)) for name, each in figures.items()}
    found = Replay(
        engine=SAMPLES,
        model=chosen.description,
        path=words.packets(series.packets, rate_per_s if is_timed or process.clock == "time" else None),
        margin=margin,
        burst_threshold_s=1.5 / rate_per_s,
        seed=seed,
        notes=notes if kept else [words.ALL_FITTED],
        verdict=series_verdict(figures),
        bernoulli_verdict=series_verdict(reference) if reference else None,
        loads=[
            ReplayedSetting(
                **vars(Setting()), measured_runs=len(kept or traces), replayed_runs=samples, figures=compared
            )
        ],
    )
    words.put_into_words(found)
    return found
