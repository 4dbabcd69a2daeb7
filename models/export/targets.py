"""The export targets by name."""

from collections.abc import Callable

from lossprint.models.export import inet, mahimahi, matrices, mininet, netem, ns2, ns3, trace
from lossprint.models.export.target import Rendering, Source

TARGETS: dict[str, Callable[[Source], Rendering]] = {
    "ns2": ns2.export,
    "ns3": ns3.export,
    "netem": netem.export,
    "mininet": mininet.export,
    "mahimahi": mahimahi.export,
    "inet": inet.export,
    "trace": trace.export,
    "matrices": matrices.export,
}
