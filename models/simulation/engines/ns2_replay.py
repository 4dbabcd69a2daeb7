"""Replays TCP transfers in ns-2."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from lossprint.base.programs import require_program
from lossprint.models.export.network import Network
from lossprint.models.export.render import render
from lossprint.models.export.targets.ns2 import player_tcl
from lossprint.models.simulation.engine import Engine, Outcome, Replayer, Trial, simulated_outcome, window_packets
from lossprint.models.simulation.engines.simulator import run_ns2, seed_tcl
from lossprint.schema.process import LossProcess

_CONGESTION_CONTROLS = ("reno", "cubic", "highspeed", "htcp", "illinois", "scalable", "vegas", "veno", "westwood")


def _prepare(network: Network, _processes: Sequence[LossProcess]) -> AbstractContextManager[Replayer]:
    require_program("ns", purpose="replay in ns-2")
    return nullcontext(functools.partial(_replay, network))


def _replay(network: Network, trial: Trial) -> Outcome:
    script = render(
        "replay.tcl.j2",
        package=__package__,
        window_packets=window_packets(trial.load, network),
        seed=seed_tcl(trial.seed),
        player=player_tcl(trial.process),
        network=network,
        load=trial.load,
        duration_s=trial.duration_s,
    )
    return simulated_outcome(trial, run_ns2(script), bytes_per_unit=network.mss_bytes)


NS2 = Engine(title="ns-2", prepare=_prepare, congestion_controls=_CONGESTION_CONTROLS)
