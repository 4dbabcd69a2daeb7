"""Runs a trial in the stock ns-2 simulator."""

from collections.abc import Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from lossprint.collectors.lab.parts import Queue
from lossprint.models.export.render import render
from lossprint.models.export.targets.ns2 import player_tcl
from lossprint.models.simulation.engines.simulator import run_ns2, seed_tcl
from lossprint.models.simulation.outcome import LinkCounts, Outcome, Reading
from lossprint.models.simulation.trial import Trial
from lossprint.models.throughput import scalable

HEADER_BYTES = 40


def run(trial: Trial) -> Outcome:
    """Simulate the trial."""
    flows, mss_bytes = len(trial.flows), trial.network.mtu - HEADER_BYTES
    rows, losses = [], []
    for line in run_ns2(script(trial)).splitlines():
        match line.split():
            case ["reading", *numbers]:
                rows.append(numbers)
            case ["d", time_s, _, _, "tcp", _, _, flow, *_] | ["loss", time_s, flow]:
                losses.append((float(time_s), int(flow)))
    times_s, acked, windows, counts = np.split(np.array(rows, dtype=float), [1, 1 + flows, 1 + 2 * flows], axis=1)
    links = counts.cumsum(axis=0).reshape(len(rows), len(trial.watched), len(LinkCounts._fields))
    columns = times_s.ravel().tolist(), (acked * mss_bytes).tolist(), windows.tolist(), links.tolist()
    return Outcome.of(trial, [Reading(*row) for row in zip(*columns, strict=True)], losses)


def script(trial: Trial) -> str:
    """The trial as Tcl."""
    network = trial.network
    hops = [(*ends, link) for link in network.links for ends in link.hops()]
    process = next((link.loss for link in network.links if link.loss), None)
    by_pair = any(link.queue.kind == "per-pair" for link in network.links)
    return render(
        "trial.tcl.j2",
        package=__package__,
        trial=trial,
        seed=seed_tcl(trial.seed),
        player=process and player_tcl(process),
        process=process,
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
