"""What probing programs print, one module a program. Each has `read`, which gives None for any other's output.

A reader takes `lines`, fills in a `run` for each start of its program, and hands those to `readings`.
"""

from collections.abc import Callable

from lossprint.analysis.inputs.logs import cisco, fping, irtt, mikrotik, mtr_raw, mtr_report, ping, windows_ping
from lossprint.analysis.inputs.source import Reading, Source

READERS: dict[str, Callable[[Source], list[Reading] | None]] = {
    "ping": ping.read,
    "Windows's ping": windows_ping.read,
    "Cisco's ping": cisco.read,
    "MikroTik's ping": mikrotik.read,
    "irtt": irtt.read,
    "mtr --raw": mtr_raw.read,
    "mtr": mtr_report.read,
    "fping": fping.read,
}
"""In the order in which they are tried."""
