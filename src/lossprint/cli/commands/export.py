"""`lossprint export`."""

from pathlib import Path
from typing import Annotated

import typer

from lossprint.cli.common import OutOption, SeedOption, duration_option, names_in, rate_option

app = typer.Typer()

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json, or the folder that holds one.")]
UseOption = Annotated[
    str,
    typer.Option(
        "--use",
        metavar="NAME",
        help="Which of the file's models: chosen, mmpp, six_state or six_state_published.",
        autocompletion=names_in("workflows.export:VARIANTS"),
    ),
]
RateOption = Annotated[float | None, rate_option("--rate", "The link's rate, in place of the file's.")]
RttOption = Annotated[float | None, duration_option("--rtt", "The round-trip time, in place of the file's.")]
QueueOption = Annotated[
    int | None,
    typer.Option("--queue-packets", min=1, max=10**9, metavar="N", help="The link's buffer, in place of the file's."),
]


@app.command()
def export(
    model: ModelArgument,
    to: Annotated[
        str,
        typer.Option(
            "--to",
            metavar="TARGET",
            help="ns2, ns3, netem, mininet, mahimahi, inet, trace or matrices.",
            autocompletion=names_in("models.export.targets:TARGETS"),
        ),
    ],
    out: OutOption,
    use: UseOption = "chosen",
    scale_streams: Annotated[
        int,
        typer.Option(
            "--scale-streams", metavar="N", help="Divide quiet periods by N, for N streams on one link (Hacker et al.)."
        ),
    ] = 1,
    rate: RateOption = None,
    rtt: RttOption = None,
    queue_packets: QueueOption = None,
    packet_rate: Annotated[
        float | None,
        typer.Option(
            "--packet-rate",
            metavar="N",
            help="Packets a second to assume where time must become packets. By default, the measured rate.",
        ),
    ] = None,
    duration: Annotated[float, duration_option("--duration", "The length of a sample or a schedule.")] = 600,
    seed: SeedOption = 0,
) -> None:
    """Write a loss model for a simulator or emulator, with an example that runs.

    Example: lossprint export results/model.json --to ns3 --out ns3-model
    """
    from lossprint.workflows import export as workflow

    result = workflow.export(
        model,
        to=to,
        out=out,
        use=use,
        scale_streams=scale_streams,
        rate_bps=rate,
        rtt_s=rtt,
        queue_packets=queue_packets,
        packet_rate_per_s=packet_rate,
        duration_s=duration,
        seed=seed,
    )
    typer.echo(f"Wrote {', '.join(file.name for file in result.files)} to {out}.\n{result.answer}")
