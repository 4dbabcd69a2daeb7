"""`lossprint paths`."""

import json
from operator import itemgetter

import typer

from lossprint.base.estimate import plain
from lossprint.base.units import show_percent, show_rate
from lossprint.cli.commands.tables.printing import CaptureArgument, ForPeople, ReceiverOption, View, shown
from lossprint.cli.common import Format, FormatOption
from lossprint.cli.shortcut import write_out

app = typer.Typer()

_LOW, _HIGH = shown("loss_rate_low", show_percent), shown("loss_rate_high", show_percent)
_VIEW: View = {
    "from": itemgetter("src"),
    "to": itemgetter("dst"),
    "over": itemgetter("protocol"),
    "flows": itemgetter("flows"),
    "segments": itemgetter("segments"),
    "lost": lambda row: row["lost_segments"] or "unknown",
    "loss rate": shown("loss_rate", show_percent),
    "90% interval": lambda row: f"{_LOW(row)} to {_HIGH(row)}" if row["loss_rate"] else "-",
    "goodput": shown("goodput_bps", show_rate),
    "limit": itemgetter("limit"),
}


@app.command()
def paths(capture: CaptureArgument, receiver: ReceiverOption = None, style: FormatOption = Format.TABLE) -> None:
    """Rank a capture's pairs of hosts, the most lossy first.

    The order allows for chance: one loss in three packets comes after 16 in 223.

    Example: lossprint paths server.pcap
    """
    from lossprint.workflows.captures import paths

    table = paths(capture, receiver=receiver or None)
    table = table.astype({"lost_segments": "Int64"})  # A count, even beside one that is unknown.
    if style is Format.JSON:
        write_out(("[" + ",\n".join(json.dumps(plain(row)) for row in table.to_dict("records")) + "]\n").encode())
    elif style is Format.CSV:
        write_out(table.to_csv(index=False).encode())
    elif table.empty:
        print("No paths found.")
    else:
        ForPeople(_VIEW).write(table.to_csv(index=False).encode())
