"""`lossprint validate`."""

import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lossprint.cli.commands.export import ModelArgument, QueueOption, RateOption, RttOption, UseOption
from lossprint.cli.common import (
    ENGINE_NAMES,
    FAILED_STATUS,
    Format,
    FormatOption,
    SeedOption,
    fraction_option,
    print_table,
)
from lossprint.cli.input_options import (
    DateOrderOption,
    DecimalOption,
    IntervalOption,
    LossColumnOption,
    LostOption,
    RowsOption,
    TimeColumnOption,
    TimeUnitOption,
)

if TYPE_CHECKING:
    from lossprint.schema.summary.replay import Replay
    from lossprint.workflows.validate import Validation

app = typer.Typer()

_CSV_SETTING = ("streams", "congestion_control", "rate_cap_bps", "window_bytes", "measured_runs", "replayed_runs")


@app.command()
def validate(
    model: ModelArgument,
    runs: Annotated[
        list[Path],
        typer.Argument(
            metavar="RUNS...", help="Run folders, captures, probe logs or series. Fitted ones are left out."
        ),
    ],
    engine: Annotated[
        str | None,
        typer.Option(
            "--engine",
            metavar="NAME",
            help="virtual, ns2, ns3 or lab. By default virtual, if it is built.",
            autocompletion=ENGINE_NAMES,
        ),
    ] = None,
    use: UseOption = "chosen",
    repeats: Annotated[
        int | None,
        typer.Option(
            "--repeats",
            metavar="N",
            help="Replays of each setting. By default 10 or as measured; more on virtual, if unsure.",
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", metavar="N", help="Replays to run at once. By default, what suits the machine."),
    ] = None,
    margin: Annotated[
        float, fraction_option("--margin", "The error in throughput that passes. Figures of loss get twice as much.")
    ] = 0.2,
    bernoulli: Annotated[bool, typer.Option(help="Also replay independent loss of the same rate.")] = True,
    rate: RateOption = None,
    rtt: RttOption = None,
    queue_packets: QueueOption = None,
    congestion_control: Annotated[
        str | None, typer.Option("--congestion-control", metavar="NAME", help="What the captures' sender used.")
    ] = None,
    rows: RowsOption = None,
    loss_column: LossColumnOption = None,
    time_column: TimeColumnOption = None,
    time_unit: TimeUnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    lost: LostOption = None,
    interval: IntervalOption = None,
    seed: SeedOption = 0,
    output: FormatOption = Format.TABLE,
) -> None:
    """Replay a model with TCP, and compare it with runs that it was not fitted to.

    Probe logs and series have no throughput, so their figures of loss are compared with the model's samples. The
    verdict is pass, fail or too little data, and goes into the model's report. A fail exits with status 3.

    Example: lossprint validate results/model.json more/runs
    """
    from lossprint.workflows import validate as workflow

    result = workflow.validate(
        model,
        runs,
        engine=engine,
        use=use,
        repeats=repeats,
        jobs=jobs,
        margin=margin,
        bernoulli=bernoulli,
        rate_bps=rate,
        rtt_s=rtt,
        queue_packets=queue_packets,
        congestion_control=congestion_control,
        rows=rows,
        loss_column=loss_column,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval,
        seed=seed,
    )
    if output is Format.JSON:
        typer.echo(json.dumps(result.summary, indent=2))
    elif output is Format.CSV:
        _print_csv(result.replay)
    else:
        print_validation(result)
    if result.verdict == "fail":
        raise typer.Exit(FAILED_STATUS)


def print_validation(result: "Validation") -> None:
    """Show the comparison and the verdict to a person."""
    from lossprint.reports.text.numbers import show
    from lossprint.reports.text.replay import show_error, style

    replay = result.replay
    header = ["", "measured", "replayed", "error (90% interval)", "verdict"]
    header += ["Bernoulli's error", "verdict"] * (replay.bernoulli_verdict is not None)
    for setting in replay.loads:
        rows = []
        for name, figure in setting.figures.items():
            row = [figure.title, *(show(side, style(name)) for side in (figure.measured, figure.replayed))]
            for judged in filter(None, (figure, figure.bernoulli)):
                row += [show_error(judged), judged.verdict]
            rows.append(row)
        print_table(
            header, rows, title=f"{setting.title}: {setting.measured_runs} measured, {setting.replayed_runs} replayed"
        )
        typer.echo()
    typer.echo("\n".join([f"Path: {replay.path}.", *replay.notes, result.answer]))
    if result.report:
        typer.echo(f"Report: {result.report}")


def _print_csv(replay: "Replay") -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(
        [*_CSV_SETTING, "figure", "model", "measured", "replayed", "error", "error_low", "error_high", "verdict"]
    )
    for setting in replay.loads:
        for name, figure in setting.figures.items():
            for model, row in (("model", figure), ("bernoulli", figure.bernoulli)):
                if row:
                    figures = [row.measured.value, row.replayed.value, row.error.value, row.error.low, row.error.high]
                    table.writerow(
                        [*(getattr(setting, key) for key in _CSV_SETTING), name, model, *figures, row.verdict]
                    )
