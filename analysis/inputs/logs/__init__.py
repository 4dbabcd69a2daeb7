"""What probing programs print, one module a program. Each has `read`, which gives None for any other's output.

A reader takes `lines`, fills in a `run` for each start of its program, and hands those to `readings`.
"""

from collections.abc import Callable

from lossprint.analysis.inputs.logs import cisco, fping, irtt, mikrotik, mtr_raw, mtr_report, ping, windows_ping
from lossprint.analysis.inputs.source import Reading, Source

READERS: tuple[Callable[[Source], list[Reading] | None], ...] = (
    ping.read,
    windows_ping.read,
    cisco.read,
    mikrotik.read,
    irtt.read,
    mtr_raw.read,
    mtr_report.read,
    fping.read,
)
"""In the order in which they are tried."""
