"""One TCP transfer to replay, and what came of it."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.models.export.network import Network
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import Setting


def window_packets(load: Setting, network: Network) -> int:
    """The limit on each stream's window. Left open, it is ample, yet bounds a simulator's work in slow start."""
    if load.window_bytes:
        return max(load.window_bytes // network.mss_bytes, 2)
    return max(4 * network.pipe_packets, 1000)


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A transfer over a link that plays `process`."""

    process: LossProcess
    load: Setting
    duration_s: float
    seed: int


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A measured or replayed transfer, reduced to what the two have in common."""

    load: Setting
    duration_s: float
    goodput_bps: float
    segments: int | None
    """Data segments sent, all copies. Unknown, like `trace`, for a run that was not captured."""
    trace: LossTrace | None


Replayer = Callable[[Trial], Outcome]


def one_for_each_core(_goodput_bps: float) -> int:
    """A simulation keeps one core busy, whatever the rate that it simulates."""
    return os.cpu_count() or 1


@dataclass(frozen=True, kw_only=True)
class Engine:
    """Somewhere to replay transfers."""

    title: str
    prepare: Callable[[Network, Sequence[LossProcess]], AbstractContextManager[Replayer]]
    """Gets ready for transfers on this link with any of these processes. Several threads may call what it yields."""
    congestion_controls: Collection[str] | None
    """Linux's names for those that it has, or None if it finds out by trying."""
    side_by_side: Callable[[float], int] = one_for_each_core
    """How many transfers of this goodput to run at once."""


def loss_times(name: str, times_s: ArrayLike, duration_s: float) -> LossTrace:
    """A trace of losses at these seconds from a transfer's start."""
    return LossTrace(name=name, time=Axis(at=np.sort(np.asarray(times_s, dtype=float)), start=0.0, end=duration_s))


def simulated_outcome(trial: Trial, printed: str, *, bytes_per_unit: int) -> Outcome:
    """Read what a replay script prints: `d SECONDS ...` for each drop, and `total DELIVERED SEGMENTS_SENT`."""
    lines = [line.split() for line in printed.splitlines()]
    delivered, segments = next(map(int, words[1:]) for words in lines if words[:1] == ["total"])
    drops_s = [float(words[1]) for words in lines if words[:1] == ["d"]]
    return Outcome(
        load=trial.load,
        duration_s=trial.duration_s,
        goodput_bps=8 * delivered * bytes_per_unit / trial.duration_s,
        segments=segments,
        trace=loss_times(f"seed {trial.seed}", drops_s, trial.duration_s),
    )
