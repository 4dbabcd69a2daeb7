"""What goes with the formulas' figures."""

from lossprint.base.units import show_percent, show_rate, show_seconds
from lossprint.models.throughput.forecast import Caveat

CAVEATS: dict[Caveat, str] = {
    "ignores timeouts": "too high: it leaves out timeouts",
    "ignores own loss": "leaves out the path's own loss",
    "uncapped": "needs the link's rate or a window to cap the chain",
}
NEVER_FILLED = "The model's link never filled, so its rate is unknown and nothing caps these figures. Give --rate."


def path_line(*, rtt_s: float, mss_bytes: float, rate_bps: float | None) -> str:
    """The path that the figures are for."""
    link = f"link {show_rate(rate_bps)}" if rate_bps else "link rate unknown"
    return f"RTT {show_seconds(rtt_s)}, segments of {mss_bytes:g} bytes, {link}"


def streams_line(utilisation: float, streams: int) -> str:
    """The N-socket formula's stream count, with what it assumes."""
    return (
        f"Streams needed for {show_percent(utilisation)} of the link, if its queue is small, causes "
        f"all loss and cuts one flow at a time: {streams}"
    )


def fluid_title(policy: str) -> str:
    """The heading of the fluid model's table."""
    return f"Fluid model under the {policy} policy, in fractions of the link"
