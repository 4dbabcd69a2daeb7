"""Replays TCP transfers in ns-3."""

import functools
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lossprint.base.progress import step
from lossprint.models.export.network import Network
from lossprint.models.export.render import render
from lossprint.models.export.targets.ns3 import player_cpp, process_cpp
from lossprint.models.simulation.engine import Engine, Outcome, Replayer, Trial, simulated_outcome, window_packets
from lossprint.models.simulation.engines.ns3 import compile_ns3
from lossprint.models.simulation.engines.simulator import run_simulator
from lossprint.schema.process import LossProcess

_CONGESTION_CONTROLS = {
    "reno": "TcpLinuxReno",
    "cubic": "TcpCubic",
    "bbr": "TcpBbr",
    "bic": "TcpBic",
    "highspeed": "TcpHighSpeed",
    "htcp": "TcpHtcp",
    "hybla": "TcpHybla",
    "illinois": "TcpIllinois",
    "scalable": "TcpScalable",
    "vegas": "TcpVegas",
    "veno": "TcpVeno",
    "yeah": "TcpYeah",
}


@contextmanager
def _prepare(network: Network, processes: Sequence[LossProcess]) -> Iterator[Replayer]:
    """Compile once for all these processes, and yield the function that simulates a transfer."""
    with tempfile.TemporaryDirectory(prefix="lossprint-ns3-") as folder:
        source = Path(folder, "replay.cc")
        literals = [process_cpp(process) for process in processes]
        context = {"player": player_cpp(), "processes": literals, "network": network}
        source.write_text(render("replay.cc.j2", package=__package__, **context), encoding="utf-8")
        with step("Compiling for ns-3"):
            program = compile_ns3(source)
        yield functools.partial(_replay, program, network, processes)


def _replay(program: Path, network: Network, processes: Sequence[LossProcess], trial: Trial) -> Outcome:
    options = {
        "RngRun": trial.seed,
        "process": processes.index(trial.process),
        "streams": trial.load.streams,
        "seconds": trial.duration_s,
        "tcp": _CONGESTION_CONTROLS[trial.load.congestion_control or "reno"],
        "windowPackets": window_packets(trial.load, network),
        "rateCap": trial.load.rate_cap_bps or 0,
    }
    command = [str(program), *(f"--{name}={value}" for name, value in options.items())]
    return simulated_outcome(trial, run_simulator("ns-3", command, folder=program.parent), bytes_per_unit=1)


NS3 = Engine(title="ns-3", prepare=_prepare, congestion_controls=_CONGESTION_CONTROLS)
