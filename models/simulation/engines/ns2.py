"""Runs a trial in the stock ns-2 simulator."""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.collectors.lab.parts import Queue
from lossprint.models.export.render import render
from lossprint.models.export.targets.ns2 import player_tcl
from lossprint.models.simulation.engine import Engine, Runner
from lossprint.models.simulation.engines.simulator import check_congestion_controls, read_transfer, run_simulator
from lossprint.models.simulation.outcome import LinkCounts, Outcome, Reading
from lossprint.models.simulation.trial import Trial
from lossprint.models.throughput import scalable

HEADER_BYTES = 40

CONGESTION_CONTROLS = ("reno", "cubic", "highspeed", "htcp", "illinois", "scalable", "vegas", "veno", "westwood")
_QUEUES = {"drop-tail": "DropTail", "threshold": "DropTail", "red": "RED", "per-source": "DRR", "per-pair": "DRR"}
_LARGEST_SEED = 2**31 - 2


class Ns2(Engine):
    """Stock ns-2, driven by generated Tcl."""

    title = "ns-2"

    def check(self, trials: Sequence[Trial]) -> None:
        check_congestion_controls(self.title, CONGESTION_CONTROLS, trials)
        if lacking := {link.queue.kind for trial in trials for link in trial.network.links} - _QUEUES.keys():
            raise LossprintError(f"ns-2 has no {min(lacking)} queue. Use --engine lab.")
        require_program("ns", purpose="simulate in ns-2")

    def prepare(self, _trials: Sequence[Trial], _stop: threading.Event) -> AbstractContextManager[Runner]:
        return nullcontext(run)


def seed_tcl(seed: int) -> str:
    """The line that seeds every random stream made after it.

    ns-2's generator is linear and takes 0 to mean "use the clock", so small seeds are scattered over its range first.
    """
    return f"$::defaultRNG seed {np.random.default_rng(seed).integers(1, _LARGEST_SEED)}\n"


def run_ns2(script: str) -> str:
    """Run a script in a scratch folder and return what it prints."""
    ns = require_program("ns", purpose="simulate in ns-2")
    with tempfile.TemporaryDirectory(prefix="lossprint-ns2-") as folder:
        Path(folder, "script.tcl").write_text(script, encoding="utf-8")
        return run_simulator(Ns2.title, [ns, "script.tcl"], folder=Path(folder))


def run(trial: Trial) -> Outcome:
    """Simulate the trial."""
    printed = run_ns2(_script(trial))
    if trial.setting:
        return read_transfer(trial, printed, bytes_per_unit=trial.bottleneck.mss_bytes)
    flows, mss_bytes = len(trial.flows), trial.network.mtu - HEADER_BYTES
    rows, losses = [], []
    for line in printed.splitlines():
        match line.split():
            case ["reading", *numbers]:
                rows.append(numbers)
            case ["d", time_s, _, _, "tcp", _, _, flow, *_] | ["loss", time_s, flow]:
                losses.append((float(time_s), int(flow)))
    times_s, acked, windows, counts = np.split(np.array(rows, dtype=float), [1, 1 + flows, 1 + 2 * flows], axis=1)
    links = counts.cumsum(axis=0).reshape(len(rows), len(trial.watched), len(LinkCounts._fields))
    columns = times_s.ravel().tolist(), (acked * mss_bytes).tolist(), windows.tolist(), links.tolist()
    return Outcome.of(trial, [Reading(*row) for row in zip(*columns, strict=True)], losses)


def _script(trial: Trial) -> str:
    network = trial.network
    hops = [(*ends, link) for link in network.links for ends in link.hops()]
    by_pair = any(link.queue.kind == "per-pair" for link in network.links)
    return render(
        "trial.tcl.j2",
        package=__package__,
        trial=trial,
        seed=seed_tcl(trial.seed),
        player=trial.loss and player_tcl(trial.loss),
        linux_tcp=trial.setting and render("ns2/linux_tcp.tcl.j2"),
        queues=_QUEUES,
        nodes=list(_nodes(trial, by_pair)),
        by_pair=by_pair,
        hops=hops,
        flows=list(zip(trial.flows, trial.starts_s(), strict=True)),
        mss_bytes=network.mtu - HEADER_BYTES,
        scalable=scalable,
        weights=partial(_weights, trial),
    )


def _weights(trial: Trial, queue: Queue) -> list[float]:
    """Each flow's weight with a threshold dropper, which lists them by host."""
    by_host = dict(zip((host.name for host in trial.network.hosts), getattr(queue, "weights", ()), strict=False))
    return [by_host.get(flow.source, 1.0) for flow in trial.flows]


def _nodes(trial: Trial, by_pair: bool) -> Iterator[dict[str, Any]]:
    """The nodes in the order of their addresses.

    Queue/DRR keeps one queue for each source address. To keep one for each pair of hosts, each pair sends from a
    node of its own, beside the real host. DRR's hash confuses a multiple of 16 with the address before it, so those
    addresses go to spare nodes.
    """
    nodes = [{"name": name} for name in (*(host.name for host in trial.network.hosts), *trial.network.routers)]
    if by_pair:
        pairs = {
            pair for flow in trial.flows for pair in ((flow.source, flow.destination), (flow.destination, flow.source))
        }
        nodes += [{"name": f"{host}/{peer}", "beside": host} for host, peer in sorted(pairs)]
    addresses = count()
    for node in nodes:
        if (address := next(addresses)) and address % 16 == 0:
            yield {"name": f"spare/{address}"}
            next(addresses)
        yield node
