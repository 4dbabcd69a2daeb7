"""`lossprint losses`."""

from operator import itemgetter

import typer

from lossprint.base.units import show_bytes, show_seconds
from lossprint.cli.commands.tables.printing import (
    CaptureArgument,
    ReceiverOption,
    View,
    endpoint,
    print_capture_table,
    shown,
)
from lossprint.cli.common import Format, FormatOption

app = typer.Typer()

_VIEW: View = {
    "time": itemgetter("time"),
    "from": lambda row: endpoint(row, "src"),
    "to": lambda row: endpoint(row, "dst"),
    "seq": itemgetter("seq"),
    "length": itemgetter("length"),
    "attempt": itemgetter("attempt"),
    "evidence": itemgetter("evidence"),
    "flight": shown("flight_bytes", show_bytes),
    "RTT": shown("rtt_s", show_seconds),
}


@app.command()
def losses(capture: CaptureArgument, receiver: ReceiverOption = None, style: FormatOption = Format.TABLE) -> None:
    """List every TCP segment and UDP datagram that a capture shows to be lost.

    Each row is one transmission that did not arrive, dated by when it was sent. CSV and JSON have more columns.

    Example: lossprint losses sender.pcap --receiver receiver.pcap --format csv
    """
    print_capture_table("losses", capture, receiver, style, _VIEW)
