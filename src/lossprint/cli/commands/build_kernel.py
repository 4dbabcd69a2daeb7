"""`lossprint build-kernel`."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def build_kernel(
    source: Annotated[
        Path | None,
        typer.Option(metavar="TARBALL", help="The source of Linux. By default, the distribution's package is fetched."),
    ] = None,
) -> None:
    """Build the kernel of the virtual engine, which runs Linux's TCP faster than real time.

    It takes about six CPU minutes, once, and needs no root. The kernel is kept in ~/.cache/lossprint, or under
    XDG_CACHE_HOME.

    Example: lossprint build-kernel
    """
    from lossprint.collectors.lab.virtual_time.build import build_kernel
    from lossprint.collectors.lab.virtual_time.run import guest_release

    kernel = build_kernel(source)
    typer.echo(f"Linux {guest_release()} is ready, in {kernel}")
