"""A `tc` script for Linux's netem."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.export.course import Course, changes_per_s, check_changes, loss_steps
from lossprint.models.export.gemodel import exact_gemodel, independent_chance, nearest_gemodel
from lossprint.models.export.network import Network
from lossprint.models.export.render import csv_text, decimal
from lossprint.models.export.target import Nearest, Note, Rendering, Source
from lossprint.models.loss.play.shares import expected_visits, loss_rate

MOST_CHANGES_PER_S = 200
"""Beyond this, the time that `tc` takes for a change is no longer small beside a spell."""

_RESOLUTION = 2**-32
_ETHERNET_HEADER_BYTES = 14
_NO_LIMIT = 1_000_000

_LONGEST_S = 86_400
_AMPLE_CHANGES = 30_000
_AMPLE_LOSSES = 500_000
_TRIES, _NEAR = 32, 0.03


@dataclass(frozen=True, kw_only=True)
class Netem:
    """netem's arguments for each direction of a path, and the player that changes them, if any do."""

    data: str
    acks: str
    player: dict[str, str]
    nearest: Nearest | None
    notes: list[Note]
    course: Course

    def rendering(self, files: dict[str, str], run: str) -> Rendering:
        """With the files that set netem up."""
        return Rendering(files=files | self.player, run=run, nearest=self.nearest, notes=self.notes, course=self.course)


def export(source: Source) -> Rendering:
    """The script for a router, and an example that builds one from network namespaces."""
    netem = netem_of(source)
    return netem.rendering(source.fill("netem", "netem.sh", "example.sh", netem=netem), "sudo sh example.sh")


def netem_of(source: Source) -> Netem:
    """The arguments that come nearest to the model and its path."""
    process, network = source.process, source.network
    notes: list[Note] = []
    if source.has_spells and expected_visits(process, 1) <= MOST_CHANGES_PER_S:
        source = _typical(replace(source, duration_s=_schedule_length_s(source)))
        course, loss = source.course(with_loss=True), f"random {decimal(100 * loss_rate(process))}%"
        nearest = None if process.script else source.sampled(source.sample(), "schedule")
    else:
        course, (loss, nearest) = source.course(), _loss(source)
        if process.clock == "time" and nearest:
            notes.append("too fast" if source.has_spells else "counts packets")
        if network.capacity and loss.startswith("gemodel"):
            notes.append("chain restarts")
        notes += source.unkept
    if process.scope == "flow" and (course.loss or loss.startswith("gemodel")):
        notes.append("one chain")

    usual = {name: decimal(values[0], digits) for name, (values, digits) in _link(network, np.zeros(1), None).items()}
    delay = f"delay {decimal(1e6 * network.rtt_s / 2, 0)}us"
    shaping = f" rate {{rate_bit}}bit -{_ETHERNET_HEADER_BYTES}" if network.knows_capacity else ""
    data = f"limit {{limit}} {delay}{shaping} loss "
    most_acks = _NO_LIMIT if network.varies or not network.knows_capacity else max(2 * int(usual["limit"]), 1000)
    acks, player = f"limit {most_acks} delay {{way_back_us}}us", {}
    if course.loss or network.varies:
        changing = (
            {"data": data + ("random {loss_percent}%" if course.loss else loss)}
            if course.loss or network.capacity
            else {}
        )
        changing |= {"acks": acks} if network.delay else {}
        player = source.fill("netem", "player.py", changing=changing, length_s=course.length_s)
        player["schedule.csv"] = _schedule(network, course, "".join(changing.values()))
        notes.append("player")
    return Netem(
        data=data.format(**usual) + loss,
        acks=acks.format(**usual),
        player=player,
        nearest=nearest,
        notes=notes,
        course=course,
    )


def _schedule_length_s(source: Source) -> float:
    """The schedule repeats, so it is made long enough to hold rare spells too, and ends where a cycle or trace does."""
    process = source.process
    if process.script:
        return sum(process.script)
    ample_s = min(
        _AMPLE_CHANGES / (expected_visits(process, 1) + changes_per_s(source.network)),
        _AMPLE_LOSSES / (source.packet_rate_per_s * source.behaviour.loss_rate),
    )
    length_s = max(source.duration_s, round(min(ample_s, _LONGEST_S)))
    return math.ceil(length_s / process.period) * process.period if process.period else length_s


def _typical(source: Source) -> Source:
    """A few long spells can make much of a sample's loss, and repeating it would keep that error for good.

    So of several samples that the seed picks, this takes the first or the nearest with the model's loss rate.
    """
    check_changes(expected_visits(source.process, source.duration_s))
    errors: dict[int, float] = {}
    for seed in np.random.default_rng(source.seed).integers(2**63, size=_TRIES).tolist():
        times_s, chances = loss_steps(source.process, source.duration_s, seed)
        rate = float(chances @ np.diff(times_s, append=source.duration_s)) / source.duration_s
        errors[seed] = abs(rate / source.behaviour.loss_rate - 1)
        if errors[seed] < _NEAR:
            break
    return replace(source, seed=min(errors, key=errors.__getitem__))


def _link(network: Network, times_s: Floats, course: Course | None) -> dict[str, tuple[Floats, int]]:
    """The link's arguments at these times, or without a course its usual ones, with their decimals."""
    rates, back_s = (
        np.full(len(times_s), network.capacity_bps),
        np.full(len(times_s), network.usual_rtt_s - network.rtt_s / 2),
    )
    if course and course.capacity_bps:
        rates = course.capacity_bps.at(times_s)
    if course and course.way_back_s:
        back_s = course.way_back_s.at(times_s)
    # netem's limit counts the packets that it is delaying, as well as those that wait for the link.
    limits = network.queue_packets + np.round(rates / (8 * network.packet_bytes) * network.rtt_s / 2)
    return {
        "limit": (limits if network.knows_capacity else np.full(len(times_s), _NO_LIMIT), 0),
        "rate_bit": (rates, 0),
        "way_back_us": (1e6 * np.maximum(back_s, 0), 0),
    }


def _schedule(network: Network, course: Course, arguments: str) -> str:
    """A column for each blank in the arguments."""
    times_s = course.times_s
    columns = _link(network, times_s, course) | (
        {"loss_percent": (100 * course.loss.at(times_s), 8)} if course.loss else {}
    )
    return csv_text(
        {"time": (times_s, 6)} | {name: each for name, each in columns.items() if f"{{{name}}}" in arguments}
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
