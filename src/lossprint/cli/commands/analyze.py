"""`lossprint analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from lossprint.cli.answer import print_analysis
from lossprint.cli.common import SeedOption, fraction_option, split_list
from lossprint.cli.input_options import (
    ClockOption,
    DateOrderOption,
    DecimalOption,
    FamilyOption,
    FiguresOption,
    IntervalOption,
    LossColumnOption,
    LostOption,
    ResultsOption,
    RowsOption,
    StatesOption,
    ThresholdOption,
    TimeColumnOption,
    TimeUnitOption,
)
from lossprint.cli.process import loading

app = typer.Typer()


@app.command()
def analyze(
    context: typer.Context,
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Captures, iperf output, logs, tables, runs or a campaign.")
    ],
    out: ResultsOption = None,
    receiver: Annotated[
        list[Path] | None, typer.Option(metavar="CAPTURE", help="A capture of the same transfer at the receiver.")
    ] = None,
    rotated: Annotated[bool, typer.Option("--rotated", help="The captures are pieces of one recording.")] = False,
    path: Annotated[str | None, typer.Option(metavar="SRC,DST", help="Analyze only this path.")] = None,
    congestion_control: Annotated[
        str | None, typer.Option(metavar="NAME", help="What the sender used. [default: as recorded, or as it behaves]")
    ] = None,
    threshold: ThresholdOption = None,
    family: FamilyOption = None,
    states: StatesOption = None,
    clock: ClockOption = None,
    event_rtts: Annotated[float, typer.Option(metavar="N", help="The length of a congestion event, in RTTs.")] = 2.0,
    include_congestion: Annotated[
        bool, typer.Option("--include-congestion", help="Also model the losses that the test caused itself.")
    ] = False,
    hold_out: Annotated[float, fraction_option("--hold-out", "Keep this share of the runs for `validate`.")] = 0.0,
    rows: RowsOption = None,
    loss_column: LossColumnOption = None,
    time_column: TimeColumnOption = None,
    time_unit: TimeUnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    lost: LostOption = None,
    interval: IntervalOption = None,
    figures: FiguresOption = None,
    seed: SeedOption = 0,
) -> None:
    """Say why a transfer is slow and why its path loses packets, and fit a model of the losses.

    With --out it writes report.html, summary.json, model.json and losses.parquet. Options about the form of a table
    are needed only where it is ambiguous.

    Example: lossprint analyze transfer.pcap --out results
    """
    from lossprint.analysis.inputs.ahead import reading_ahead

    if not (receiver or rotated):
        context.with_resource(reading_ahead(inputs[0]))
    with loading():
        from lossprint.workflows.analyze import analyze

    ends = split_list(path, str, "--path") if path else None
    if ends and len(ends) != 2:
        raise typer.BadParameter(
            f"{path!r} is not a source and a destination, like 192.0.2.1,192.0.2.2.", param_hint="--path"
        )
    analysis = analyze(
        inputs,
        out=out,
        receiver=receiver,
        rotated=rotated,
        path=(ends[0], ends[1]) if ends else None,
        congestion_control=congestion_control,
        threshold_s=threshold,
        family=family,
        states=states,
        clock=clock,
        event_rtts=event_rtts,
        include_congestion=include_congestion,
        hold_out=hold_out,
        rows=rows,
        loss_column=loss_column,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval,
        figures=figures,
        seed=seed,
    )
    print_analysis(analysis)
