"""`lossprint campaign`: many runs over many paths, from one file."""

import json
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lossprint.base.errors import LossprintError, warn
from lossprint.base.estimate import plain
from lossprint.base.units import show_bytes, show_number, show_seconds
from lossprint.cli.common import MaxLossOption, fail_if_above, print_table
from lossprint.reports.text.numbers import counted, show, show_estimate
from lossprint.schema.present import METRICS_ADDRESS, METRICS_PORT

if TYPE_CHECKING:
    from lossprint.campaigns.status import CampaignStatus
    from lossprint.schema.present import Level, Present
    from lossprint.workflows.campaign import Campaign

app = typer.Typer(
    name="campaign",
    no_args_is_help=True,
    help="Measure many paths, once or on a schedule.\n\nExample: lossprint campaign plan mesh.yaml",
)

_MAX_FAILURES_SHOWN = _MAX_PATHS_SHOWN = 20


_File = Annotated[Path, typer.Argument(metavar="CAMPAIGN", help="The campaign's YAML file, or its results folder.")]
_Out = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The results folder. By default it is in $LOSSPRINT_STORE, or beside the file."
    ),
]
_FormatOption = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the result.")]
_Bind = Annotated[str, typer.Option("--bind", metavar="ADDRESS", help="Where to serve the metrics. There is no login.")]
_Port = Annotated[int, typer.Option("--port", min=0, max=65535, help="Their port. With 0, any that is free.")]
_MetricsFile = Annotated[
    Path | None, typer.Option("--file", metavar="FILE.prom", help="Keep the metrics in this file, for node_exporter.")
]


def _open(file: Path, out: Path | None) -> "Campaign":
    from lossprint.workflows.campaign import campaign

    return campaign(file, out=out)


@app.command()
def plan(file: _File, out: _Out = None, output: _FormatOption = "table") -> None:
    """Show the rounds, time, traffic and disk of one cycle. Nothing is sent.

    Example: lossprint campaign plan mesh.yaml
    """
    campaign = _open(file, out)
    cost = campaign.plan()
    for warning in cost.warnings:
        warn(warning)
    if output == "json":
        typer.echo(json.dumps(plain(cost), indent=2))
        return
    unmeasured = cost.paths - cost.measured_paths
    basis = f"; the rate of {unmeasured:,} unmeasured paths is taken from `expected_rate`" if unmeasured else ""
    lines = {"Hosts": f"{cost.hosts:,}"}
    if cost.paths:
        lines |= {
            "Paths": f"{cost.paths:,}",
            "Runs": f"{cost.runs:,} a cycle",
            "Rounds": f"{cost.rounds:,}",
            "Time": f"about {show_seconds(cost.duration_s)}",
            "Traffic": f"about {show_bytes(cost.traffic_bytes)}{basis}",
            "Disk": f"about {show_bytes(cost.disk_bytes)} while captures are kept",
        }
    if per_day := cost.cycles_per_day:
        daily_bytes = min(per_day, 86_400 / cost.duration_s) * cost.traffic_bytes
        lines["Schedule"] = f"{show_number(per_day)} cycles and about {show_bytes(daily_bytes)} of traffic a day"
    if cost.probed_paths:
        lines["Probes"] = (
            f"{counted(cost.probed_paths, 'path')}: at most {show_bytes(cost.probe_traffic_per_day_bytes)} of traffic "
            f"each way and about {show_bytes(cost.probe_disk_per_day_bytes)} of disk a day"
        )
    _print_lines(lines | {"Results": str(campaign.folder)})


@app.command()
def run(
    file: _File,
    out: _Out = None,
    again: Annotated[bool, typer.Option("--again", help="Begin a new cycle, even if none is due.")] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Only measure.")] = False,
    only_probes: Annotated[
        bool, typer.Option("--only-probes", help="No transfers, and reports only now and then. For cron, each minute.")
    ] = False,
) -> None:
    """Probe once, make the runs that are missing, and analyze. After an interruption it resumes where it stopped.

    Example: lossprint campaign run mesh.yaml
    """
    campaign = _open(file, out)
    _print_status(campaign, campaign.run(again=again, report=not no_report, only_probes=only_probes))


@app.command()
def watch(
    file: _File, out: _Out = None, bind: _Bind = METRICS_ADDRESS, port: _Port = METRICS_PORT, keep: _MetricsFile = None
) -> None:
    """Until it is stopped: probe, run each cycle on schedule, renew the reports, and serve metrics to Prometheus.

    Example: lossprint campaign watch mesh.yaml
    """
    _open(file, out).watch(bind=bind, port=port, file=keep)


@app.command()
def status(file: _File, out: _Out = None, output: _FormatOption = "table", max_loss: MaxLossOption = None) -> None:
    """Show how each path is now, how far the latest cycle has got, and what failed.

    Example: lossprint campaign status mesh.yaml --max-loss 1%
    """
    campaign = _open(file, out)
    progress, present = campaign.status(), campaign.present()
    if output == "json":
        typer.echo(json.dumps(plain(progress) | plain(present), indent=2))
    else:
        _print_status(campaign, progress)
        _print_present(present)
    if max_loss is not None:
        _hold_to(max_loss, present)


@app.command()
def metrics(
    files: Annotated[list[Path], typer.Argument(metavar="CAMPAIGN...", help="YAML files, or results folders.")],
    out: _Out = None,
    keep: _MetricsFile = None,
    serve: Annotated[bool, typer.Option("--serve", help="Serve them, and keep them fresh, until stopped.")] = False,
    bind: _Bind = METRICS_ADDRESS,
    port: _Port = METRICS_PORT,
) -> None:
    """Print the metrics for Prometheus, write them to a file, or serve them. Nothing is measured.

    Example: lossprint campaign metrics mesh.yaml --file /var/lib/prometheus/node-exporter/lossprint.prom
    """
    from lossprint.campaigns.watch.exporter import Exporter

    if out and len(files) > 1:
        raise LossprintError("--out goes with one campaign. Give the results folders themselves.")
    exporter = Exporter([_open(file, out) for file in dict.fromkeys(files)], keep)
    if serve or (bind, port) != (METRICS_ADDRESS, METRICS_PORT):
        with exporter.serving(bind, port):
            threading.Event().wait()
    exporter.refresh()
    if not keep:
        typer.echo(exporter.text(), nl=False)


@app.command()
def monitoring(folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the files go.")]) -> None:
    """Write alert rules, a Grafana dashboard, and settings for Prometheus and Alertmanager. No file is replaced.

    Example: lossprint campaign monitoring monitoring
    """
    from lossprint.campaigns.watch.exporter import write_setup

    for file, written in write_setup(folder):
        typer.echo(file if written else f"{file} is there already, and stays as it is")


@app.command()
def report(
    file: _File,
    out: _Out = None,
    no_analyze: Annotated[bool, typer.Option("--no-analyze", help="Only write the index page.")] = False,
) -> None:
    """Analyze and export each path that has new runs, and write the index page.

    Example: lossprint campaign report mesh.yaml
    """
    typer.echo(_open(file, out).report(analyze=not no_analyze))


def _print_status(campaign: "Campaign", status: "CampaignStatus") -> None:
    pending = f"{status.pending:,} to come" + (f" (about {show_seconds(status.remaining_s)})" if status.pending else "")
    lines = {}
    if status.planned:
        lines = {
            "Cycle": str(status.cycle or "none yet"),
            "Runs": f"{status.done:,} of {status.planned:,} done, {status.failed:,} failed, {pending}",
            "In all": f"{counted(status.total_runs, 'run')}, {show_bytes(status.traffic_bytes)} of traffic, "
            f"{show_bytes(status.disk_bytes)} on disk",
        }
    if status.damaged:
        lines["Damaged"] = f"{len(status.damaged):,} of the runs that were made, which no longer count"
    if status.stopped:
        lines["Stopped"] = status.stopped
    index = campaign.folder / "index.html"
    _print_lines(lines | ({"Index": str(index)} if index.exists() else {"Results": str(campaign.folder)}))
    if status.failures:
        typer.echo()
        shown = status.failures[:_MAX_FAILURES_SHOWN]
        print_table(
            ("Path", "Failed runs", "Why"), [(f"{x.source} → {x.destination}", x.runs, x.message) for x in shown]
        )
        if more := len(status.failures) - len(shown):
            typer.echo(f"{more:,} more paths failed. `campaign status --format json` lists them all.")
    if status.damaged:
        typer.echo()
        print_table(("Damaged run", "Why"), [(x.folder, x.problem) for x in status.damaged[:_MAX_FAILURES_SHOWN]])
        if len(status.damaged) > _MAX_FAILURES_SHOWN:
            typer.echo("`campaign status --format json` lists them all.")


def _print_present(present: "Present") -> None:
    from lossprint.reports.text.diagnosis.mesh import remarks, shared_by

    def row(level: "Level") -> tuple[object, ...]:
        loss, since = show_estimate(level.loss_rate, "percent"), show(level.since, "date")
        return level.path, level.method, loss, since, remarks(level, time.time())

    # Those that fail come first, and then those that lose most.
    ranked = sorted(present.paths, key=lambda level: (not level.failures, -(level.loss_rate.value or 0)))
    if ranked:
        typer.echo()
        print_table(("Path", "By", "Loss now", "Since", "Notes"), map(row, ranked[:_MAX_PATHS_SHOWN]))
    if len(ranked) > _MAX_PATHS_SHOWN:
        typer.echo(f"{len(ranked) - _MAX_PATHS_SHOWN:,} more. `campaign status --format json` lists them all.")
    for suspect in present.suspects:
        typer.echo(f"\n{shared_by(suspect)}")


def _hold_to(max_loss: float, present: "Present") -> None:
    """Silence must not pass for health."""
    if not (known := [level for level in present.paths if level.loss_rate.value is not None]):
        raise LossprintError("No path has a loss rate to hold to --max-loss. Run the campaign first.")
    fail_if_above(max(known, key=lambda level: level.loss_rate.value or 0).loss_rate, max_loss)
    for level in present.paths:
        if level.last_success is None or level.is_stale(time.time()):
            why = level.failure or "Check that the campaign still runs."
            raise LossprintError(f"{level.path} has no recent {level.method} to hold to --max-loss. {why}")
        if level.loss_rate.value is None:
            warn(f"{level.path} is not held to --max-loss: {level.loss_rate.reason}.")


def _print_lines(lines: dict[str, str]) -> None:
    for label, text in lines.items():
        typer.echo(f"{label:<10}{text}")
