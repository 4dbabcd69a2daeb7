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
    "kind": lambda row: row["protocol" if row["numbering"] == "none" else "numbering"],
    "seen at": itemgetter("side"),
    "payload": shown("payload_bytes", show_bytes),
    "segments": itemgetter("segments"),
    "lost": lambda row: row["lost_segments"] or "unknown",
    "loss rate": lambda row: shown("lost_segments", lambda n: show_percent(n / max(int(row["segments"]), 1)))(row),
    "resent": lambda row: row["retransmissions"] if row["protocol"] == "tcp" else "-",
    "mean RTT": shown("rtt_mean_s", show_seconds),
    "goodput": lambda row: "control" if row["control"] == "true" else shown("goodput_bps", show_rate)(row),
}


@app.command()
def flows(capture: CaptureArgument, receiver: ReceiverOption = None, style: FormatOption = Format.TABLE) -> None:
    """List a capture's TCP and UDP flows with their losses, round-trip times and goodput.

    A flow is one direction of a connection that carried data, or a stream of iperf's UDP or of RTP. Other UDP is
    listed with --receiver. CSV and JSON have more columns.

    Example: lossprint flows transfer.pcap.gz
    """
    print_capture_table("flows", capture, receiver, style, _VIEW)
