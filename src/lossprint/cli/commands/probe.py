"""`lossprint probe`."""

from typing import Annotated, Literal

import typer

from lossprint.cli.answer import print_analysis
from lossprint.cli.commands.measure import Ipv6Option, SshConfigOption
from lossprint.cli.common import MaxLossOption, SeedOption, duration_option, fail_if_above
from lossprint.cli.input_options import ResultsOption

app = typer.Typer()


@app.command()
def probe(
    hosts: Annotated[
        list[str],
        typer.Argument(
            metavar="[SOURCE] DESTINATION",
            help="SOURCE is local, the default, or an SSH host. DESTINATION is any host that answers ping; as "
            "user@host, ssh://host or irtt://host it takes part, which tells forward from return loss.",
        ),
    ],
    out: ResultsOption = None,
    duration_s: Annotated[float, duration_option("--duration", "How long to probe.")] = 60,
    interval_s: Annotated[float, duration_option("--interval", "The time between two probes.")] = 0.1,
    program: Annotated[
        Literal["ping", "irtt", "iperf3", "auto"] | None,
        typer.Option(help="What sends the probes. All but ping log in to DESTINATION. [default: by DESTINATION]"),
    ] = None,
    hops: Annotated[bool, typer.Option("--hops/--no-hops", help="Whether mtr probes each hop too.")] = True,
    ipv6: Ipv6Option = False,
    address: Annotated[
        str | None, typer.Option(metavar="HOST", help="Where SOURCE reaches DESTINATION, if not where SSH does.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port of irtt or iperf3.")] = None,
    ssh_config: SshConfigOption = None,
    max_loss: MaxLossOption = None,
    seed: SeedOption = 0,
) -> None:
    """Probe a path lightly, and report how and at which hop it loses packets.

    It stays under 100 kb/s unless --interval is very short. Ctrl-C ends it early, with a report on what it has.

    Example: lossprint probe far.example.net --duration 5min --out results
    """
    if len(hosts) > 2:
        raise typer.BadParameter("Give a destination, or a source and a destination.")

    from lossprint.workflows.probe import ProbeInterrupted, probe

    try:
        analysis = probe(
            *hosts,
            out=out,
            duration_s=duration_s,
            interval_s=interval_s,
            program=program,
            hops=hops,
            ipv6=ipv6,
            address=address,
            port=port,
            ssh_config=ssh_config,
            seed=seed,
        )
    except ProbeInterrupted as interruption:
        print_analysis(interruption.analysis)
        raise
    print_analysis(analysis)
    fail_if_above(analysis.sections.losses.rate, max_loss)
