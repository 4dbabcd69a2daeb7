"""Labs for users: made from a model, a topology file or a few figures, with their own programs running inside."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lossprint.base import units
from lossprint.base.errors import LossprintError, warn
from lossprint.base.progress import note
from lossprint.collectors.lab.congestion import loader
from lossprint.collectors.lab.congestion.schemes import is_ours
from lossprint.collectors.lab.fleet.fleet import Fleet
from lossprint.collectors.lab.parts import explained
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time import registry
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.topology import Topology
from lossprint.schema.process import LossProcess

# Models bring SciPy with them, so they are imported only where one is used.
if TYPE_CHECKING:
    from lossprint.models.loss.file import ModelFile


@contextmanager
def lab(
    source: "Path | str | ModelFile | None" = None,
    *,
    rate_bps: float | None = None,
    rtt_s: float | None = None,
    queue_packets: int | None = None,
    loss: float | None = None,
    congestion_control: str | None = None,
    seed: int | None = None,
) -> Iterator[Lab]:
    """Run an emulated network for the length of a `with` block, and warn afterwards if it fell behind real time.

    `source` is a topology file (`.yaml`), or a model whose path is copied between the hosts `sender` and `receiver`.
    The other arguments change that path; `loss` is each packet's chance. Without a source the path has 20 Mb/s and
    40 ms.

    The lab has `hosts`, `address(host)`, `command(host, argv)`, `set_up(host, up)`, `drops()` and `report()`.
    """
    options: dict[str, Any] = {
        "rate_bps": rate_bps,
        "rtt_s": rtt_s,
        "queue_packets": queue_packets,
        "loss": loss,
        "congestion_control": congestion_control,
    }
    if isinstance(source, Path | str) and is_topology_file(source):
        if any(value is not None for value in options.values()):
            raise LossprintError(f"{source} describes its own links and hosts. Change them there, not with options.")
        topology = read_topology(Path(source))
        if seed is not None:
            with explained():
                topology = Topology.model_validate(dict(topology) | {"seed": seed})
    else:
        topology = lab_path(source, seed=seed, **options).topology()
    with _congestion_controls_loaded(topology) as ready, Lab(ready) as running, _lateness_reported(running):
        yield running


@contextmanager
def fleet(hosts: Sequence[str], *, model: Path | None = None, **options: Any) -> Iterator[Fleet]:
    """Run hosts that can be reached by SSH. Every path between them is the one that `lab_path` makes."""
    path = lab_path(model, **options)
    with _congestion_controls_loaded(path.topology()) as ready:
        with explained():
            made = Fleet(
                hosts,
                loss={(a, b): path.loss for a in hosts for b in hosts if a != b and path.loss},
                rate_bps=path.rate_bps,
                rtt_s=path.rtt_s,
                queue_packets=path.queue_packets,
                mtu=path.mtu,
                congestion_control=ready.hosts[0].congestion_control,
                seed=path.seed,
            )
        with made, _lateness_reported(made.lab):
            note(f"Each path has {units.show_rate(path.rate_bps)} and {units.show_seconds(path.rtt_s)}.")
            yield made


def read_topology(path: Path) -> Topology:
    """A topology file, with the models that its links name."""
    return Topology.load(path, read_model=lambda model: _loss_of(read_model(model)))


def is_topology_file(path: Path | str) -> bool:
    """Whether it is one, and not a model."""
    return Path(path).suffix.lower() in (".yaml", ".yml")


def read_model(path: Path | str) -> "ModelFile":
    """For commands that take a model, but not a topology."""
    from lossprint.models.loss.file import load_model

    if is_topology_file(path):
        raise LossprintError(f"{path} is a topology, and this needs a model. Run it with `lossprint lab up`.")
    return load_model(path)


def lab_path(model: "Path | str | ModelFile | None", **options: Any) -> LabPath:
    """A copy of a model's path, or a plain one. `options` are those of `LabPath`, and win unless they are None."""
    given = {name: value for name, value in options.items() if value is not None}
    if model is not None and "loss" in given:
        raise LossprintError("The model says how the path loses packets. Give a model or a loss, not both.")
    given |= {name: given[name].lower() for name in ("congestion_control", "queue") if isinstance(given.get(name), str)}
    file = read_model(model) if isinstance(model, Path | str) else model
    with explained():
        path = LabPath(**given) if file is None else _copied(file, given)
        path.topology()
    return path


def _loss_of(model: "ModelFile") -> LossProcess:
    from lossprint.workflows.export import warn_if_it_fails

    warn_if_it_fails(model)
    return model.process()


def _copied(model: "ModelFile", given: dict[str, Any]) -> LabPath:
    from lossprint.models.export.network import nearest_lab_mtu, network_of
    from lossprint.reports.text.network import assumptions

    loss = _loss_of(model)
    link = {name: given[name] for name in ("rate_bps", "rtt_s", "queue_packets") if name in given}
    network = network_of(model.path, **link)
    guess = None if given.get("congestion_control") else model.path.congestion_control_guess
    if guess:
        note(f"The sender answered loss like {guess}, so that is assumed; set --congestion-control.")
    for assumption in assumptions(network):
        note(assumption)
    if (mtu := nearest_lab_mtu(network.mss_bytes)) != network.packet_bytes:
        note(f"The path's packets have {network.packet_bytes:,} bytes. The nearest that a lab carries is {mtu:,}.")
    control = model.path.congestion_control or guess or "reno"
    return network.lab_path(**{"mtu": mtu, "loss": loss, "congestion_control": control} | given)


def clean() -> tuple[int, int]:
    """Remove what killed processes left. Returns the number of labs, and of congestion controls."""
    return registry.sweep(), len(loader.sweep())


@contextmanager
def _congestion_controls_loaded(topology: Topology) -> Iterator[Topology]:
    """The topology, with the kernel's names for those of its congestion controls that have to be loaded."""
    with ExitStack() as stack:

        def ready(part: Any, streams: int) -> Any:
            part = part.model_copy(update={"congestion_control": part.congestion_control.lower()})
            if not is_ours(part.congestion_control):
                return part
            name = stack.enter_context(loader.loaded(part.congestion_control, streams=streams))
            return part.model_copy(update={"congestion_control": name})

        hosts = tuple(ready(host, 1) for host in topology.hosts)
        traffic = tuple(ready(entry, entry.flows) for entry in topology.traffic)
        yield topology.model_copy(update={"hosts": hosts, "traffic": traffic})


@contextmanager
def _lateness_reported(running: Lab) -> Iterator[None]:
    try:
        yield
    finally:
        if warning := running.report().warning:
            warn(warning)
