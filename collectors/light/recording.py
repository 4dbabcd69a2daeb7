"""Recording one probe run."""

import gzip
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lossprint import __version__
from lossprint.base.files import replacing
from lossprint.base.progress import Advance
from lossprint.base.units import show_seconds
from lossprint.collectors.failure import Cause, Patience, RunError
from lossprint.collectors.hosts.facts import Address, read_route, to_address
from lossprint.collectors.hosts.host import Host, IrttServer, ShellHost
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.light.hops import HopProber
from lossprint.collectors.light.probers import JOB, Irtt, Ping, Prober, ReadCaptures
from lossprint.collectors.light.udp import Iperf3
from lossprint.collectors.probes.series import Series
from lossprint.collectors.run.ends import Machine, find_address, log_in
from lossprint.collectors.run.folder import checksums, claimed
from lossprint.collectors.run.recording import new_run_id
from lossprint.schema.probe import ProbeRecord, ProbeSettings, write_probe

LIGHT_BPS = 95_000.0
"""In each direction. mtr takes what the probe leaves of it, but at least `_LEAST_FOR_HOPS_BPS`."""

_LEAST_FOR_HOPS_BPS = 45_000.0
_LAST_REPLIES_S = 1.5
_PROBERS: tuple[type[Prober], ...] = (Irtt, Iperf3, Ping)
"""The one that tells most comes first."""


def record_probe(
    source: Host,
    destination: Host,
    settings: ProbeSettings,
    folder: Path | None = None,
    *,
    run_id: str | None = None,
    patience: Patience | None = None,
    cancel: threading.Event | None = None,
    advance: Advance = lambda seconds: None,
    on_record: Callable[[ProbeRecord], None] = lambda record: None,
    read_captures: ReadCaptures | None = None,
) -> ProbeRecord:
    """Probe a path. With a `folder`, the record and the programs' output are kept there as a run.

    No host is locked. A destination that answers nothing is a result, and `RunError` means that there is none.
    Setting `cancel` ends the run early, with what it has. So does Ctrl-C, which is raised again once that is kept
    and `on_record` has been given it. `advance` is told the seconds as they pass. iperf3 needs `read_captures`.
    """
    if not isinstance(source, ShellHost):
        raise RunError(f"{source.name} is a server, which cannot send probes. Probe from local or an SSH host.")
    with claimed(folder) if folder else nullcontext(), tempfile.TemporaryDirectory(prefix="lossprint-") as work:
        clock = _Clock(cancel or threading.Event(), advance)
        with Sessions((patience or Patience()).silence_s, on_turn=clock.turn) as sessions:
            run = _Run(sessions, Path(work), clock, read_captures)
            record = run.record(source, destination, settings, run_id or new_run_id())
        if folder:
            _keep(Path(work), folder)
            record = record.model_copy(update={"files": checksums(folder)})
            write_probe(folder, record)
    on_record(record)
    if run.interruption:
        raise run.interruption
    return record


def _keep(work: Path, folder: Path) -> None:
    for file in work.iterdir():
        packed = file.suffix in (".txt", ".json")
        with replacing(folder / (file.name + ".gz" * packed)) as scratch:
            if packed:
                scratch.write_bytes(gzip.compress(file.read_bytes(), 6))
            else:
                shutil.copyfile(file, scratch)


class _CancelledError(Exception):
    """Leaves a wait."""


@dataclass
class _Clock:
    """Shows progress and notices a cancellation, during whatever wait the run is in."""

    cancel: threading.Event
    advance: Advance
    shown: float | None = None
    """Set while probes are being sent."""

    def turn(self) -> None:
        if self.shown is not None:
            now = time.time()
            self.advance(now - self.shown)
            self.shown = now
            if self.cancel.is_set():
                raise _CancelledError


@dataclass
class _Run:
    sessions: Sessions
    work: Path
    clock: _Clock
    read_captures: ReadCaptures | None
    warnings: list[str] = field(default_factory=list)
    interruption: BaseException | None = None

    def record(self, source: ShellHost, destination: Host, settings: ProbeSettings, run_id: str) -> ProbeRecord:
        prober = self._prepare(source, destination, settings)
        near, interval_s = prober.source, prober.settings.interval_s
        if interval_s != settings.interval_s:
            self.warnings.append(
                f"The probes were {show_seconds(interval_s)} apart: ping on {near.name} allows only root less."
            )
        rate_bps = max(LIGHT_BPS - prober.rate_bps, _LEAST_FOR_HOPS_BPS)
        hops = HopProber(self.sessions, near, prober.address, self.work, interval_s=interval_s, rate_bps=rate_bps)
        waited = self._send(prober, hops if settings.hops else None, time.time() + settings.duration_s)
        elapsed_s, offset_s = time.time() - prober.began, near.session.clock[0] if near.session.clock else 0.0
        said, route = near.session.ask("cat", f"{JOB}.err"), near.session.ask("route_to", prober.address)
        self.sessions.wait()
        words = said.text.strip().rpartition("\n")[2].rstrip(".") or "it said nothing"
        series = prober.series(prober.began + offset_s, waited=waited)
        if series is None:
            raise self.interruption or self._failure(prober, words)
        stopped = elapsed_s < settings.duration_s - 2 * interval_s
        if stopped:
            why = "" if self.interruption or self.clock.cancel.is_set() else f", since {prober.program} ended: {words}"
            self.warnings.append(f"The probe was stopped after {show_seconds(elapsed_s)}{why}.")
        start = float(series.times[0]) - offset_s
        routes = tuple(hops.routes())
        lasts = [route.hops[-1].rtt_min_s for route in routes if route.reached]
        return ProbeRecord(
            id=run_id,
            lossprint_version=__version__,
            source=source.name,
            destination=destination.name,
            address=str(prober.address),
            settings=prober.settings,
            program=prober.program,
            start=round(start, 4),
            end=round(start + float(np.ptp(series.times)) + interval_s, 4),
            stopped=stopped,
            sent=len(series.is_lost),
            lost=int(series.is_lost.sum()),
            outcomes=series.outcomes(),
            schedule=series.schedule(max(interval_s / 2, 0.02)),
            rtt_min_s=_rtt_s(series, 0) or min(filter(None, lasts), default=None),
            rtt_median_s=_rtt_s(series, 0.5),
            rtt_max_s=_rtt_s(series, 1),
            directions=series.directions,
            routes=routes,
            lab_links=read_route(route).lab_links,
            warnings=(*self.warnings, *prober.warnings, *hops.warnings),
        )

    def _prepare(self, source: ShellHost, destination: Host, settings: ProbeSettings) -> Prober:
        if isinstance(destination, IrttServer):
            program = "irtt" if settings.program in ("auto", "ping") else settings.program
            settings = settings.model_copy(update={"program": program, "port": settings.port or destination.port})
        both = settings.program != "ping" and isinstance(destination, ShellHost)
        near, far = log_in(self.sessions, source, destination) if both else (*log_in(self.sessions, source), None)
        assert near
        rooms = {end.name: end.session.ask("enter_work", "-probe") for end in (near, far) if end}
        address = self._address(near, destination, far, ipv6=settings.ipv6)
        self.sessions.wait()
        for name, room in rooms.items():
            if room.status:
                remedy = "Set TMPDIR there to a folder of your own."
                raise RunError(f"Cannot make a work folder on {name}: {room.text}. {remedy}", Cause.SETUP, name)
        wanted = "ping" if settings.program == "auto" and not far else settings.program
        kinds = [kind for kind in _PROBERS if wanted in ("auto", kind.program)]
        given = self.sessions, near, far, address, settings, self.work, self.read_captures
        return self._first_that_works([kind(*given) for kind in kinds])

    def _address(self, near: Machine, destination: Host, far: Machine | None, *, ipv6: bool) -> Address:
        if (name := destination.data_address()) is None and far is None:  # This machine knows its own address best.
            (far,) = log_in(self.sessions, destination)
        literal = to_address(name or "")
        return find_address(self.sessions, near, destination, far, ipv6=ipv6 or bool(literal and literal.version == 6))

    def _first_that_works(self, probers: Sequence[Prober]) -> Prober:
        problems = []
        for prober in probers[:-1]:
            try:
                prober.prepare()
            except RunError as error:
                if error.cause is Cause.UNREACHABLE:
                    raise
                problems.append(str(error))
            else:
                return prober
        probers[-1].prepare()
        if problems:
            self.warnings.append(f"ping was used, which cannot tell forward loss from return loss. {problems[0]}")
        return probers[-1]

    def _send(self, prober: Prober, hops: HopProber | None, until: float) -> bool:
        """Says whether the program ended by itself, and so waited for its last replies."""
        session = prober.source.session
        prober.start()
        self.clock.shown = time.time()
        try:
            if hops:
                hops.run(until, lambda: JOB in session.ended)
            self.sessions.wait(lambda: JOB in session.ended, until + _LAST_REPLIES_S - time.time())
        except _CancelledError:
            pass
        except (KeyboardInterrupt, SystemExit) as interruption:
            self.interruption = interruption
        self.clock.shown, waited = None, session.ended.get(JOB) in (0, 1)
        self.sessions.wait()
        session.tell("interrupt", JOB)
        if hops:
            hops.stop()
        return waited

    def _failure(self, prober: Prober, words: str) -> RunError:
        name = prober.source.name
        if self.clock.cancel.is_set():
            return RunError("The probe was cancelled before it had a result.", Cause.CANCELLED)
        if "unreachable" in words.lower():
            return RunError(f"{name} has no route to {prober.address}. Check the address.", Cause.UNREACHABLE, name)
        remedy = f"Check that {prober.program} works there."
        return RunError(f"{prober.program} sent nothing from {name}: {words}. {remedy}", Cause.SETUP, name)


def _rtt_s(series: Series, quantile: float) -> float | None:
    return round(float(np.quantile(series.rtts_s, quantile)), 7) or None if len(series.rtts_s) else None
