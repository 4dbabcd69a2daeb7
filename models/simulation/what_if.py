"""What settings that were never measured would give on a model's path, or what a topology's own traffic gets."""

import itertools
import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lossprint.base.estimate import Estimate
from lossprint.collectors.lab.path import RECEIVER, SENDER
from lossprint.collectors.lab.topology import Topology
from lossprint.collectors.lab.virtual_time.guest import StoppedError
from lossprint.collectors.lab.virtual_time.plan import Scenario
from lossprint.collectors.lab.virtual_time.record import record_virtual_run
from lossprint.collectors.lab.virtual_time.run import Played, playing
from lossprint.models.export.network import Network
from lossprint.models.simulation.engines import ENGINES
from lossprint.models.simulation.engines.virtual import path_of, scenario_of, transfer_outcome
from lossprint.models.simulation.outcome import Outcome
from lossprint.models.simulation.repeats import mean_goodput, pooled_loss_rate
from lossprint.models.simulation.trial import Trial
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import RunSettings, Setting


@dataclass(frozen=True, kw_only=True)
class Effort:
    """How each setting is run."""

    engine: str
    duration_s: float
    repeats: int
    jobs: int
    seed: int
    runs_folder: Path | None = None
    """Where the virtual engine keeps each repeat as a run."""

    def seeds(self) -> list[int]:
        """One for each repeat. Settings share them, so that they meet the same losses as far as they can."""
        return [int(seed) for seed in np.random.default_rng(self.seed).integers(1, 2**31, self.repeats)]


@dataclass(frozen=True, kw_only=True)
class Row:
    """What one setting gave, as a mean over its repeats."""

    congestion_control: str
    streams: int
    goodput_bps: Estimate
    loss_rate: Estimate
    """Of every cause, the queue's included."""
    source: str = SENDER
    destination: str = RECEIVER


def on_path(
    network: Network, loss: LossProcess, worse: LossProcess | None, settings: Sequence[Setting], effort: Effort
) -> list[Row]:
    """`worse` is the model at the end of its own interval. What that changes widens each figure's interval."""

    def trials_of(process: LossProcess, setting: Setting) -> list[Trial]:
        length_s = effort.duration_s
        return [Trial.replay(effort.engine, network, process, setting, duration_s=length_s, seed=s) for s in seeds]

    seeds, engine = effort.seeds(), ENGINES[effort.engine]
    own = {setting: trials_of(loss, setting) for setting in settings}
    others = {setting: trials_of(worse, setting) if worse else [] for setting in settings}
    unrecorded = [*itertools.chain(*others.values(), *([] if effort.runs_folder else own.values()))]
    engine.check([*itertools.chain(*own.values())])
    outcomes: dict[str, Outcome] = {}
    if folder := effort.runs_folder:
        _record(own, folder, effort, outcomes)
    if unrecorded:
        engine.run(unrecorded, lambda trial, outcome: outcomes.update({trial.name: outcome}), jobs=effort.jobs)

    def row(setting: Setting) -> Row:
        found, moved = ([outcomes[trial.name] for trial in each[setting]] for each in (own, others))
        return Row(
            congestion_control=setting.congestion_control or "",
            streams=setting.streams,
            goodput_bps=mean_goodput(found, moved, rate_bps=network.capacity_bps),
            loss_rate=pooled_loss_rate(found, moved),
        )

    return [row(setting) for setting in settings]


def _record(plan: dict[Setting, list[Trial]], folder: Path, effort: Effort, outcomes: dict[str, Outcome]) -> None:
    repeats = [(setting, number, trial) for setting, trials in plan.items() for number, trial in enumerate(trials, 1)]

    def keep(place: int, played: Played) -> None:
        setting, number, trial = repeats[place]
        path, name = path_of(trial), f"{setting.congestion_control}-streams-{setting.streams}-repeat-{number}"
        record_virtual_run(
            played,
            range(setting.streams),
            RunSettings(**vars(setting), duration_s=effort.duration_s),
            folder / name.replace(":", "-"),
            rate_bps=path.rate_bps,
            rtt_s=path.rtt_s,
            queue_packets=path.buffer_packets,
            path_id=path.id,
        )
        outcomes[trial.name] = transfer_outcome(played, effort.duration_s)

    _play([replace(scenario_of(trial), captured=(SENDER, RECEIVER)) for *_, trial in repeats], keep, effort)


def on_topology(topology: Topology, effort: Effort) -> list[Row]:
    """A row for each entry of its `traffic`, which is timed from its own start to the end."""
    traffic = topology.traffic
    edges = [0, *itertools.accumulate(entry.flows for entry in traffic)]
    lengths_s = [effort.duration_s - entry.start_s for entry in traffic]
    outcomes: dict[int, list[Outcome]] = {}
    routes = [topology.route(entry.source, entry.destination) for entry in traffic]
    slowest = [min(route, key=lambda link: link.rate_bps or math.inf) for route in routes]

    def keep(repeat: int, played: Played) -> None:
        ranges = [range(first, after) for first, after in itertools.pairwise(edges)]
        outcomes[repeat] = [transfer_outcome(played, *each) for each in zip(lengths_s, ranges, strict=True)]
        if effort.runs_folder:
            for number, entry in enumerate(traffic):
                back = topology.route(entry.destination, entry.source)
                settings = RunSettings(
                    streams=entry.flows,
                    duration_s=math.ceil(lengths_s[number]),
                    congestion_control=entry.congestion_control.lower(),
                    ipv6=topology.ipv6,
                )
                record_virtual_run(
                    played,
                    ranges[number],
                    settings,
                    effort.runs_folder / f"traffic-{number + 1}-repeat-{repeat + 1}",
                    rate_bps=slowest[number].rate_bps,
                    rtt_s=sum(link.delay_s for link in routes[number] + back),
                    queue_packets=slowest[number].queue_packets,
                )

    ends = {host for entry in traffic for host in (entry.source, entry.destination) if effort.runs_folder}
    copies = [topology.model_copy(update={"seed": seed}) for seed in effort.seeds()]
    _play(
        [Scenario(topology=each, duration_s=effort.duration_s, captured=tuple(ends)) for each in copies], keep, effort
    )
    return [
        Row(
            congestion_control=entry.congestion_control.lower(),
            streams=entry.flows,
            goodput_bps=mean_goodput(repeats, rate_bps=link.rate_bps or math.inf),
            loss_rate=pooled_loss_rate(repeats),
            source=entry.source,
            destination=entry.destination,
        )
        for entry, link, *repeats in zip(
            traffic, slowest, *(outcomes[repeat] for repeat in sorted(outcomes)), strict=True
        )
    ]


def _play(scenarios: Sequence[Scenario], keep: Callable[[int, Played], None], effort: Effort) -> None:
    stop = threading.Event()

    def one(number: int) -> None:
        with suppress(StoppedError), playing(scenarios[number], stop=stop) as played:
            keep(number, played)

    ENGINES["virtual"].each(one, range(len(scenarios)), stop, jobs=effort.jobs)
