"""The options of the commands that read losses: the form of a table, and the model to fit."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lossprint.cli.common import duration_option, names_in

ThresholdOption = Annotated[
    float | None,
    duration_option("--threshold", "The gap that parts bursts. The paper uses 1s. [default: from the data]"),
]
FamilyOption = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="The loss family, such as mmpp, or replay for the trace itself. [default: the best]",
        autocompletion=names_in("models.loss.families:FAMILIES"),
    ),
]
StatesOption = Annotated[
    int | None, typer.Option(metavar="K", help="The number of states of a --family such as mmpp or regimes.")
]
ClockOption = Annotated[
    Literal["time", "packets"] | None,
    typer.Option(help="What the loss follows, if you know. [default: from the data; time for steady probes]"),
]
FiguresOption = Annotated[Literal["svg", "pdf"] | None, typer.Option(help="Also save each figure as a file.")]
ResultsOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The folder to write to. Without it, only the answer is printed."),
]
RowsOption = Annotated[
    Literal["losses", "probes", "counts", "received"] | None,
    typer.Option(help="What a table's row is: a loss, a probe, an interval's counts, or a packet that arrived."),
]
LossColumnOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The column that shows what was lost: a flag, status, RTT or count.")
]
TimeColumnOption = Annotated[str | None, typer.Option(metavar="NAME", help="The column with the times.")]
TimeUnitOption = Annotated[
    Literal["s", "ms", "us", "ns", "min", "h", "d", "hhmmss", "hhmm"] | None,
    typer.Option(help="The unit of those times."),
]
DateOrderOption = Annotated[Literal["dmy", "mdy"] | None, typer.Option(help="For dates like 01/02/2026.")]
DecimalOption = Annotated[Literal[".", ","] | None, typer.Option(help="For numbers like 1,234.")]
LostOption = Annotated[int | None, typer.Option(min=0, max=1, help="The value that marks a loss in a 0/1 series.")]
IntervalOption = Annotated[
    float | None,
    duration_option("--interval", "The time between probes, if the file gives neither times nor the number sent."),
]
