"""How a link is shared, and what parallel streams cost the other flows on it."""

import math

from lossprint.base.errors import LossprintError
from lossprint.models.throughput.checks import AtLeastOne, NonNegative, Positive, Several, Streams, checked
from lossprint.models.throughput.parallel import Scheme, parallel_gain


@checked
def jain_index(*, rates: Several[NonNegative]) -> float:
    """Jain's index of fairness: 1 when all n rates are equal, and 1/n when one takes everything."""
    largest = max(rates)
    if not largest:
        raise LossprintError("jain_index: every rate is zero, so nothing was shared. Give at least one rate above 0.")
    shares = [rate / largest for rate in rates]
    return math.fsum(shares) ** 2 / (len(shares) * math.fsum(share**2 for share in shares))


@checked
def link_utilisation(*, rates_bps: Several[NonNegative], capacity_bps: Positive) -> float:
    """The share of a link that these flows use. Count headers in both arguments or in neither."""
    return math.fsum(rates_bps) / capacity_bps


@checked
def share_taken(*, before_bps: Positive, after_bps: NonNegative) -> float:
    """The share of their throughput that competing flows lost. It is negative if they gained."""
    return 1 - after_bps / before_bps


@checked
def fair_share_taken(
    *, streams: Streams, competing_flows: Streams, scheme: Scheme = "unmodified", j: AtLeastOne = 1.0
) -> float:
    """The `share_taken` to expect when a transfer on a full link goes from one normal stream to several.

    It assumes that all flows are Reno-like, with one round-trip time and one chance of loss for each packet.
    """
    gain = parallel_gain(streams=streams, scheme=scheme, j=j)
    return share_taken(before_bps=1 / (competing_flows + 1), after_bps=1 / (competing_flows + gain))
