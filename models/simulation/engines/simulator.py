"""What ns-2 and ns-3 share: each is a program that prints what happened, with its own copies of Linux's TCPs."""

import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.trial import Trial


def check_congestion_controls(title: str, known: Collection[str], trials: Sequence[Trial]) -> None:
    """Refuse to replay a congestion control that the simulator has no copy of."""
    for trial in trials:
        if trial.setting and (name := trial.setting.congestion_control) not in known:
            raise LossprintError(
                f"The congestion control is {name}, which {title} lacks. Use --engine virtual, "
                "or a congestion control that it has, such as reno."
            )


def run_simulator(title: str, command: list[str], *, folder: Path) -> str:
    """Run a simulator and return what it prints, or raise an error that quotes its complaint."""
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        complaint = "\n".join((done.stderr.strip() or done.stdout.strip()[-500:]).splitlines()[:12])
        raise LossprintError(f"{title} failed with status {done.returncode}. It said:\n{complaint}")
    return done.stdout


def read_transfer(trial: Trial, printed: str, *, bytes_per_unit: int) -> Outcome:
    """Read what a replay prints: `d SECONDS ...` for each drop, and `total DELIVERED SEGMENTS_SENT`."""
    lines = [line.split() for line in printed.splitlines()]
    delivered, segments = next(map(int, words[1:]) for words in lines if words[:1] == ["total"])
    drops_s = [float(words[1]) for words in lines if words[:1] == ["d"]]
    return Outcome.of_transfer(trial.measured_s, delivered * bytes_per_unit, segments, drops_s)
