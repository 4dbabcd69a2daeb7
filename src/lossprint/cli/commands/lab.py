"""`lossprint lab`: emulated networks on this machine."""

import os
import signal
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lossprint.base import units
from lossprint.base.errors import LossprintError
from lossprint.base.files import write_text
from lossprint.base.progress import note
from lossprint.cli.commands.measure import DurationOption, Ipv6Option, RepeatsOption, StreamsOption
from lossprint.cli.common import (
    OutOption,
    SeedOption,
    duration_option,
    fraction_option,
    print_table,
    rate_option,
    split_list,
)

if TYPE_CHECKING:
    from lossprint.collectors.lab.real_time.network import Lab

app = typer.Typer(
    name="lab",
    no_args_is_help=True,
    help="Run real TCP over an emulated network on this machine. Nothing leaves it.\n\n"
    "Example: lossprint lab run model.json --server 'iperf3 -s -1' -- iperf3 -c {receiver}",
)

_Rate = Annotated[float | None, rate_option("--rate", "The link's rate. By default the model's, or 20Mb/s.")]
_Rtt = Annotated[float | None, duration_option("--rtt", "The round trip. By default the model's, or 40ms.")]
_QueuePackets = Annotated[
    int | None,
    typer.Option(
        "--queue-packets", min=1, max=10**9, help="The buffer. By default the model's, or one round trip's worth."
    ),
]
_Loss = Annotated[float | None, fraction_option("--loss", "Lose each data packet with this chance, like 1%.")]
_CongestionControl = Annotated[
    str | None,
    typer.Option(
        "--congestion-control",
        metavar="NAME",
        help="The kernel's, like cubic; or fractional, combined, multtcp, scalable. By default the model's, or reno.",
    ),
]
_Drops = Annotated[Path | None, typer.Option("--drops", metavar="FILE", help="Write every dropped packet, as CSV.")]
_Command = Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="{NAME} stands for a host's address.")]

_WATCH_EVERY_S = 1.0


@app.command()
def run(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json, or its folder.")],
    command: _Command,
    server: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Start this on the receiver first, and wait until it listens.")
    ] = None,
    download: Annotated[
        bool, typer.Option("--download", help="Swap the two hosts, so that it is the server's data that is lost.")
    ] = False,
    rate_bps: _Rate = None,
    rtt_s: _Rtt = None,
    queue_packets: _QueuePackets = None,
    congestion_control: _CongestionControl = None,
    drops: _Drops = None,
    seed: SeedOption = 0,
) -> None:
    """Run your own program over a copy of a model's path, and exit with its status.

    The program runs on the host `sender`, and the model drops data on its way to `receiver`.

    Example: lossprint lab run model.json --server 'iperf3 -s -1' -- iperf3 -c {receiver}
    """
    from lossprint.collectors.lab.path import RECEIVER, SENDER
    from lossprint.collectors.lab.real_time import programs
    from lossprint.workflows.lab import lab, read_model

    near, far = (RECEIVER, SENDER) if download else (SENDER, RECEIVER)
    with ExitStack() as stack:
        running = stack.enter_context(
            lab(
                read_model(model),
                rate_bps=rate_bps,
                rtt_s=rtt_s,
                queue_packets=queue_packets,
                congestion_control=congestion_control,
                seed=seed,
            )
        )
        _keep_drops(stack, running, drops)
        note(_describe_path(running))
        stack.callback(_note_drops, running)
        if server:
            stack.enter_context(programs.serving(running, far, server, client=near))
        status = programs.run_in_foreground(running.command(near, programs.with_addresses(running, command)))
    raise typer.Exit(status)


@app.command()
def measure(
    out: OutOption,
    model: Annotated[Path | None, typer.Argument(metavar="[MODEL]", help="A model.json whose path to copy.")] = None,
    rate_bps: _Rate = None,
    rtt_s: _Rtt = None,
    queue_packets: _QueuePackets = None,
    queue: Annotated[
        str | None, typer.Option(metavar="KIND", help="The queue discipline, like red. By default drop-tail.")
    ] = None,
    loss: _Loss = None,
    cross_flows: Annotated[int, typer.Option(min=0, max=1000, help="Other hosts' TCP flows through the queue.")] = 0,
    streams: StreamsOption = "1,2,4",
    duration_s: DurationOption = 30,
    repeats: RepeatsOption = 1,
    congestion_control: _CongestionControl = None,
    ipv6: Ipv6Option = False,
    seed: SeedOption = 0,
) -> None:
    """Measure an emulated path as `lossprint measure` would a real one, and report on it.

    Example: lossprint lab measure --rate 20Mb/s --rtt 40ms --loss 0.5% --duration 10s --out results
    """
    counts = split_list(streams, int, "--streams")

    from lossprint.cli.answer import print_analysis
    from lossprint.workflows.lab import lab_path
    from lossprint.workflows.measure import measure

    path = lab_path(
        model,
        rate_bps=rate_bps,
        rtt_s=rtt_s,
        queue_packets=queue_packets,
        queue=queue,
        loss=loss,
        cross_traffic={"tcp_flows": cross_flows},
        congestion_control=congestion_control,
        ipv6=ipv6,
        seed=seed,
    )
    print_analysis(measure(path, out=out, streams=counts, duration_s=duration_s, repeats=repeats, seed=seed))


@app.command()
def up(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A topology file, or a model.json.")] = None,
    fleet: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Make hosts like a,b,c that run sshd, with a path for each pair."),
    ] = None,
    script: Annotated[
        str | None, typer.Option(metavar="SHELL", help="Run this on the machine itself, and stop when it ends.")
    ] = None,
    duration_s: Annotated[float | None, duration_option("--duration", "Stop after this long.")] = None,
    rate_bps: _Rate = None,
    rtt_s: _Rtt = None,
    queue_packets: _QueuePackets = None,
    loss: _Loss = None,
    drops: _Drops = None,
    seed: Annotated[int | None, typer.Option(min=0, help="By default the topology's, or 0.")] = None,
) -> None:
    """Keep a lab running until Ctrl-C, and then print each link's counters.

    Meanwhile, `lossprint lab exec` runs programs on its hosts.

    Example: lossprint lab up examples/topologies/dumbbell.yaml --duration 10s
    """
    if script and duration_s is not None:
        raise LossprintError("The lab stops when the script ends. Give --script or --duration, not both.")

    from lossprint.collectors.lab.real_time import programs
    from lossprint.workflows import lab as workflow

    path: dict[str, Any] = {"rate_bps": rate_bps, "rtt_s": rtt_s, "queue_packets": queue_packets, "seed": seed}
    variables, status = {}, 0
    with ExitStack() as stack:
        if fleet is None:
            running = stack.enter_context(workflow.lab(file, loss=loss, **path))
        else:
            hosts = stack.enter_context(
                workflow.fleet(split_list(fleet, str, "--fleet"), model=file, loss=loss, **path)
            )
            running, variables["LOSSPRINT_SSH_CONFIG"] = hosts.lab, str(hosts.ssh_config)
            note(f"Log in with: ssh -F {hosts.ssh_config} {hosts.hosts[0]}")
        _keep_drops(stack, running, drops)
        variables[programs.LAB_VARIABLE] = lab_id = programs.offer(running)
        note(f"Lab {lab_id} is up, with the hosts {_describe_hosts(running)}.")
        if script:
            status = programs.run_in_foreground(["sh", "-c", script], variables)
        else:
            note(f"Run a program there with: lossprint lab exec --lab {lab_id} {running.hosts[0]} -- COMMAND")
            _watch(running, duration_s)
        _print_counters(running)
    raise typer.Exit(status)


@app.command("exec")
def exec_(
    host: Annotated[str, typer.Argument(metavar="HOST", help="A host of the lab.")],
    command: _Command,
    lab_id: Annotated[
        str | None, typer.Option("--lab", metavar="ID", envvar="LOSSPRINT_LAB", help="Which lab, if several are up.")
    ] = None,
) -> None:
    """Run a program on a host of a lab that `lossprint lab up` is keeping.

    Example: lossprint lab exec sender -- ping -c 3 {receiver}
    """
    from lossprint.collectors.lab.real_time import programs

    running = programs.find(lab_id)
    argv = running.command(host, programs.with_addresses(running, command))
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(argv[0], argv)


@app.command()
def clean() -> None:
    """Remove the labs and congestion controls that killed processes left, and leave running ones alone.

    Example: lossprint lab clean
    """
    from lossprint.workflows.lab import clean

    labs, controls = clean()
    print(f"Dead labs removed: {labs}. Congestion controls unloaded: {controls}.")


def _keep_drops(stack: ExitStack, running: "Lab", file: Path | None) -> None:
    if file:

        def write() -> None:
            write_text(file, running.drops(data_only=False).to_csv(index=False, float_format="%.6f"))

        write()  # an unwritable file should be refused before the run, not after it
        stack.callback(write)


def _watch(running: "Lab", duration_s: float | None) -> None:
    deadline = time.monotonic() + (sys.maxsize if duration_s is None else duration_s)
    with suppress(KeyboardInterrupt):
        while (left_s := deadline - time.monotonic()) > 0:
            time.sleep(min(left_s, _WATCH_EVERY_S))
            running.check()


def _describe_path(running: "Lab") -> str:
    link = running.topology.links[0]
    rate, rtt = units.show_rate(link.rate_bps or 0), units.show_seconds(2 * link.delay_s)
    return f"The path has {rate}, {rtt} and a {link.queue_packets:,}-packet queue: {_describe_hosts(running)}."


def _describe_hosts(running: "Lab") -> str:
    return ", ".join(f"{host} ({running.address(host)})" for host in running.hosts)


def _note_drops(running: "Lab") -> None:
    forward = running.report().links[0]
    by_model, by_queue = (forward.drops.get(cause, 0) for cause in ("systemic", "queue"))
    note(f"Of {forward.data_packets:,} data packets, the model dropped {by_model:,} and the queue {by_queue:,}.")


def _print_counters(running: "Lab") -> None:
    report = running.report()
    rows = [
        (
            link.link,
            f"{link.sent_packets:,}",
            units.show_rate(8 * link.sent_bytes / report.elapsed_s),
            units.show_percent(link.busy_s / report.elapsed_s) if link.busy_s else None,
            f"{link.peak_queue_packets:,}",
            ", ".join(f"{count:,} {cause}" for cause, count in link.drops.items()) or "0",
        )
        for link in report.links
        if link.arrived_packets or link.burst_packets or link.drops
    ]
    print_table(("link", "packets sent", "rate", "busy", "peak queue", "dropped"), rows)
    if report.traffic:
        print()
        flows = [
            (t.source, t.destination, len(t.ports), units.show_rate(8 * sum(t.received_bytes) / report.elapsed_s))
            for t in report.traffic
        ]
        print_table(("source", "destination", "flows", "goodput"), flows)
