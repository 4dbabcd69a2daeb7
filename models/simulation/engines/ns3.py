"""Runs a replay in the installed ns-3."""

import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.base.progress import step
from lossprint.models.export.render import render
from lossprint.models.export.targets.ns3 import player_cpp, process_cpp
from lossprint.models.simulation.engine import Engine, Runner
from lossprint.models.simulation.engines.simulator import check_congestion_controls, read_transfer, run_simulator
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.trial import Trial
from lossprint.schema.settings import Setting

CONGESTION_CONTROLS = {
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
"""ns-3's class for each. All but Reno's are declared in `tcp-NAME.h`."""


class Ns3(Engine):
    """ns-3, with one program compiled for each link."""

    title = "ns-3"

    def check(self, trials: Sequence[Trial]) -> None:
        if not all(trial.setting for trial in trials):
            raise LossprintError("ns-3 only replays transfers over one link. Run a study with --engine ns2 or lab.")
        check_congestion_controls(self.title, CONGESTION_CONTROLS, trials)

    @contextmanager
    def prepare(self, trials: Sequence[Trial], _stop: threading.Event) -> Iterator[Runner]:
        processes = list(dict.fromkeys(trial.loss for trial in trials))
        context = {
            "player": player_cpp(),
            "linux_tcp": render("ns3/linux-tcp.h.j2"),
            "controls": CONGESTION_CONTROLS,
            "processes": [process_cpp(process) for process in processes if process],
        }
        with tempfile.TemporaryDirectory(prefix="lossprint-ns3-") as folder:
            programs = {}
            for number, network in enumerate({trial.bottleneck for trial in trials}):
                source = Path(folder, f"replay-{number}.cc")
                source.write_text(render("replay.cc.j2", package=__package__, network=network, **context), "utf-8")
                with step("Compiling for ns-3"):
                    programs[network] = compile_ns3(source)
            yield lambda trial: _replay(programs[trial.bottleneck], processes.index(trial.loss), trial)


def _replay(program: Path, process: int, trial: Trial) -> Outcome:
    setting = trial.setting or Setting()
    options = {
        "RngRun": trial.seed,
        "process": process,
        "streams": setting.streams,
        "seconds": trial.measured_s,
        "tcp": setting.congestion_control or "reno",
        "windowPackets": trial.flows[0].max_window_packets,
        "rateCap": setting.rate_cap_bps or 0,
    }
    command = [str(program), *(f"--{name}={value}" for name, value in options.items())]
    return read_transfer(trial, run_simulator(Ns3.title, command, folder=program.parent), bytes_per_unit=1)


def compile_ns3(source: Path) -> Path:
    """Build a program beside its source file, and return its path."""
    command = ["/bin/sh", "-c", render("ns3/build.sh.j2"), "build.sh", str(source), "-O1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LossprintError(done.stderr.strip())
    return source.with_suffix("")
