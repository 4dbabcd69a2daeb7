"""A `tc` script for Linux's netem."""

from dataclasses import dataclass

from lossprint.base.errors import LossprintError
from lossprint.models.export.gemodel import exact_gemodel, independent_chance, nearest_gemodel
from lossprint.models.export.render import decimal
from lossprint.models.export.target import Nearest, Note, Rendering, Source

_RESOLUTION = 2**-32
_ETHERNET_HEADER_BYTES = 14


@dataclass(frozen=True, kw_only=True)
class Netem:
    """netem's arguments for each direction of a path."""

    data: str
    acks: str
    nearest: Nearest | None
    notes: list[Note]


def export(source: Source) -> Rendering:
    """The script for a router, and an example that builds one from network namespaces."""
    netem = netem_of(source)
    files = source.fill("netem", "netem.sh", "example.sh", netem=netem)
    return Rendering(files=files, run="sudo sh example.sh", nearest=netem.nearest, notes=netem.notes)


def netem_of(source: Source) -> Netem:
    """The arguments that come nearest to the model and its path."""
    loss, nearest = _loss(source)
    notes: list[Note] = []
    if source.process.scope == "flow" and loss.startswith("gemodel"):
        notes.append("one chain")
    if source.process.clock == "time":
        notes.append("counts packets")

    network = source.network
    delay = f"delay {decimal(1e6 * network.rtt_s / 2, 0)}us"
    # netem's limit counts the packets that it is delaying, as well as those that wait for the link.
    limit = network.queue_packets + round(network.packets_per_s * network.rtt_s / 2)
    rate = f"rate {decimal(network.capacity_bps, 0)}bit -{_ETHERNET_HEADER_BYTES}"
    return Netem(
        data=f"limit {limit} {delay} {rate} loss {loss}",
        acks=f"limit {max(2 * limit, 1000)} {delay}",
        nearest=nearest,
        notes=notes,
    )


def _loss(source: Source) -> tuple[str, Nearest | None]:
    if (chance := independent_chance(source.process)) is not None:
        return f"random {_percent(chance)}", None
    if chain := exact_gemodel(source.process):
        return f"gemodel {' '.join(map(_percent, chain))}", None
    if not source.bursty:
        return f"random {_percent(source.behaviour.loss_rate)}", Nearest("independent", source.independent)
    chain = nearest_gemodel(source.behaviour, source.threshold_packets)
    nearest = Nearest("gilbert_elliott", source.steady(chain.process()))
    return f"gemodel {' '.join(map(_percent, chain))}", nearest


def _percent(chance: float) -> str:
    if 0 < chance < _RESOLUTION:
        raise LossprintError(f"netem would round this model's chance of {chance:.2g} to zero. Export to ns2 or ns3.")
    return f"{decimal(100 * chance)}%"
