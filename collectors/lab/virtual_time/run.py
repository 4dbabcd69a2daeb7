"""Runs a scenario in a guest, and reads what happened."""

import json
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.real_time.report import LinkCounters
from lossprint.collectors.lab.spec import DROPS_FILE, read_drops
from lossprint.collectors.lab.virtual_time.guest import STALL_S, run_guest, scratch_folder
from lossprint.collectors.lab.virtual_time.plan import FIRST_CLIENT_PORTS, FIRST_PORT, Scenario, plan_of, script_plan

_SCRIPT_MEMORY_BYTES = 512 << 20


class FlowCounters(NamedTuple):
    """One stream since its start, over all of its connections."""

    received_bytes: int
    """Those that have arrived in order."""
    window_packets: int
    """The congestion window at this moment, and 0 without a connection."""
    sent_bytes: int
    data_segments: int
    """Both count every copy."""
    retransmissions: int
    busy_us: int
    """For how long the sender had data to send or in flight. That includes the next two."""
    receiver_limited_us: int
    send_buffer_limited_us: int


@dataclass(frozen=True)
class Played:
    """A scenario that has run. Its files last as long as the block of `playing`."""

    scenario: Scenario
    folder: Path
    epoch_s: int
    """The date that its captures and drops give to time 0."""
    first_client_port: int
    """It differs from guest to guest, since a capture is known by its first port and the second of its start."""

    @cached_property
    def flows(self) -> list[list[FlowCounters]]:
        """By reading, and then by stream."""
        return [[FlowCounters(*flow) for flow in json.loads(line)] for line in self._lines("flows.jsonl")]

    @cached_property
    def links(self) -> list[list[LinkCounters]]:
        """By reading, and then by link."""
        return [[*map(LinkCounters.from_counts, json.loads(line))] for line in self._lines("links.jsonl")]

    @cached_property
    def drops(self) -> pd.DataFrame:
        """The data segments that were dropped, as the lab logs them, with the number of each one's `stream`."""
        drops = read_drops(self.folder / DROPS_FILE).sort_values("time", kind="stable")
        drops["stream"] = drops[["src_port", "dst_port"]].min(axis="columns") - FIRST_PORT
        topology = self.scenario.topology
        senders = [topology.address(stream.source, ipv6=topology.ipv6) for stream in self.scenario.all_streams]
        sent = drops["src"] == drops["stream"].map(dict(enumerate(senders)))
        return drops[sent & (drops["length"] > 0)].reset_index(drop=True)

    def capture(self, host: str) -> Path:
        """The capture on one of the scenario's `captured` hosts."""
        return self.folder / f"{host}.pcap"

    def _lines(self, name: str) -> list[str]:
        return (self.folder / name).read_text().splitlines()


@contextmanager
def playing(
    scenario: Scenario, *, stop: threading.Event | None = None, tell: Callable[[float], None] = lambda _: None
) -> Iterator[Played]:
    """Run it to its end. Once `stop` is set, this raises `StoppedError`."""
    epoch_s, port = int(time.time()), secrets.choice(FIRST_CLIENT_PORTS)
    with scratch_folder() as folder:
        plan = plan_of(scenario, epoch_s=epoch_s, first_client_port=port)
        run_guest(plan, folder, memory_bytes=scenario.memory_bytes, stop=stop, tell=tell)
        yield Played(scenario, folder, epoch_s, port)


def run_script(script: str, *, limit_s: float = STALL_S) -> str:
    """What shell commands print when root runs them in a guest, within so much real time."""
    with scratch_folder() as folder:
        run_guest(script_plan(script), folder, memory_bytes=_SCRIPT_MEMORY_BYTES, stall_s=limit_s)
        return (folder / "printed.txt").read_text(errors="replace")


@cache
def guest_release() -> str:
    """The version of the guest's kernel, by its own word."""
    return run_script("uname -r").strip()


def why_no_guest() -> str | None:
    """None if a guest can run here. Otherwise the reason and the remedy."""
    try:
        guest_release()
    except LossprintError as error:
        return str(error)
    return None
