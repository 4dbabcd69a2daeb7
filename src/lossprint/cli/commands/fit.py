"""`lossprint fit`."""

from pathlib import Path
from typing import Annotated

import typer

from lossprint.cli.answer import print_analysis
from lossprint.cli.common import SeedOption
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
def fit(
    table: Annotated[
        list[Path], typer.Argument(metavar="TABLE...", help="Tables or probe logs; - for standard input.")
    ],
    out: ResultsOption = None,
    rows: RowsOption = None,
    loss_column: LossColumnOption = None,
    time_column: TimeColumnOption = None,
    time_unit: TimeUnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    lost: LostOption = None,
    interval: IntervalOption = None,
    threshold: ThresholdOption = None,
    family: FamilyOption = None,
    states: StatesOption = None,
    clock: ClockOption = None,
    figures: FiguresOption = None,
    seed: SeedOption = 0,
) -> None:
    """Fit a loss model to your own tables or probe logs.

    It does what `analyze` does, and also reads a table or log from a pipe.

    Example: lossprint fit losses.csv --out results
    """
    with loading():
        from lossprint.workflows.analyze import fit

    analysis = fit(
        table,
        out=out,
        rows=rows,
        loss_column=loss_column,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval,
        threshold_s=threshold,
        family=family,
        states=states,
        clock=clock,
        figures=figures,
        seed=seed,
    )
    print_analysis(analysis)
