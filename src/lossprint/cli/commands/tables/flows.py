"""`lossprint flows`."""

from operator import itemgetter

import typer

from lossprint.base.units import show_bytes, show_percent, show_rate, show_seconds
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
    "flow": itemgetter("flow"),
    "from": lambda row: endpoint(row, "src"),
    "to": lambda row: endpoint(row, "dst"),
    "seen at": itemgetter("side"),
    "payload": shown("payload_bytes", show_bytes),
    "segments": itemgetter("segments"),
    "lost": itemgetter("lost_segments"),
    "loss rate": lambda row: show_percent(int(row["lost_segments"]) / max(int(row["segments"]), 1)),
    "resent": itemgetter("retransmissions"),
    "mean RTT": shown("rtt_mean_s", show_seconds),
    "goodput": lambda row: "control" if row["control"] == "true" else shown("goodput_bps", show_rate)(row),
}


@app.command()
def flows(capture: CaptureArgument, receiver: ReceiverOption = None, style: FormatOption = Format.TABLE) -> None:
    """List a capture's TCP flows with their losses, round-trip times and goodput.

    A flow is one direction of a connection that carried data. CSV and JSON have more columns.

    Example: lossprint flows transfer.pcap.gz
    """
    print_capture_table("flows", capture, receiver, style, _VIEW)
