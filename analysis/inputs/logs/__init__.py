"""What probing programs print, one module a program. Each has `read`, which gives None for any other's output."""

from collections.abc import Callable

from lossprint.analysis.inputs.logs import ping
from lossprint.analysis.inputs.source import Reading, Source

READERS: tuple[Callable[[Source], list[Reading] | None], ...] = (ping.read,)
"""In the order in which they are tried."""
