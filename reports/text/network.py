"""A path besides its loss: how it varies, what had to be assumed of it, and the option that sets that."""

from dataclasses import replace

from lossprint.base.units import show_rate, show_seconds
from lossprint.models.export.course import Course, step_s
from lossprint.models.export.network import Assumption, Network
from lossprint.models.export.target import Target
from lossprint.reports.text.numbers import listed, show, show_estimate
from lossprint.schema.model import CapacityOverTime, Delay, Levels, PathFacts, Varying
from lossprint.schema.summary.path import MeasuredPath


def variation(path: MeasuredPath) -> list[str]:
    """What was measured of the round trip and the capacity over time, where either is worth a sentence."""
    sentences = []
    if (delay := path.delay) and delay.varies:
        sentences.append(f"The round trip is {_span(delay.rtt_s, 'seconds')}{_lasting(delay)}.")
        if rise_s := delay.rise_before_loss_s.value:
            rise = delay.rise_before_loss_s
            size = rise if rise_s > 0 else replace(rise, value=-rise_s, low=-(rise.high or 0), high=-(rise.low or 0))
            sentences.append(
                f"Just before a loss it is {show_estimate(size, 'seconds')} {'longer' if rise_s > 0 else 'shorter'}."
            )
    if capacity := path.capacity_over_time:
        sentences.append(f"The capacity changes: it is {_span(capacity.rate_bps, 'rate')}{_lasting(capacity)}.")
    return sentences


def _span(levels: Levels, style: str) -> str:
    low, median, high = (show(level, style) for level in (levels.p5, levels.p50, levels.p95))
    return f"{median} at the median, and {low} to {high} nine tenths of the time"


def _lasting(figure: Varying) -> str:
    return f"; a change lasts about {show(figure.persistence_s, 'seconds')}" if figure.persistence_s.value else ""


def assumptions(network: Network) -> list[str]:
    """A sentence for each figure that was neither measured nor given, and one if the link is steadier than the path."""
    names = ["round trip"] * bool(network.delay) + ["capacity"] * bool(network.capacity)
    steady = f"The path's {listed(names)} varied, but this link is steady, at the least round trip and the mean rate."
    return [*_assumed(network).values(), *[steady] * network.varies]


def _assumed(network: Network) -> dict[Assumption, str]:
    rate = show_rate(network.capacity_bps)
    sentences: dict[Assumption, str] = {
        "capacity": f"The path's capacity is unknown, so {rate} is assumed; set --rate.",
        "capacity never reached": f"The measurement never filled the path, so {rate}, "
        "twice the most that it showed, is assumed; set --rate.",
        "rtt": f"The round-trip time is unknown, so {show_seconds(network.rtt_s)} is assumed; set --rtt.",
        "queue": f"The buffer is unknown, so {network.queue_packets:,} packets are assumed; set --queue-packets.",
    }
    return {figure: sentences[figure] for figure in network.assumed}


def exported_path(path: PathFacts, network: Network, target: Target) -> list[str]:
    """The link that an export has, for the head of each of its files."""
    if target.link == "none":
        return []
    assumed = _assumed(network)
    varying = " That round trip is the least of one that varied." * bool(network.delay)
    varying += " That rate is the mean of one that varied." * bool(network.capacity)
    if target.link == "needed" or network.knows_capacity:
        return [f"Path: {network.description}.{varying}", *assumed.values()]
    least = f", only that it is at least {show_rate(path.capacity_bps)}" if path.capacity_bps else ""
    return [
        f"Path: {show_seconds(network.rtt_s)} round trip{' (assumed)' * ('rtt' in assumed)}, not shaped.{varying}",
        f"The capacity was not measured{least}, so there is no bottleneck; for one, set --rate, and for its buffer, "
        "set --queue-packets.",
        *([assumed["rtt"]] if "rtt" in assumed else []),
    ]


def exported_variation(path: PathFacts, network: Network, target: Target, course: Course | None) -> list[str]:
    """What an export keeps of the round trip and the capacity over time, and what it leaves out."""
    sentences = []
    if path.delay and path.delay.varies:
        sentences += _delay_kept(path.delay, network, target, course)
    if path.capacity_over_time:
        sentences.append(_capacity_kept(path.capacity_over_time, network, target))
    if course and (course.way_back_s or course.capacity_bps):
        sentences.append(f"Those changes are drawn for {show_seconds(course.length_s)}; --seed gives others.")
    return sentences


def _delay_kept(delay: Delay, network: Network, target: Target, course: Course | None) -> list[str]:
    span, relation = _span(delay.rtt_s, "seconds"), "the round trip's change just before losses"
    if not (network.delay and target.varies_delay):
        how = "; the median is played" if network.delay and target.link != "none" else ""
        related = ", and its change just before losses" if delay.rise_before_loss_s.value else ""
        return [f"Left out: the variation of the round trip{related}. It was {span}{how}."]
    often = show_seconds(step_s(delay)) + ("" if delay.interval_s else " (assumed)")
    sentences = [
        f"Kept: the round trip, which is {span}{_lasting(delay)}. It changes every {often} on the way back, so ACKs "
        "may overtake each other but data never does."
    ]
    if delay.rise_before_loss_s.value:
        sentences.append(
            f"Kept: {relation}, where a lossy spell begins." if course and course.loss else f"Left out: {relation}."
        )
    return sentences


def _capacity_kept(capacity: CapacityOverTime, network: Network, target: Target) -> str:
    span = _span(capacity.rate_bps, "rate")
    if network.capacity and target.varies_capacity:
        return f"Kept: the capacity, which is {span}{_lasting(capacity)}."
    return f"Left out: the variation of the capacity. It was {span}."
