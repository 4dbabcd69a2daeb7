"""`lossprint validate`."""

import csv
import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lossprint.base import units
from lossprint.cli.commands.export import ModelArgument, QueueOption, RateOption, RttOption, UseOption
from lossprint.cli.common import Format, FormatOption, SeedOption, fraction_option, print_table

if TYPE_CHECKING:
    from lossprint.workflows.validate import Validation

app = typer.Typer()

FAILED_STATUS = 3
"""Apart from 1 and 2, which say that the command itself could not run."""

_STYLES = {"goodput_bps": units.show_rate, "loss_rate": units.show_percent, "time_between_bursts_s": units.show_seconds}
_CSV_LOAD = ("streams", "congestion_control", "rate_cap_bps", "window_bytes", "measured_runs", "replayed_runs")


@app.command()
def validate(
    model: ModelArgument,
    runs: Annotated[
        list[Path], typer.Argument(metavar="RUNS...", help="Run folders or captures. Fitted ones are left out.")
    ],
    engine: Annotated[str, typer.Option("--engine", metavar="NAME", help="Where to replay: ns2, ns3 or lab.")] = "ns2",
    use: UseOption = "chosen",
    repeats: Annotated[
        int | None,
        typer.Option("--repeats", metavar="N", help="Replays of each load. By default as measured, and at least 10."),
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
    seed: SeedOption = 0,
    output: FormatOption = Format.TABLE,
) -> None:
    """Replay a model with TCP, and compare it with runs that it was not fitted to.

    The verdict is pass, fail or too little data, and goes into the model's report. A fail exits with status 3.

    Example: lossprint validate results/model.json more/runs --engine ns2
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
        seed=seed,
    )
    if output is Format.JSON:
        typer.echo(json.dumps(result.summary, indent=2))
    elif output is Format.CSV:
        _print_csv(result.summary)
    else:
        print_validation(result)
    if result.verdict == "fail":
        raise typer.Exit(FAILED_STATUS)


def print_validation(result: "Validation") -> None:
    """Show the comparison and the verdict to a person."""
    summary = result.summary
    beside = summary["bernoulli_verdict"] is not None
    header = ["", "measured", "replayed", "error (90% interval)", "verdict"]
    header += ["Bernoulli's error", "verdict"] * beside
    for load in summary["loads"]:
        rows = []
        for name, figure in load["figures"].items():
            show = _STYLES.get(name, units.show_number)
            values = [None if figure[side] is None else show(figure[side]) for side in ("measured", "replayed")]
            other = [show_error(figure["bernoulli"]), figure["bernoulli"]["verdict"]] if beside else []
            rows.append([figure["title"], *values, show_error(figure), figure["verdict"], *other])
        title = f"{load['title']}: {load['measured_runs']} measured, {load['replayed_runs']} replayed"
        print_table(header, rows, title=title)
        typer.echo()
    typer.echo("\n".join([f"Path: {summary['path']}.", *summary["notes"], result.answer]))
    if result.report:
        typer.echo(f"Report: {result.report}")


def show_error(figure: Mapping[str, Any]) -> str | None:
    """A figure's error with its interval."""
    if figure["error"] is None:
        return None
    interval = figure.get("error_interval")
    return f"{figure['error']:+.0%}" + (" ({:+.0%} to {:+.0%})".format(*interval) if interval else "")


def _print_csv(summary: Mapping[str, Any]) -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(
        [*_CSV_LOAD, "figure", "model", "measured", "replayed", "error", "error_low", "error_high", "verdict"]
    )
    for load in summary["loads"]:
        for name, figure in load["figures"].items():
            for model, row in (("model", figure), ("bernoulli", figure["bernoulli"])):
                if row:
                    figures = [row["measured"], row["replayed"], row["error"], *row.get("error_interval", (None, None))]
                    table.writerow([*(load[key] for key in _CSV_LOAD), name, model, *figures, row["verdict"]])
