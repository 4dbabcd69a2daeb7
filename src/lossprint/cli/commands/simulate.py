"""`lossprint simulate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from lossprint.base.estimate import plain
from lossprint.cli.commands.export import QueueOption, RateOption, RttOption, UseOption
from lossprint.cli.common import (
    ENGINE_NAMES,
    Format,
    FormatOption,
    SeedOption,
    duration_option,
    print_table,
    split_list,
)

app = typer.Typer()


@app.command()
def simulate(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL", help="A model.json or its folder, or a topology file with traffic.")
    ],
    engine: Annotated[
        str, typer.Option(metavar="NAME", help="virtual, ns2, ns3 or lab.", autocompletion=ENGINE_NAMES)
    ] = "virtual",
    congestion_control: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Such as cubic,bbr. By default, the one that was measured.")
    ] = None,
    streams: Annotated[str | None, typer.Option(metavar="COUNTS", help="Such as 1,4. By default, 1.")] = None,
    rate: RateOption = None,
    rtt: RttOption = None,
    queue_packets: QueueOption = None,
    duration: Annotated[float, duration_option("--duration", "The length of each run.")] = 30,
    repeats: Annotated[int, typer.Option(metavar="N", help="Runs of each setting.")] = 10,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a page here, and keep the runs for `analyze`.")
    ] = None,
    use: UseOption = "chosen",
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Runs at once. By default, one for each core.")] = None,
    seed: SeedOption = 0,
    output: FormatOption = Format.TABLE,
) -> None:
    """Find what another congestion control, more streams or another round trip would give on a path.

    Linux's own TCP runs over the model in virtual time.

    Example: lossprint simulate results/model.json --congestion-control cubic,bbr --streams 1,8
    """
    from lossprint.base.progress import note
    from lossprint.reports.text.numbers import show_estimate
    from lossprint.workflows import simulate as workflow

    result = workflow.simulate(
        model,
        engine=engine,
        congestion_control=None if congestion_control is None else congestion_control.split(","),
        streams=None if streams is None else split_list(streams, int, "--streams"),
        rate_bps=rate,
        rtt_s=rtt,
        queue_packets=queue_packets,
        duration_s=duration,
        repeats=repeats,
        out=out,
        use=use,
        jobs=jobs,
        seed=seed,
    )
    if output is not Format.TABLE:
        for sentence in result.notes:
            note(sentence)
        as_csv = output is Format.CSV
        typer.echo(
            result.table.to_csv(index=False) if as_csv else json.dumps(plain(result.rows), indent=2), nl=not as_csv
        )
        return
    several = len({(row.source, row.destination) for row in result.rows}) > 1
    print_table(
        [*["from", "to"] * several, "congestion control", "streams", "goodput (90% interval)", "loss rate"],
        [
            [
                *[row.source, row.destination] * several,
                row.congestion_control,
                row.streams,
                show_estimate(row.goodput_bps, "rate"),
                show_estimate(row.loss_rate, "percent"),
            ]
            for row in result.rows
        ],
    )
    typer.echo(
        "\n".join(["", *result.notes, *([f"Runs: {result.runs}", f"Report: {result.report}"] if result.runs else [])])
    )
