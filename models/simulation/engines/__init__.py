"""The engines, by name. A new one is a subclass of `Engine` and a line here."""

from collections.abc import Sequence

from lossprint.base.errors import LossprintError
from lossprint.base.names import one_of
from lossprint.base.progress import note
from lossprint.models.simulation.engine import Engine
from lossprint.models.simulation.engines import lab, ns2, ns3, virtual
from lossprint.models.simulation.trial import Trial

ENGINES: dict[str, Engine] = {
    "virtual": virtual.VirtualEngine(),
    "ns2": ns2.Ns2(),
    "ns3": ns3.Ns3(),
    "lab": lab.LabEngine(),
}


def engine_named(name: str) -> Engine:
    """The engine that a user asked for."""
    return ENGINES[one_of("engine", name, ENGINES)]


def default_engine(trials: Sequence[Trial] = ()) -> str:
    """The name of the engine for a user who asked for none: `virtual` if it can run these here, and else `ns2`."""
    try:
        ENGINES["virtual"].check(trials)
    except LossprintError as error:
        note(f"{str(error).removesuffix(virtual.OTHERS)} So ns-2 is used, whose TCP is not Linux's.")
        return "ns2"
    return "virtual"
