"""One module for each simulator or emulator that a model is exported to, and the list of them by name."""

from lossprint.models.export.target import Target
from lossprint.models.export.targets import inet, mahimahi, matrices, mininet, netem, ns2, ns3, trace

TARGETS: dict[str, Target] = {
    "ns2": Target(ns2.export, "needed", varies_delay=True, varies_capacity=True),
    "ns3": Target(ns3.export, "needed", varies_delay=True, varies_capacity=True),
    "netem": Target(netem.export, "optional", varies_delay=True, varies_capacity=True),
    "mininet": Target(mininet.export, "optional", varies_delay=True, varies_capacity=True),
    "mahimahi": Target(mahimahi.export, "optional", varies_capacity=True),
    "inet": Target(inet.export, "needed", varies_delay=True, varies_capacity=True),
    "trace": Target(trace.export, "none"),
    "matrices": Target(matrices.export, "none"),
}
