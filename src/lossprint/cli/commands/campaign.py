"""`lossprint campaign`: many runs over many paths, from one file."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lossprint.base.errors import warn
from lossprint.base.estimate import plain
from lossprint.base.units import show_bytes, show_number, show_seconds
from lossprint.cli.common import print_table
from lossprint.reports.text.numbers import counted

if TYPE_CHECKING:
    from lossprint.campaigns.status import CampaignStatus
    from lossprint.workflows.campaign import Campaign

app = typer.Typer(
    name="campaign",
    no_args_is_help=True,
    help="Measure many paths, once or on a schedule.\n\nExample: lossprint campaign plan mesh.yaml",
)

_MAX_FAILURES_SHOWN = 20


_File = Annotated[Path, typer.Argument(metavar="CAMPAIGN", help="The campaign's YAML file, or its results folder.")]
_Out = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="The results folder. By default it is in $LOSSPRINT_STORE, or beside the file."
    ),
]
_FormatOption = Annotated[Literal["table", "json"], typer.Option("--format", help="How to print the result.")]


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
    lines = {
        "Hosts": f"{cost.hosts:,}",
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
    _print_lines(lines | {"Results": str(campaign.folder)})


@app.command()
def run(
    file: _File,
    out: _Out = None,
    again: Annotated[bool, typer.Option("--again", help="Begin a new cycle, even if none is due.")] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Only measure.")] = False,
) -> None:
    """Make the runs that are missing, then analyze them. After an interruption it resumes where it stopped.

    Example: lossprint campaign run mesh.yaml
    """
    campaign = _open(file, out)
    _print_status(campaign, campaign.run(again=again, report=not no_report))


@app.command()
def status(file: _File, out: _Out = None, output: _FormatOption = "table") -> None:
    """Show how far the latest cycle has got, and what failed.

    Example: lossprint campaign status mesh.yaml --format json
    """
    campaign = _open(file, out)
    if output == "json":
        typer.echo(json.dumps(plain(campaign.status()), indent=2))
    else:
        _print_status(campaign, campaign.status())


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


def _print_lines(lines: dict[str, str]) -> None:
    for label, text in lines.items():
        typer.echo(f"{label:<10}{text}")
