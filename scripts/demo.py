"""`make demo`: measure a lab path whose loss the analysis is not told, then diagnose, fit, export and replay it."""

import itertools
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

import lossprint
from lossprint.base import progress
from lossprint.base.programs import find_program, how_to_install
from lossprint.base.units import show_number, show_rate, show_seconds
from lossprint.cli import terminal
from lossprint.cli.answer import print_analysis, print_paragraphs
from lossprint.cli.common import print_table
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.support import why_no_lab
from lossprint.collectors.lab.run import record_lab_run
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.collectors.lab.virtual_time.run import why_no_guest
from lossprint.models.loss.file import ModelFile, build_model
from lossprint.models.simulation.engines import ENGINES
from lossprint.reports.text.numbers import show
from lossprint.reports.text.replay import show_error, style
from lossprint.schema.model import MODEL_FILE
from lossprint.schema.settings import RunSettings
from lossprint.workflows.path.results import Analysis
from lossprint.workflows.validate import Validation

RECORDING = Path(__file__).resolve().parents[1] / "examples" / "transfer.pcap.xz"
INJECTED = {"mean_burst_size": 4.0, "within_mean_s": 0.02, "between_mean_s": 0.8, "between_sd_s": 0.15}
RATE_BPS, RTT_S = 10e6, 0.06
STREAMS = (2, 4)
"""Loss limits two streams, and four fill the link. One varies more, and ns-2's own error takes half the margin."""

# Throughput varies from run to run with the few bursts that each of them meets. A verdict therefore takes dozens
# of bursts in a run, and over a dozen held-out runs of each setting. A slow path lets that many go side by side.
_SIDE_BY_SIDE = 16
_HELD_OUT = 2 / 3
_REPLAYS_IN_NS2 = 30


def measure(folder: Path, *, repeats: int, duration_s: int) -> list[Path]:
    """Each run gets its own copy of the path, so several can go at once."""
    loss = build_model("burst_renewal", clock="time", scope="link", **INJECTED).process()
    plan = [(streams, repeat) for repeat in range(repeats) for streams in STREAMS]
    with progress.step(f"Measuring {len(plan)} runs of {duration_s} s", total=len(plan)) as advance:

        def one(seed: int) -> Path:
            streams, repeat = plan[seed]
            path = LabPath(rate_bps=RATE_BPS, rtt_s=RTT_S, queue_packets=1000, loss=loss, seed=seed)
            # The window keeps slow start from overflowing the queue, so that every loss is one of the injected.
            settings = RunSettings(streams=streams, duration_s=duration_s, window_bytes=128 * 1024)
            run = folder / f"streams-{streams}-repeat-{repeat + 1}"
            record_lab_run(path, settings, run, run_id=run.name)
            advance(1)
            return run

        with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
            return list(pool.map(one, range(len(plan))))


def print_parameters(model: ModelFile) -> None:
    """What the link was told, beside what the analysis made of the captures."""
    rows = [
        ["family", "burst_renewal", model.family, ""],
        ["clock, scope", "time, link", f"{model.clock}, {model.scope}", ""],
    ]
    for name, injected in INJECTED.items():
        found = model.parameters.get(name)
        if found and found.value is not None:
            interval = f"{show_number(found.low)} to {show_number(found.high)}" if found.low and found.high else ""
            rows.append([name, show_number(injected), show_number(found.value), interval])
    print_table(["", "Injected", "Recovered", "90% interval"], rows, title="The hidden loss process")


def print_losses(runs: list[Path], analysis: Analysis) -> None:
    """The link's own log, beside what was found in the captures."""
    keys, rows = ["run", "src_port", "seq"], []
    logged = pd.concat([pd.read_csv(run / DROPS_FILE).assign(run=run.name) for run in runs])
    for streams in STREAMS:
        true, found = (
            table[table["run"].str.startswith(f"streams-{streams}-")].astype({"run": str}).groupby(keys).size()
            for table in (logged, analysis.losses)
        )
        both = pd.concat([true, found], axis=1).fillna(0).min(axis=1).sum()
        rows.append([streams, true.sum(), found.sum(), int(both)])
    print_table(["Streams", "In the link's log", "Found", "The same segments"], rows, title="\nLosses")


def print_replay(validation: Validation) -> None:
    """The runs that were kept from the fit, beside their replay with the model and with loss that has no bursts."""
    rows = []
    for setting in validation.replay.loads:
        for name in ("goodput_bps", "mean_burst_size"):
            figure = setting.figures[name]
            errors = [show_error(each) for each in (figure, figure.bernoulli) if each]
            rows.append([setting.streams, figure.title, show(figure.measured, style(name)), *errors])
    header = ["Streams", "", "Measured", "Error with the model", "With Bernoulli loss"]
    engine = ENGINES[validation.replay.engine].title
    print_table(header, rows, title=f"Held-out runs, replayed in {engine} (90% intervals)")
    print()
    print_paragraphs(validation.answer)
    print(f"The whole comparison is in {validation.report}")


def replay(out: Path) -> None:
    """Validate on the default engine, which chooses its own repeats in virtual time. No kernel is built for this."""
    no_guest = why_no_guest()
    if no_guest and not find_program("ns"):
        print_paragraphs(f"The model is not replayed. {no_guest} Or install ns-2: {how_to_install('ns')}.")
    else:
        print_replay(lossprint.validate(out, out / "runs", repeats=_REPLAYS_IN_NS2 if no_guest else None))


def _obstacle() -> str | None:
    missing = [name for name in ("iperf3", "tcpdump", "ping") if not find_program(name)]
    return why_no_lab() or (f"{missing[0]} is missing ({how_to_install(missing[0])})." if missing else None)


def demo(out: Path, *, repeats: int = 24, duration_s: int = 30) -> Analysis:
    """Show the whole product, on a live lab if one can be made and on a recording if not."""
    runs = []
    if obstacle := _obstacle():
        print_paragraphs(f"No lab can run here: {obstacle}\n\nAnalyzing a recording from one instead: {RECORDING}")
        analysis = lossprint.analyze(RECORDING, out=out)
    else:
        print_paragraphs(
            f"Real TCP will cross an emulated path of {show_rate(RATE_BPS)} and {show_seconds(RTT_S)} that drops "
            "packets in bursts. The analysis sees only the captures, and some runs are kept from it to test its model."
        )
        runs = measure(out / "runs", repeats=repeats, duration_s=duration_s)
        analysis = lossprint.analyze(out / "runs", out=out, hold_out=_HELD_OUT)
        print_parameters(analysis.model)
        print_losses(runs, analysis)
        print()
    print_analysis(analysis)
    if analysis.model.family:
        for target in ("ns2", "ns3", "netem"):
            lossprint.export(out / MODEL_FILE, to=target, out=out / target)
        print(f"Exports: {out}/ns2, {out}/ns3, {out}/netem\n")
        if runs:
            replay(out)
    return analysis


def main() -> None:
    """Write to the given folder, or beside it if an earlier demo is there."""
    terminal.listen()
    started, wanted = time.monotonic(), Path(sys.argv[1])
    names = itertools.chain([wanted], (wanted.with_name(f"{wanted.name}-{n}") for n in itertools.count(2)))
    try:
        demo(next(name for name in names if not name.exists()))
    except lossprint.LossprintError as error:
        terminal.fail(str(error))
    except KeyboardInterrupt:
        terminal.fail("The demo was interrupted.")
    print(f"\nThe demo took {time.monotonic() - started:.0f} s.")


if __name__ == "__main__":
    main()
