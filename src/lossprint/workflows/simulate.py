"""Runs TCP over a model's path with settings that were never measured, or runs a topology's own traffic."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from lossprint.base.errors import LossprintError
from lossprint.base.files import shown, write_text
from lossprint.base.names import one_of
from lossprint.base.progress import note
from lossprint.collectors.lab.topology import Topology
from lossprint.collectors.lab.virtual_time.plan import STAGGER_S, control_named
from lossprint.models.export.network import network_of
from lossprint.models.loss.file import ModelFile
from lossprint.models.loss.model import Model
from lossprint.models.loss.play.scaling import quickened
from lossprint.models.simulation.engine import check_effort
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.what_if import Effort, Row, on_path, on_topology
from lossprint.reports.simulation import render_simulation
from lossprint.reports.text import simulate as words
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import MAX_DURATION_S, MAX_STREAMS, Setting
from lossprint.store.ownership import SIMULATION_FILE, check_room_for_page
from lossprint.store.runs import find_runs
from lossprint.workflows.export import open_model, variant, warn_if_it_fails
from lossprint.workflows.lab import is_topology_file, read_topology
from lossprint.workflows.sweep import MAX_POINTS, sweep_points

_MANY_PACKETS = 1e8
_LEAST_RUNNING_S = 0.5


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """What `simulate` found."""

    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    """Sentences on the path, on what was assumed, and on what the intervals allow for."""
    runs: Path | None
    """The folder of the runs, if they were kept."""

    @property
    def report(self) -> Path | None:
        """The HTML page, which is written beside the runs."""
        return self.runs and self.runs.with_name(SIMULATION_FILE)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each setting. `goodput_bps` and `loss_rate` have their intervals in `..._low` and `..._high`."""
        return pd.DataFrame(
            {
                **{name: getattr(row, name) for name in ("congestion_control", "streams")},
                **{
                    name + suffix: math.nan if (x := getattr(getattr(row, name), part)) is None else x
                    for name in ("goodput_bps", "loss_rate")
                    for suffix, part in (("", "value"), ("_low", "low"), ("_high", "high"))
                },
                **{name: getattr(row, name) for name in ("source", "destination")},
            }
            for row in self.rows
        )


def simulate(
    model: Path | str | ModelFile,
    *,
    engine: str = "virtual",
    congestion_control: str | Sequence[str] | None = None,
    streams: int | Sequence[int] | None = None,
    rate_bps: float | None = None,
    rtt_s: float | None = None,
    queue_packets: int | None = None,
    duration_s: float = 30.0,
    repeats: int = 10,
    out: Path | str | None = None,
    use: str = "chosen",
    jobs: int | None = None,
    seed: int = 0,
) -> Simulation:
    """Run each congestion control with each number of streams over the model's path, `repeats` times.

    By default that is one stream of the congestion control that was measured. The rate, RTT and queue replace the
    file's. `model` may instead be a topology file, whose own traffic is run. With `out`, every repeat is kept under
    `out/runs` as an ordinary run, with captures and the true drops, and `out/simulation.html` shows the result.
    """
    engine = one_of("engine", engine, ENGINES)
    check_effort(repeats, jobs, seed)
    if not 1 <= duration_s <= MAX_DURATION_S or duration_s % 1:
        raise LossprintError(f"The duration is {duration_s:g} s. Give whole seconds from 1 to {MAX_DURATION_S:,}.")
    runs = None if out is None else _room_for_runs(Path(out), engine)
    effort = Effort(engine=engine, duration_s=duration_s, repeats=repeats, jobs=jobs or 0, seed=seed, runs_folder=runs)
    if not isinstance(model, ModelFile) and is_topology_file(model):
        options = (congestion_control, streams, rate_bps, rtt_s, queue_packets)
        if use != "chosen" or any(each is not None for each in options):
            raise LossprintError(f"{model} describes its own links and traffic. Change them there, not with options.")
        topology = read_topology(Path(model))
        _check_topology(topology, Path(model), effort)
        rows = on_topology(topology, _sized(effort, 0, 1, topology.mtu))
        found = Simulation(rows=tuple(rows), notes=(words.method(effort, model_is_uncertain=False),), runs=runs)
        return _with_page(found, shown(model), alternatives=False)

    file, name = open_model(model)
    chosen = variant(file, use)
    network = network_of(file.path, rate_bps=rate_bps, rtt_s=rtt_s, queue_packets=queue_packets)
    measured = file.path.congestion_control or file.path.congestion_control_guess or "reno"
    settings = _settings(
        measured if congestion_control is None else congestion_control, 1 if streams is None else streams
    )
    process, worse = chosen.process(), None if ENGINES[engine].real_time else _at_worst(chosen)
    effort = _sized(effort, network.capacity_bps, len(settings) * (2 if worse else 1), network.packet_bytes)
    failure = warn_if_it_fails(file, chosen)
    rows = on_path(network, process, worse, settings, effort)
    notes = (*words.of_path(file, network), words.method(effort, model_is_uncertain=worse is not None))
    found = Simulation(rows=tuple(rows), notes=(failure, *notes) if failure else notes, runs=runs)
    return _with_page(found, name, alternatives=True)


def _with_page(found: Simulation, name: str, *, alternatives: bool) -> Simulation:
    if found.report:
        write_text(found.report, render_simulation(name, found.rows, found.notes, alternatives=alternatives))
    return found


def _settings(controls: str | Sequence[str], streams: int | Sequence[int]) -> list[Setting]:
    names = dict.fromkeys(name.strip().lower() for name in ([controls] if isinstance(controls, str) else controls))
    counts = [streams] if isinstance(streams, int) else streams
    points = [point for name in names for point in sweep_points(counts, [None], congestion_control=name)]
    if not 0 < len(points) <= MAX_POINTS:
        raise LossprintError(f"Give from 1 to {MAX_POINTS:,} pairs of a congestion control and a stream count.")
    return [Setting(streams=point.streams, congestion_control=point.congestion_control) for point in points]


def _at_worst(model: Model) -> LossProcess | None:
    """The model with as much more loss as its own interval allows."""
    rate = model.summary.losses_per_s if model.clock == "time" else model.summary.loss_rate
    return quickened(model.process(), math.sqrt(rate.high / rate.low)) if rate.low and rate.high else None


def _sized(effort: Effort, rate_bps: float, settings: int, packet_bytes: int) -> Effort:
    packets = settings * effort.repeats * effort.duration_s * rate_bps / (8 * packet_bytes)
    if packets > _MANY_PACKETS:
        note(f"That may be {packets:.1g} packets, and take a long time. A shorter --duration has fewer.")
    return replace(effort, jobs=effort.jobs or ENGINES[effort.engine].side_by_side(rate_bps))


def _room_for_runs(out: Path, engine: str) -> Path:
    if engine != "virtual":
        raise LossprintError("Only the engine `virtual` keeps runs. Leave out --out, or use `lossprint lab measure`.")
    if out.exists() and not out.is_dir():
        raise LossprintError(f"{out} is a file. Give a folder with --out.")
    if find_runs(out / "runs"):
        raise LossprintError(f"{out / 'runs'} already holds runs, which are never overwritten. Choose another --out.")
    check_room_for_page(out / SIMULATION_FILE)
    return out / "runs"


def _check_topology(topology: Topology, path: Path, effort: Effort) -> None:
    if effort.engine != "virtual":
        raise LossprintError("Only the engine `virtual` simulates a topology. In real time, use `lossprint lab up`.")
    if not topology.traffic:
        raise LossprintError(
            f"{path} has no `traffic`, so there is nothing to run. Add some, with a source and a destination."
        )
    for entry in topology.traffic:
        ends = f"from {entry.source} to {entry.destination}"
        if not any(link.rate_bps for link in topology.route(entry.source, entry.destination)):
            raise LossprintError(f"No link {ends} has a `rate`, so nothing would limit TCP. Give one a rate.")
        if (all_begun_s := entry.start_s + (entry.flows - 1) * STAGGER_S) > effort.duration_s - _LEAST_RUNNING_S:
            raise LossprintError(f"The last flow {ends} starts at {all_begun_s:g} s. Give a longer --duration.")
        if effort.runs_folder and entry.flows > MAX_STREAMS:
            raise LossprintError(
                f"A run holds at most {MAX_STREAMS} streams, and {entry.flows:,} flows go {ends}. "
                "Split them among several entries of `traffic`, or leave out --out."
            )
        control_named(entry.congestion_control)
    ENGINES["virtual"].check([])
