"""`lossprint compare`."""

import csv
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lossprint.cli.answer import print_paragraphs
from lossprint.cli.common import FAILED_STATUS, Format, FormatOption, print_table, split_list
from lossprint.cli.input_options import (
    DateOrderOption,
    DecimalOption,
    IntervalOption,
    LossColumnOption,
    LostOption,
    RowsOption,
    TimeColumnOption,
    TimeUnitOption,
)

if TYPE_CHECKING:
    from lossprint.schema.comparison import Comparison

app = typer.Typer()


@app.command()
def compare(
    a: Annotated[Path, typer.Argument(metavar="A", help="Before: any input of `analyze`, or a results folder.")],
    b: Annotated[Path, typer.Argument(metavar="B", help="After.")],
    path: Annotated[
        str | None, typer.Option(metavar="[SRC,]DST", help="The path to compare, if there are several.")
    ] = None,
    fail_if_worse: Annotated[
        bool, typer.Option("--fail-if-worse", help="Exit with status 3 if loss or goodput is worse.")
    ] = False,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write comparison.html here.")] = None,
    output: FormatOption = Format.TABLE,
    rows: RowsOption = None,
    loss_column: LossColumnOption = None,
    time_column: TimeColumnOption = None,
    time_unit: TimeUnitOption = None,
    date_order: DateOrderOption = None,
    decimal: DecimalOption = None,
    lost: LostOption = None,
    interval: IntervalOption = None,
) -> None:
    """Say whether B loses more than A, and whether it is slower.

    Each verdict is worse, better, same or unknown. Options about the form of a table apply to both sides.

    Example: lossprint compare before.pcap after.pcap
    """
    from lossprint.base.files import shown
    from lossprint.store.ownership import COMPARISON_FILE
    from lossprint.workflows.compare import compare

    ends = split_list(path, str, "--path") if path else []
    if len(ends) > 2 or not all(ends):
        raise typer.BadParameter(f"{path!r} is not a path, like 192.0.2.1,192.0.2.2 or 192.0.2.2.", param_hint="--path")
    result = compare(
        a,
        b,
        out=out,
        path=(ends[0], ends[1]) if len(ends) == 2 else next(iter(ends), None),
        rows=rows,
        loss_column=loss_column,
        time_column=time_column,
        time_unit=time_unit,
        date_order=date_order,
        decimal=decimal,
        lost=lost,
        interval_s=interval,
    )
    if output is Format.JSON:
        typer.echo(json.dumps(result.summary, indent=2))
    elif output is Format.CSV:
        _print_csv(result)
    else:
        _print_for_people(result)
        if out:
            print(f"\nReport: {shown(out / COMPARISON_FILE)}")
    if fail_if_worse and result.worse:
        raise typer.Exit(FAILED_STATUS)


def _print_for_people(result: "Comparison") -> None:
    from lossprint.reports.text.compare import rows, side_title

    print(f"A  {side_title(result.a)}\nB  {side_title(result.b)}\n")
    print_table(["", "A", "B", f"B / A ({result.confidence:.0%} interval)", "verdict"], rows(result))
    print()
    print_paragraphs("\n\n".join(filter(None, (" ".join(result.notes), result.answer))))


def _print_csv(result: "Comparison") -> None:
    table = csv.writer(sys.stdout, lineterminator="\n")
    table.writerow(["figure", "unit", "a", "b", "ratio", "ratio_low", "ratio_high", "verdict"])
    for name, change in (("loss_rate", result.loss_rate), ("goodput", result.goodput)):
        times = change.ratio
        table.writerow(
            [name, change.unit, change.a.value, change.b.value, times.value, times.low, times.high, change.verdict]
        )
