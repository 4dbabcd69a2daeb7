"""Which runs `measure` makes, in what order, and when it stops."""

import itertools
import math
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError

from lossprint.base.errors import LossprintError
from lossprint.base.estimate import Estimate
from lossprint.base.units import show_bytes, show_seconds
from lossprint.collectors.lab.congestion.schemes import parse
from lossprint.models.loss.model import Model
from lossprint.schema.run import RunRecord
from lossprint.schema.settings import MAX_DURATION_S, MAX_STREAMS, RunSettings

MAX_POINTS = 1000

_RULES = {
    "streams": f"A stream count is a whole number from 1 to {MAX_STREAMS}",
    "duration_s": f"The duration is a whole number of seconds from 1 to {MAX_DURATION_S:,}",
    "congestion_control": "A congestion control has a name like reno, cubic or fractional:4",
    "rate_cap_bps": "A rate cap is from 10 kb/s to 1 Tb/s",
    "window_bytes": "A window is from 4 KiB to 512 MiB",
    "port": "A port is from 1 to 65535",
}


def sweep_points(streams: Sequence[int], rate_caps_bps: Sequence[float | None], **shared: Any) -> list[RunSettings]:
    """The settings for each stream count at each rate cap."""
    parse(shared["congestion_control"])  # refuses a bad number before any host is troubled
    counts, caps = dict.fromkeys(streams), dict.fromkeys(rate_caps_bps)
    if not 0 < len(counts) * len(caps) <= MAX_POINTS:
        raise LossprintError(f"A sweep has from 1 to {MAX_POINTS:,} pairs of a stream count and a rate cap.")
    try:
        return [
            RunSettings(streams=count, rate_cap_bps=cap, **shared) for count, cap in itertools.product(counts, caps)
        ]
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        rule = _RULES.get(name, f"{name}: {first['msg']}")
        raise LossprintError(f"{rule}, not {first['input']!r}.") from None


def shuffled_repeats(points: Sequence[RunSettings], seed: int) -> Iterator[list[RunSettings]]:
    """Every point once a repeat, in a new order, so that a drift in the path is not taken for an effect of streams."""
    generator = random.Random(seed)
    while True:
        yield generator.sample(points, len(points))


@dataclass
class Budget:
    """The time and traffic that a measurement may use."""

    time_s: float | None = None
    traffic_bytes: int | None = None
    _began: float = field(default_factory=time.monotonic)
    _sent_bytes: int = 0
    _fastest_bps: float = 0.0

    def spend(self, record: RunRecord) -> None:
        """Count a finished run."""
        self._sent_bytes += record.sent_bytes
        self._fastest_bps = max(self._fastest_bps, 8 * record.sent_bytes / record.settings.duration_s)

    def spend_on_failure(self, settings: RunSettings, sending_s: float) -> None:
        """Count a run that failed after sending for so long."""
        self._sent_bytes += round(self._expected_bytes(settings) * sending_s / settings.duration_s)

    def left_s(self) -> float:
        """The time that is left."""
        return math.inf if self.time_s is None else self.time_s - (time.monotonic() - self._began)

    def objection(self, settings: RunSettings) -> str | None:
        """Why this run does not fit, or None if it does."""
        if self.time_s is not None and settings.duration_s > math.ceil(self.left_s()):
            return f"the next run would pass the time budget of {show_seconds(self.time_s)}"
        if self.traffic_bytes is not None and self._sent_bytes + self._expected_bytes(settings) > self.traffic_bytes:
            return f"the next run would pass the traffic budget of {show_bytes(self.traffic_bytes)}"
        return None

    def _expected_bytes(self, settings: RunSettings) -> int:
        """At the run's cap, or without one at the fastest rate so far. Nothing tells that of a first run."""
        rate_bps = settings.streams * settings.rate_cap_bps if settings.rate_cap_bps else self._fastest_bps
        return round(rate_bps * settings.duration_s / 8)


def precision_of(model: Model) -> float:
    """How far the widest interval of the model's summary reaches, as a share of its figure. Infinite without one."""
    if model.family is None:
        return math.inf
    summary = model.summary
    rate, between = (
        (summary.losses_per_s, summary.between_bursts_s)
        if model.clock == "time"
        else (summary.loss_rate, summary.between_bursts_packets)
    )
    # A family without bursts has no figures for them, and then the rate says all.
    figures = [rate, *(figure for figure in (summary.mean_burst_size, between) if figure.low is not None)]
    return max(map(_reach, figures))


def repeats_to_add(repeats: float, reached: float, goal: float) -> int:
    """How many more repeats to make before looking again.

    Intervals narrow with the square root of the data. Early ones are rough, so the data at most triples.
    """
    return max(math.ceil(repeats * min((reached / goal) ** 2 - 1, 2)), 1)


def _reach(figure: Estimate) -> float:
    if not figure.value or figure.low is None or figure.high is None:
        return math.inf
    return max(figure.high - figure.value, figure.value - figure.low) / figure.value
