"""What had to be assumed of a model's path, and the option that sets it."""

from lossprint.base.units import show_rate, show_seconds
from lossprint.models.export.network import Assumption, Network


def assumptions(network: Network) -> list[str]:
    """A sentence for each figure that was neither measured nor given."""
    rate = show_rate(network.capacity_bps)
    sentences: dict[Assumption, str] = {
        "capacity": f"The path's capacity is unknown, so {rate} is assumed; set --rate.",
        "capacity never reached": f"The measurement never filled the path, so {rate}, "
        "twice the most that it showed, is assumed; set --rate.",
        "rtt": f"The round-trip time is unknown, so {show_seconds(network.rtt_s)} is assumed; set --rtt.",
        "queue": f"The buffer is unknown, so {network.queue_packets:,} packets are assumed; set --queue-packets.",
    }
    return [sentences[figure] for figure in network.assumed]
