"""One module for each simulator or emulator that a model is exported to, and the list of them by name."""

from collections.abc import Callable

from lossprint.models.export.target import Rendering, Source
from lossprint.models.export.targets import inet, mahimahi, matrices, mininet, netem, ns2, ns3, trace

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
