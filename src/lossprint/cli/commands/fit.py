"""`lossprint fit`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lossprint.cli.commands.analyze import FamilyOption, FiguresOption, StatesOption, ThresholdOption, print_analysis
from lossprint.cli.common import OutOption, SeedOption, duration_option

app = typer.Typer()


@app.command()
def fit(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="Loss times, a 0/1 series or ping's output.")],
    out: OutOption,
    time_column: Annotated[str | None, typer.Option(metavar="NAME", help="The column with the times.")] = None,
    time_unit: Annotated[
        Literal["s", "ms", "us", "ns", "min", "h", "d"] | None, typer.Option(help="The unit of those times.")
    ] = None,
    date_order: Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates like 01/02/2026.")] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="For numbers like 1,234.")] = None,
    lost: Annotated[int | None, typer.Option(min=0, max=1, help="The value that marks a loss in a 0/1 series.")] = None,
    interval: Annotated[float | None, duration_option("--interval", "The time between a series' packets.")] = None,
    threshold: ThresholdOption = None,
    family: FamilyOption = None,
    states: StatesOption = None,
    figures: FiguresOption = None,
    seed: SeedOption = 0,
) -> None:
    """Fit a loss model to your own table of losses.

    The table may be CSV, TSV or Parquet. Options about its form are needed only where it is ambiguous.

    Example: lossprint fit losses.csv --out results
    """
    from lossprint.workflows.analyze import fit

    analysis = fit(
        table,
        out=out,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval,
        threshold_s=threshold,
        family=family,
        states=states,
        figures=figures,
        seed=seed,
    )
    print_analysis(analysis)
