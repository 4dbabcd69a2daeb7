"""`lossprint study`: rerun a paper's experiments."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lossprint.base.estimate import estimate_at
from lossprint.cli import common
from lossprint.cli.common import Format

app = typer.Typer()


class Preset(StrEnum):
    """How much of the paper's design is run."""

    TINY = "tiny"
    QUICK = "quick"
    FULL = "full"


@app.command()
def study(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="systemic-loss, parallel-sockets, ring-fairness or scalable-tcp.")
    ],
    out: common.OutOption,
    engine: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="virtual, ns2 or lab. By default virtual, if it is built.",
            autocompletion=common.ENGINE_NAMES,
        ),
    ] = None,
    preset: Annotated[
        Preset, typer.Option(help="Seconds, to see that it runs; a few minutes; or the paper's whole design.")
    ] = Preset.QUICK,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A model.json, to take the place of the paper's path.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Trials to run at once. By default, all cores' worth.")
    ] = None,
    seed: common.SeedOption = 0,
    output: common.FormatOption = Format.TABLE,
) -> None:
    """Rerun a paper's experiments, and judge its claims.

    A study that was stopped goes on where it left off, on the same engine, when it is run again with the same --out.

    Example: lossprint study parallel-sockets --out sockets
    """
    from lossprint.reports.text.numbers import show_estimate
    from lossprint.workflows.study import study as run

    result = run(name, out=out, engine=engine, preset=preset.value, model=model, seed=seed, jobs=jobs)
    claims = result.summary["claims"]
    if output is Format.CSV:
        typer.echo(result.claims.to_csv(index=False), nl=False)
    elif output is Format.JSON:
        typer.echo(json.dumps(claims, indent=2))
    else:
        rows = [
            (
                claim["paper"],
                claim["measure"] or claim["ours_reason"],
                show_estimate(estimate_at(claim, "ours"), claim["style"]) + " †" * claim["fell_behind"]
                if claim["measure"]
                else None,
                claim["verdict"],
            )
            for claim in claims
        ]
        common.print_table(["claim", "measure", "ours", "verdict"], rows, title=result.summary["title"])
        if result.summary["fell_behind"]:
            typer.echo("† The lab fell behind real time in a trial behind this figure.")
        if preset is Preset.TINY:
            typer.echo("The tiny preset ends each trial before TCP settles, so trust none of its verdicts.")
        typer.echo(f"\nReport: {result.report}")
