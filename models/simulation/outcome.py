"""What a trial measured, in the same form from every engine."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from lossprint.base.errors import LossprintError
from lossprint.models.simulation.trial import Trial

WHOLE_PATH = "path"
"""The link on which a transfer's data segments are counted, all copies, and its losses of every cause."""


class LinkCounts(NamedTuple):
    """What one direction of a link did."""

    arrived_packets: float
    dropped_packets: float
    sent_bytes: float


class Reading(NamedTuple):
    """An engine's counters at one moment, all counted from the start of the trial."""

    time_s: float
    delivered_bytes: Sequence[float]
    windows_packets: Sequence[float]
    links: Sequence[LinkCounts]
    """In the order of `Trial.watched`."""


class Period(BaseModel):
    """A stretch of a trial after its warm-up."""

    duration_s: float
    delivered_bytes: list[float]
    links: dict[str, LinkCounts]
    times_s: list[float] = []
    windows_packets: list[list[float]] = []
    """Every flow's window at each of `times_s`."""
    losses: list[tuple[float, int]] = []
    """The time and the flow."""

    @classmethod
    def joined(cls, periods: Sequence[Self]) -> Self:
        """Consecutive periods as one."""
        return cls(
            duration_s=sum(period.duration_s for period in periods),
            delivered_bytes=np.sum([period.delivered_bytes for period in periods], axis=0).tolist(),
            links={
                name: LinkCounts(*np.sum([period.links[name] for period in periods], axis=0).tolist())
                for name in periods[0].links
            },
            times_s=[time_s for period in periods for time_s in period.times_s],
            windows_packets=[windows for period in periods for windows in period.windows_packets],
            losses=[loss for period in periods for loss in period.losses],
        )

    def goodput_bps(self, flows: slice | Sequence[int] = slice(None)) -> float:
        """What these flows delivered, together."""
        return float(8 * np.array(self.delivered_bytes)[flows].sum() / self.duration_s)

    def utilisation(self, link: str, rate_bps: float) -> float:
        """The share of the time in which a link was sending."""
        return 8 * self.links[link].sent_bytes / (rate_bps * self.duration_s)

    def drop_rate(self, link: str) -> float:
        """The share of arriving packets that a link dropped."""
        return self.links[link].dropped_packets / max(self.links[link].arrived_packets, 1)


class Outcome(BaseModel):
    """A trial's measured time. A stored one may be cut into several periods."""

    format_version: Literal[1] = 1
    periods: Annotated[list[Period], Field(min_length=1)]
    fell_behind: str | None = None
    """How the lab's link failed to keep to real time, if it did."""

    @classmethod
    def of(
        cls,
        trial: Trial,
        readings: Sequence[Reading],
        losses: Sequence[tuple[float, int]],
        fell_behind: str | None = None,
    ) -> Self:
        """Leave out the warm-up."""
        kept = [reading for reading in readings if reading.time_s >= trial.warm_up_s - 1e-9]
        if len(kept) < 2:
            raise LossprintError("A trial stalled for all of its measured time. Run again with fewer --jobs.")
        return cls(periods=[_period(trial, kept, losses)], fell_behind=fell_behind)

    @classmethod
    def of_transfer(
        cls, duration_s: float, delivered_bytes: float, segments: int | None = None, losses_s: Iterable[float] = ()
    ) -> Self:
        """A replayed or measured transfer, as one period of one flow. Without a capture, `segments` is unknown."""
        losses = [(time_s, 0) for time_s in sorted(losses_s)]
        links = {WHOLE_PATH: LinkCounts(segments, len(losses), delivered_bytes)} if segments else {}
        return cls(
            periods=[Period(duration_s=duration_s, delivered_bytes=[delivered_bytes], links=links, losses=losses)]
        )

    @property
    def whole(self) -> Period:
        """All periods as one."""
        return Period.joined(self.periods) if len(self.periods) > 1 else self.periods[0]


def _period(trial: Trial, readings: Sequence[Reading], losses: Sequence[tuple[float, int]]) -> Period:
    first, last = readings[0], readings[-1]
    traced = readings[:-1] if trial.trace_every_s else []
    counts = np.subtract(last.links, first.links).tolist()
    return Period(
        duration_s=last.time_s - first.time_s,
        delivered_bytes=np.subtract(last.delivered_bytes, first.delivered_bytes).tolist(),
        links={name: LinkCounts(*link) for name, link in zip(trial.watched, counts, strict=True)},
        times_s=[round(reading.time_s, 4) for reading in traced],
        windows_packets=[[round(window, 1) for window in reading.windows_packets] for reading in traced],
        losses=[(round(time_s, 4), flow) for time_s, flow in losses if first.time_s <= time_s < last.time_s],
    )
