"""Nested Mahimahi shells. They offer independent loss, and outages in which everything is lost."""

import math

import numpy as np
from scipy import optimize

from lossprint.models.export.gemodel import independent_chance
from lossprint.models.export.render import decimal
from lossprint.models.export.target import Nearest, Note, Rendering, Source
from lossprint.models.loss.play.steady import Behaviour

_OPPORTUNITY_BITS = 12_000
_FEWEST_OPPORTUNITIES = 1000
"""In one turn of a delivery schedule, so that rounding moves the rate by under 0.1%."""


def export(source: Source) -> Rendering:
    """A script that runs a command behind the path, and the link's delivery schedule."""
    nearest = None
    notes: list[Note] = []
    if (chance := independent_chance(source.process)) is not None:
        loss = f"mm-loss uplink {decimal(chance, 14)}"
    else:
        loss, nearest = _nearest(source)
        if loss.startswith("mm-onoff") or source.process.clock == "time":
            notes.append("one packet rate")
    delay_ms = round(1000 * source.network.rtt_s / 2)
    if not math.isclose(delay_ms, 1000 * source.network.rtt_s / 2, rel_tol=0.05):
        notes.append("rounded delay")
    files = source.fill("mahimahi", "path.sh", "example.sh", loss=loss, delay_ms=delay_ms)
    files["link.trace"] = _schedule(source.network.capacity_bps)
    return Rendering(files=files, run="sh example.sh", nearest=nearest, notes=notes, rtt_ms=2 * delay_ms)


def _nearest(source: Source) -> tuple[str, Nearest]:
    """Outages, unless the model has no bursts, or bursts far smaller than what the shortest outage loses."""
    wanted = source.behaviour
    independent = f"mm-loss uplink {decimal(wanted.loss_rate, 14)}", Nearest("independent", source.independent)
    if not source.bursty:
        return independent
    off_ms, outages = _outages(source)
    if outages.mean_burst_size / wanted.mean_burst_size > wanted.mean_burst_size / source.independent.mean_burst_size:
        return independent
    on_ms = off_ms * (1 - wanted.loss_rate) / wanted.loss_rate
    return f"mm-onoff uplink {_argument_s(on_ms)} {_argument_s(off_ms)}", Nearest("outages", outages)


def _outages(source: Source) -> tuple[float, Behaviour]:
    """The mean outage, in the whole milliseconds that Mahimahi counts, that comes nearest to the burst size."""
    wanted, packets_per_ms = source.behaviour, source.packet_rate_per_s / 1000

    def outage(off_ms: float) -> tuple[float, float]:
        """Packets lost in an outage that hits any, and the chance that the next such one joins the same burst."""
        goes_on = off_ms / (1 + off_ms)
        # An outage of n milliseconds hits a packet with chance min(1, n * packets_per_ms); n is geometric from 0.
        whole = math.floor(1 / packets_per_ms)
        hits = packets_per_ms * off_ms * (1 - goes_on**whole) + (1 - whole * packets_per_ms) * goes_on ** (whole + 1)
        size = packets_per_ms * off_ms / hits
        start = wanted.loss_rate / size / max(1 - wanted.loss_rate, 1e-9)
        return size, 1 - (1 - min(start, 1 - 1e-9)) ** (math.ceil(source.threshold_packets) - 2)

    def burst_size(off_ms: float) -> float:
        size, joins = outage(off_ms)
        return size / max(1 - joins, 1e-9)

    best = optimize.minimize_scalar(
        lambda log_ms: math.log(burst_size(math.exp(log_ms)) / wanted.mean_burst_size) ** 2,
        bounds=(math.log(0.01), math.log(1 + 2 * wanted.mean_burst_size / packets_per_ms)),
    )
    off_ms = math.exp(best.x)
    size, joins = outage(off_ms)
    total, apart = burst_size(off_ms), size / wanted.loss_rate
    joined_gaps = joins / max(1 - joins, 1e-9)
    return off_ms, Behaviour(
        loss_rate=wanted.loss_rate,
        mean_burst_size=total,
        within_gap_packets=1 + joined_gaps * (source.threshold_packets / 2 - 1) / max(total - 1, 1e-9),
        between_spread=apart / (apart + source.threshold_packets),
    )


def _argument_s(mean_ms: float) -> str:
    """The mean of the exponential time that has this mean once Mahimahi has cut it down to whole milliseconds."""
    return decimal(1e-3 / math.log1p(1 / mean_ms))


def _schedule(capacity_bps: float) -> str:
    """The milliseconds at which 1,500 bytes may leave. Mahimahi starts again after the last."""
    per_ms = capacity_bps / _OPPORTUNITY_BITS / 1000
    period_ms = math.ceil(_FEWEST_OPPORTUNITIES / per_ms)
    count = round(period_ms * per_ms)
    return "".join(f"{ms}\n" for ms in -(-np.arange(1, count + 1) * period_ms // count))
