"""Parallel flows on a link that they do not fill (Hacker, Noble and Athey)."""

import math
from typing import Literal

from lossprint.models.throughput.checks import AtLeastOne, Fraction, Positive, Several, Streams, checked
from lossprint.models.throughput.single import mathis_bps
from lossprint.schema.process import Clock

Scheme = Literal["unmodified", "fractional", "combined"]


def increases(streams: int, scheme: Scheme, j: float = 1.0) -> list[float]:
    """The packets by which each stream's window grows in a round trip."""
    normal = {"unmodified": streams, "fractional": 0, "combined": 1}[scheme]
    return [1.0] * normal + [1 / (j * streams)] * (streams - normal)


@checked
def parallel_mathis_bps(
    *, mss_bytes: Positive, rtt_s: Positive, loss_event_rates: Several[Fraction], packets_per_ack: AtLeastOne = 1.0
) -> float:
    """The sum of `mathis_bps` over flows, each with its own loss event rate."""
    return sum(
        mathis_bps(mss_bytes=mss_bytes, rtt_s=rtt_s, loss_event_rate=rate, packets_per_ack=packets_per_ack)
        for rate in loss_event_rates
    )


@checked
def parallel_gain(
    *, streams: Streams, scheme: Scheme = "unmodified", clock: Clock = "packets", j: AtLeastOne = 1.0
) -> float:
    """The throughput of parallel streams over that of one normal stream.

    A fractional stream grows by 1/(j · streams) packets a round trip. The combined scheme is one normal stream and
    the rest fractional. On the `packets` clock each packet has a fixed chance of loss, and throughput goes with the
    square root of the growth. On the `time` clock each flow meets loss events at a fixed pace, and throughput goes
    with the growth itself, so that fractional streams gain nothing.
    """
    return math.fsum(math.sqrt(growth) if clock == "packets" else growth for growth in increases(streams, scheme, j))
