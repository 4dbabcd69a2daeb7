"""Turns measured runs into the model that replays them."""

import numpy as np

from lossprint.analysis.bursts.grouping import axes
from lossprint.analysis.inputs.trace import end_to_end
from lossprint.base.arrays import Floats
from lossprint.base.errors import LossprintError
from lossprint.models.loss.families.replay import MAX_LENGTHS, Replay
from lossprint.models.loss.fit.observations import Observations
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.series import Series
from lossprint.schema.process import Clock


def replay_of(seen: Observations, clock: Clock | None) -> Model:
    """The runs, one after another. Unless told, probes are replayed by time, and TCP's losses by packet."""
    clock = clock or (seen.first_clock if seen.open_loop else seen.clocks[-1])
    if "packets" in seen.clocks and (seen.open_loop or clock == "packets"):
        edges = _edges_of_runs(seen, clock)
    else:
        strikes, begins = end_to_end(axes(seen.runs, "time"))
        # What follows the last loss comes before the first, since every second spell must end in a strike.
        edges = np.append(strikes[-1] - begins[-1], np.repeat(strikes, 2))
    if len(edges) > MAX_LENGTHS:
        raise LossprintError(
            f"A replay holds at most {MAX_LENGTHS // 2:,} runs of losses, and this trace has {len(edges) // 2:,}. "
            "Replay a part of it, or fit a model."
        )
    return Model(family=Replay.name, clock=clock, trace=tuple(np.diff(edges.round(9)).round(9).tolist()))


def _edges_of_runs(seen: Observations, clock: Clock) -> Floats:
    """Where each spell begins, and the last ends. By time, the edges lie midway between packets."""
    series = Series(seen.runs)
    numbers = np.concatenate([[0], np.setxor1d(series.lost, series.lost + 1), [series.packets] * 2])
    if clock == "packets":
        return numbers
    times_s = np.append(series.times_s, series.duration_s)
    middles_s = np.concatenate([[0], (times_s[:-1] + times_s[1:]) / 2])
    return np.append(middles_s[numbers[:-2].astype(np.intp)], [series.duration_s] * 2)
