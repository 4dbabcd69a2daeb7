"""A campaign's journal: one JSON line for each thing that happened, appended by every process that works on it.

Whether a run exists is decided by its folder alone. The journal adds what folders cannot hold (failures, traffic,
cycles), and a few figures of each run, so that an index need not open ten thousand tables.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from filelock import lock_descriptor
from pydantic import Field, TypeAdapter, ValidationError

from lossprint.base.errors import LossprintError
from lossprint.schema.campaign import (
    Began,
    Derived,
    Event,
    Failed,
    Finished,
    Method,
    PlannedRun,
    Pruned,
    RunFigures,
    Started,
    Step,
    Stopped,
)
from lossprint.schema.settings import HostPair

_EVENT: TypeAdapter[Event] = TypeAdapter(Annotated[Event, Field(discriminator="event")])


@dataclass
class State:
    """What the events add up to."""

    cycle: int = 0
    cycle_began: float = 0.0
    finished: dict[PlannedRun, RunFigures] = field(default_factory=dict)
    pruned: set[PlannedRun] = field(default_factory=set)
    failures: list[Failed] = field(default_factory=list)
    stopped: Stopped | None = None
    """Set if no run has started since."""
    derived: dict[tuple[Step, Method, HostPair], Derived] = field(default_factory=dict)
    last_seen: dict[PlannedRun, tuple[float, int]] = field(default_factory=dict)
    """When each finished run was last written to by the campaign, and its size then."""
    fastest_bps: dict[HostPair, float] = field(default_factory=dict)
    """The highest sending rate of any run on each path."""
    traffic_bytes: int = 0
    disk_bytes: int = 0
    """Of runs. Files deleted by hand still count, so only a difference between two readings means anything."""
    _traffic: list[tuple[float, int]] = field(default_factory=list)
    _open_attempts: dict[PlannedRun, int] = field(default_factory=dict)
    _spans: list[tuple[HostPair, float, float]] = field(default_factory=list)
    _disk: dict[PlannedRun, int] = field(default_factory=dict)

    def traffic_since(self, moment: float) -> int:
        """The bytes of the attempts that began after this moment."""
        total = 0
        for began, size in reversed(self._traffic):
            if began <= moment:
                break
            total += size
        return total

    def transfers(self, longest_s: float) -> Iterator[tuple[HostPair, float, float]]:
        """Each transfer's path, start and end. One that is still open, or was killed, is given `longest_s`."""
        yield from self._spans.copy()
        for run, place in self._open_attempts.copy().items():
            yield run.path, self._traffic[place][0], self._traffic[place][0] + longest_s

    def apply(self, event: Event) -> None:
        """Take in the next event."""
        match event:
            case Began():
                self.cycle, self.cycle_began = event.cycle, event.time
            case Started():
                self.stopped = None
                self._open_attempts[event.run] = len(self._traffic)
                self._traffic.append((event.time, event.traffic_bytes))
                self.traffic_bytes += event.traffic_bytes
                self._occupy(event.run, event.disk_bytes)
            case Finished():
                self._finish(event)
            case Failed():
                self.failures.append(event)
                if event.traffic_bytes and (place := self._open_attempts.get(event.run)) is not None:
                    self._spans.append((event.run.path, self._traffic[place][0], event.time))
                self._settle(event.run, event.traffic_bytes)
                self._occupy(event.run, 0)
            case Stopped():
                self.stopped = event
            case Pruned():
                self.pruned.add(event.run)
                self.last_seen[event.run] = event.time, event.disk_bytes
                self._occupy(event.run, event.disk_bytes)
            case Derived():
                self.derived[event.step, event.method, event.path] = event

    def _finish(self, event: Finished) -> None:
        run, figures = event.run, event.figures
        # Fetching the captures loads the hosts' links too.
        self._spans.append((run.path, figures.start, event.time if run in self._open_attempts else figures.end))
        if run not in self._open_attempts and run not in self.finished:  # Its start is lost, with an older journal.
            self.apply(Started(time=event.time, run=run, traffic_bytes=0, disk_bytes=0))
        if run.cycle > self.cycle:
            self.cycle, self.cycle_began = run.cycle, figures.start
        self.finished[run] = figures
        self.pruned.discard(run)
        self.last_seen[run] = event.time, event.disk_bytes
        self.fastest_bps[run.path] = max(self.fastest_bps.get(run.path, 0), 8 * figures.sent_bytes / figures.duration_s)
        self._settle(run, figures.sent_bytes)
        self._occupy(run, event.disk_bytes)

    def _settle(self, run: PlannedRun, size: int) -> None:
        if (place := self._open_attempts.pop(run, None)) is not None:
            began, expected = self._traffic[place]
            self._traffic[place] = began, size
            self.traffic_bytes += size - expected

    def _occupy(self, run: PlannedRun, size: int) -> None:
        self.disk_bytes += size - self._disk.get(run, 0)
        self._disk[run] = size


def append_line(descriptor: int, line: bytes) -> None:
    """Write a line after whatever a full disk left of the last. The caller holds the file's lock."""
    size = os.fstat(descriptor).st_size
    line = b"\n" * bool(size and os.pread(descriptor, 1, size - 1) != b"\n") + line + b"\n"
    while line:
        line = line[os.write(descriptor, line) :]


class Journal:
    """The file, shared safely between threads, processes and machines."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._state = State()
        self._read_bytes = 0
        self._mutex = threading.RLock()
        self._locked: int | None = None

    def read(self) -> State:
        """The state, with whatever any process has appended since the last call."""
        with self._mutex, suppress(FileNotFoundError), self.file.open("rb") as stream:
            stream.seek(self._read_bytes)
            for line in stream:
                if not line.endswith(b"\n"):  # It is still being written.
                    break
                self._read_bytes += len(line)
                # A full disk tears a line, and a later release may add events. Run folders make up for either.
                with suppress(ValidationError):
                    self._state.apply(_EVENT.validate_json(line))
        return self._state

    @contextmanager
    def exclusive(self) -> Iterator[State]:
        """Keep everyone else from appending, so that a decision and its record are one step."""
        with self._descriptor():
            yield self.read()

    def append(self, event: Event) -> None:
        """Record an event."""
        with self._descriptor() as descriptor:
            append_line(descriptor, _EVENT.dump_json(event))

    @contextmanager
    def _descriptor(self) -> Iterator[int]:
        with self._mutex:
            if self._locked is not None:
                yield self._locked
                return
            try:
                with self.file.open("a+b", buffering=0) as stream:
                    lock_descriptor(stream.fileno(), poll_interval=0.002)
                    self._locked = stream.fileno()
                    yield self._locked
            except OSError as error:
                raise LossprintError(
                    f"Cannot write {self.file}: {error.strerror}. Make room or mend the folder's permissions, and "
                    "run the campaign again: it resumes where it stopped."
                ) from error
            finally:
                self._locked = None
