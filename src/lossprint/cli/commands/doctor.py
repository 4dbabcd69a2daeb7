"""`lossprint doctor`."""

import csv
import dataclasses
import json
import sys
from typing import Annotated

import typer

from lossprint.cli.commands.measure import SshConfigOption
from lossprint.cli.common import Format, FormatOption, print_table

app = typer.Typer()


@app.command()
def doctor(
    host: Annotated[
        str | None, typer.Argument(metavar="[HOST]", help="local or an SSH host. Without it, this installation.")
    ] = None,
    ssh_config: SshConfigOption = None,
    output_format: FormatOption = Format.TABLE,
) -> None:
    """Say what this machine or a host lacks, and how to get it.

    It sends no test traffic. With a HOST, the exit status is 1 if that host cannot take part in a run.

    Example: lossprint doctor alice@far.example.net
    """
    from lossprint.workflows.doctor import doctor

    checks = doctor(host, ssh_config=ssh_config)
    rows = [dataclasses.asdict(check) for check in checks]
    if output_format is Format.JSON:
        print(json.dumps(rows, indent=2))
    elif output_format is Format.CSV:
        writer = csv.DictWriter(sys.stdout, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
    else:
        states = ("ok" if check.ok else "MISSING" if check.required else "limited" for check in checks)
        print_table(["check", "state", "detail"], [(c.name, s, c.detail) for c, s in zip(checks, states, strict=True)])
    if any(check.required and not check.ok for check in checks):
        raise typer.Exit(1)
