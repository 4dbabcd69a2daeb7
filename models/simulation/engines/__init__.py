"""The engines, by name. A new one is a subclass of `Engine` and a line here."""

from lossprint.base.names import one_of
from lossprint.models.simulation.engine import Engine
from lossprint.models.simulation.engines import lab, ns2, ns3

ENGINES: dict[str, Engine] = {"ns2": ns2.Ns2(), "ns3": ns3.Ns3(), "lab": lab.LabEngine()}


def engine_named(name: str) -> Engine:
    """The engine that a user asked for."""
    return ENGINES[one_of("engine", name, ENGINES)]
