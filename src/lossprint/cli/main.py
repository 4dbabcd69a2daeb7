"""The `lossprint` program: finds the command, runs it, and turns failures into messages."""

import os
import signal
import sys
from importlib import import_module
from types import FrameType
from typing import Annotated

import typer

from lossprint import __version__
from lossprint.base.errors import LossprintError
from lossprint.cli import terminal

COMMANDS = (
    "analyze",
    "losses",
    "flows",
    "fit",
    "measure",
    "campaign",
    "predict",
    "export",
    "validate",
    "lab",
    "study",
    "doctor",
)
"""Each is a module of this package with a Typer `app`. One that has subcommands gives its app a `name`."""

_HELP = """Find how a network path loses packets, why, and what that costs TCP.

Example: lossprint analyze transfer.pcap --out results
"""


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"lossprint {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Makes the program a group of commands, even when only one of them is loaded."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """The program with these commands."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(help=_HELP)(_root)
    for name in names:
        app.add_typer(import_module(f"lossprint.cli.{name}").app)
    return app


def _unwind(number: int, _frame: FrameType | None) -> None:
    """Leave through every `finally`, so that labs and remote programs are cleaned up."""
    raise SystemExit(128 + number)


def main() -> None:
    """Run the command line."""
    terminal.listen()
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is not signal.SIG_IGN:  # nohup must keep working
            signal.signal(stop, _unwind)
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        build(asked or COMMANDS)(prog_name="lossprint")
    except BrokenPipeError:
        # The reader, such as `head`, has what it wanted. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except LossprintError as error:
        terminal.fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        terminal.fail(f"{where}{error.strerror or error}. Check the path, its permissions and the free space.")
