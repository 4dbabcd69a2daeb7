"""`lossprint measure`."""

from pathlib import Path
from typing import Annotated

import typer

from lossprint.base import units
from lossprint.cli.common import (
    MaxLossOption,
    OutOption,
    SeedOption,
    duration_option,
    fail_if_above,
    fraction_option,
    size_option,
    split_list,
)

app = typer.Typer()

StreamsOption = Annotated[str, typer.Option(metavar="LIST", help="The stream counts to sweep.")]
DurationOption = Annotated[float, duration_option("--duration", "The length of each run.")]
RepeatsOption = Annotated[int, typer.Option(min=1, help="How many times to make the sweep, each in a new order.")]
Ipv6Option = Annotated[bool, typer.Option("--ipv6", help="Measure over IPv6.")]
SshConfigOption = Annotated[
    Path | None, typer.Option("--ssh-config", metavar="FILE", help="An SSH config to use in place of your own.")
]


def _rate_cap(text: str) -> float | None:
    return None if text.lower() == "none" else units.bits_per_second(text)


@app.command()
def measure(
    source: Annotated[str, typer.Argument(metavar="SRC", help="local, [user@]host[:port], or iperf3://host[:port].")],
    destination: Annotated[str, typer.Argument(metavar="DST", help="The same.")],
    out: OutOption,
    streams: StreamsOption = "1,2,4",
    rate_cap: Annotated[
        str, typer.Option(metavar="LIST", help="The caps on each stream's rate to sweep, like 2Mb/s,8Mb/s,none.")
    ] = "none",
    duration_s: DurationOption = 30,
    repeats: RepeatsOption = 1,
    congestion_control: Annotated[
        str, typer.Option(metavar="NAME", help="The kernel's, like cubic; or fractional, combined, multtcp, scalable.")
    ] = "reno",
    reverse: Annotated[bool, typer.Option("--reverse", help="Send from DST to SRC. SRC still connects.")] = False,
    ipv6: Ipv6Option = False,
    window_bytes: Annotated[int | None, size_option("--window", "The socket buffer of each stream.")] = None,
    address: Annotated[
        str | None, typer.Option(metavar="HOST", help="Where SRC reaches DST, if not where SSH does.")
    ] = None,
    port: Annotated[int | None, typer.Option(help="iperf's port. By default, the first free one from 5201.")] = None,
    ssh_config: SshConfigOption = None,
    precision: Annotated[
        float | None, fraction_option("--precision", "Go on until the model's intervals are this tight, like 10%.")
    ] = None,
    max_time_s: Annotated[float | None, duration_option("--max-time", "Start no run that would pass this.")] = None,
    max_traffic_bytes: Annotated[int | None, size_option("--max-traffic", "Start no run that would pass this.")] = None,
    wait_s: Annotated[float, duration_option("--wait", "How long to wait for a busy host or server.")] = 600,
    max_loss: MaxLossOption = None,
    seed: SeedOption = 0,
) -> None:
    """Measure a path with iperf, and report how it loses packets.

    It sends as fast as the path allows, unless you cap the rate. Measure only paths that you may load.

    Example: lossprint measure local alice@far.example.net --streams 1,2,4 --duration 30s --out results
    """
    counts = split_list(streams, int, "--streams")
    caps = split_list(rate_cap, _rate_cap, "--rate-cap", "2Mb/s,8Mb/s,none")

    from lossprint.cli.answer import print_analysis
    from lossprint.workflows.measure import measure

    analysis = measure(
        source,
        destination,
        out=out,
        streams=counts,
        rate_cap_bps=caps,
        duration_s=duration_s,
        repeats=repeats,
        congestion_control=congestion_control,
        reverse=reverse,
        ipv6=ipv6,
        window_bytes=window_bytes,
        address=address,
        port=port,
        ssh_config=ssh_config,
        precision=precision,
        max_time_s=max_time_s,
        max_traffic_bytes=max_traffic_bytes,
        wait_s=wait_s,
        seed=seed,
    )
    print_analysis(analysis)
    fail_if_above(analysis.sections.losses.rate, max_loss)
