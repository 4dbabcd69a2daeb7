"""Options and output that commands share, so that a flag means the same everywhere."""

import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, TypeVar

import typer

from lossprint.base import units
from lossprint.base.errors import LossprintError, warn
from lossprint.base.estimate import Estimate
from lossprint.base.progress import note

T = TypeVar("T")

FAILED_STATUS = 3
"""The command worked, and what it found fails the test that was asked for. Errors give 1, and bad options 2."""


class Format(StrEnum):
    """How a result is printed."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the result.")]
OutOption = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="The same input and seed give the same output.")]


def names_in(registry: str) -> Callable[[], list[str]]:
    """An option's `autocompletion`, from `module:NAME` below lossprint. Only `--completion` has to import that."""
    return lambda: list(resolve_name(f"lossprint.{registry}"))


ENGINE_NAMES = names_in("models.simulation.engines:ENGINES")


def _quantity_option(read: Callable[[str], float], metavar: str, flag: str, help_text: str) -> Any:
    def parse(text: str) -> float:
        try:
            return read(text)
        except units.QuantityError as error:
            raise typer.BadParameter(str(error)) from None

    return typer.Option(flag, parser=parse, metavar=metavar, help=help_text)


# Each takes a flag and its help, as in `Annotated[float, duration_option("--rtt", "The round trip.")]`.
duration_option = partial(_quantity_option, units.seconds, "TIME")
rate_option = partial(_quantity_option, units.bits_per_second, "RATE")
size_option = partial(_quantity_option, units.size_bytes, "SIZE")
fraction_option = partial(_quantity_option, units.fraction, "FRACTION")


MaxLossOption = Annotated[
    float | None, fraction_option("--max-loss", "Exit with status 3 if the loss rate is above this, like 1%.")
]


def fail_if_above(loss_rate: Estimate, max_loss: float | None) -> None:
    """Apply `--max-loss` to the measured rate. A rate that is not known cannot pass."""
    if max_loss is None:
        return
    limit = units.show_percent(max_loss)
    if loss_rate.value is None:
        raise LossprintError(f"--max-loss cannot be checked, since the loss rate is unknown: {loss_rate.reason}.")
    if loss_rate.value > max_loss:
        note(f"The loss rate, {units.show_percent(loss_rate.value)}, is above --max-loss {limit}.")
        raise typer.Exit(FAILED_STATUS)
    if max_loss == 1:
        warn("--max-loss is 100%, which no loss rate is above. For one percent, write 1%.")
    elif max_loss and (loss_rate.high or 1) > max_loss:
        warn(f"The loss rate passes --max-loss {limit}, but may be up to {units.show_percent(loss_rate.high or 1)}.")


def split_list(text: str, read: Callable[[str], T], flag: str, example: str = "1,2,4") -> list[T]:
    """Read a comma-separated option, such as `--streams 1,2,4`."""
    try:
        return [read(item.strip()) for item in text.split(",")]
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a list like {example}.", param_hint=flag) from None


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, title: str | None = None) -> None:
    """Print a small table for people. Cells are shown as text, never as markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else str(cell)) for cell in row))
    console = Console(width=shutil.get_terminal_size().columns if sys.stdout.isatty() else 200)
    if title:
        console.print(Text(title, style="bold"))
    console.print(table)
