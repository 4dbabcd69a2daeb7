"""Probing each hop while a probe runs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from lossprint.base.programs import how_to_install
from lossprint.collectors.hosts.facts import Address
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.probes.mtr import MAX_TTL, Cycles, count_hops, mtr_command, read_traces, routes_in
from lossprint.collectors.probes.series import in_flight
from lossprint.collectors.run.ends import Machine
from lossprint.schema.probe import HopCounts, Route

_REPLY_BITS = {4: 880, 6: 1040}
"""A router's reply in an Ethernet frame. It quotes the probe, and so is the larger of the two."""
_SPARE_HOPS = 2
"""How much longer a route may grow and still be followed to its end."""
_SHORTEST_INTERVAL_S = 0.05
_UNPRIVILEGED_INTERVAL_S = 1.0
"""mtr allows only root a shorter one."""
_LONGEST_INTERVAL_S = 3.0
_FIRST_LOOK_S, _LOOK_GROWTH = 3.0, 1.3
_ENOUGH_LOSSES, _ENOUGH_LATER = 15, 8
"""To tell which hops lose. Once a quarter of the time is gone, fewer must do."""
_CLEARLY = 4.0
_BELOW_LIMIT = 0.85


@dataclass
class _Leg:
    """One start of mtr."""

    job: str
    interval_s: float
    start: float
    end: float | None = None


class HopProber:
    """Finds the route, and probes all its hops as fast as `rate_bps` allows.

    A router that limits its replies hides whether the loss begins before it or after it. When that is all that is
    left to learn, the probes slow down until it answers every one.
    """

    def __init__(
        self, sessions: Sessions, source: Machine, address: Address, work: Path, *, interval_s: float, rate_bps: float
    ) -> None:
        self._sessions, self._source, self._address, self._work = sessions, source, address, work
        self._target = str(address).partition("%")[0]
        self._rate_bps = rate_bps
        floor_s = _SHORTEST_INTERVAL_S if source.survey.is_root else _UNPRIVILEGED_INTERVAL_S
        self._interval_s = max(interval_s, floor_s)
        self._max_ttl = MAX_TTL
        self._legs: list[_Leg] = []
        self.warnings: list[str] = []

    def run(self, until: float, over: Callable[[], bool]) -> None:
        """Steer mtr, and leave it running towards that time. `over` says whether the probe has ended early."""
        name = self._source.name
        if "mtr" not in self._source.survey.programs:
            self.warnings.append(f"{name} has no mtr, so the hops were not probed. Run there: {how_to_install('mtr')}")
            return
        if not self._find_route():
            return
        self._interval_s = max(self._interval_s, self._max_ttl * _REPLY_BITS[self._address.version] / self._rate_bps)
        leg, look_s = self._start("mtr", self._interval_s, until), _FIRST_LOOK_S
        while self._interval_s < _UNPRIVILEGED_INTERVAL_S and look_s < (until - leg.start) * 0.6:
            if self._sessions.wait(over, leg.start + look_s - time.time()):
                return
            cycles = self._cycles("mtr")[:-2]
            enough = _ENOUGH_LOSSES if look_s < (until - leg.start) / 4 else _ENOUGH_LATER
            if slower_s := pace_of_limiters(cycles, self._target, time.time() - leg.start, enough):
                self.stop()
                # If it lost the first few, mtr would take a later hop for the destination's.
                self._max_ttl = len(count_hops(cycles, self._target))
                # The routers' allowances are spent, and mtr's first cycle is a quick one.
                self._sessions.wait(over, 2 * slower_s)
                self._start("mtr_slow", slower_s, until)
                return
            look_s *= _LOOK_GROWTH

    def stop(self) -> None:
        """Ask the host to end mtr."""
        self._source.session.tell("stop", "route", *(leg.job for leg in self._legs))
        for leg in self._legs:
            leg.end = leg.end or time.time()

    def routes(self) -> list[Route]:
        """What mtr saw, once it is stopped. Its output is left in the work folder."""
        routes = []
        for leg in self._legs:
            cycles = self._cycles(leg.job)
            longest_s = max((request.rtt_s or 0 for cycle in cycles for request in cycle), default=0)
            # mtr runs a little slower than it is told to.
            interval_s = round(max(((leg.end or 0) - leg.start) / max(len(cycles), 1), leg.interval_s), 4)
            routes += routes_in(cycles[: -in_flight(longest_s, interval_s)], self._target, leg.start, interval_s)
        return routes

    def _find_route(self) -> bool:
        """One slow cycle, which tells how many hops share the rate. Says whether mtr works."""
        session = self._source.session
        session.tell("start", "route", 15, *mtr_command(self._address, cycles=1, interval_s=1, max_ttl=MAX_TTL))
        session.ask("await", "route", "grep", "-q", f" {self._target}$", "route")
        self._sessions.wait()
        session.tell("stop", "route")
        output, said = session.ask("cat", "route"), session.ask("cat", "route.err")
        self._sessions.wait()
        hops = count_hops(cycles := _parsed(output.text), self._target)
        if not cycles:
            last_line = said.text.strip().rpartition("\n")[2]
            self.warnings.append(f"The hops were not probed, since mtr failed on {self._source.name}: {last_line}")
            return False
        if hops and self._target in hops[-1].addresses:
            self._max_ttl = len(hops) + _SPARE_HOPS
        return True

    def _start(self, job: str, interval_s: float, until: float) -> _Leg:
        left_s = max(until - time.time(), 0)
        cycles = math.ceil((left_s + 10) / interval_s)  # It is stopped with the probe.
        argv = mtr_command(self._address, cycles=cycles, interval_s=interval_s, max_ttl=self._max_ttl)
        self._source.session.tell("start", job, f"{left_s + 30:.0f}", *argv)
        self._legs.append(_Leg(job, interval_s, time.time()))
        return self._legs[-1]

    def _cycles(self, job: str) -> Cycles:
        file = self._work / f"{job.replace('_', '-')}.txt"
        # A file that still grows cannot be sent, since its size goes ahead of it.
        self._source.session.ask("cp", job, "copy")
        self._sessions.wait()
        self._source.session.fetch({"copy": file}, 600)
        self._sessions.wait()
        return _parsed(file.read_text(errors="replace").rpartition("\n")[0])


def _parsed(output: str) -> Cycles:
    return read_traces((0, line, None) for line in output.splitlines())[0].cycles


def pace_of_limiters(cycles: Cycles, target: str, elapsed_s: float, enough_losses: int) -> float | None:
    """The interval at which the routers at the start of the loss would answer every probe, if they now answer few."""
    hops = count_hops(cycles, target)
    if not hops or target not in hops[-1].addresses or hops[-1].lost < enough_losses:
        return None
    if len(hops) > 1 and hops[-1].lost > max(hops[-1].sent / 5, 3 * hops[-2].lost):
        return _UNPRIVILEGED_INTERVAL_S  # The destination may be the limiter, which shows once ping has it to itself.
    # A limiter lets a burst through at first.
    late = count_hops(cycles[len(cycles) // 3 :], target)
    replies = [late[n].sent - late[n].lost for n in _hiding(hops) if n < len(late)]
    pace_s = 2 / 3 * elapsed_s / _BELOW_LIMIT / min(filter(None, replies), default=math.inf)
    return round(pace_s, 3) if elapsed_s / len(cycles) < pace_s <= _LONGEST_INTERVAL_S else None


def _hiding(hops: Sequence[HopCounts]) -> list[int]:
    """The limiters between the last hop that loses little and the first that loses as the destination does."""
    loss = [hop.lost / max(hop.sent, 1) for hop in hops]
    first = max((n + 1 for n, share in enumerate(loss) if share < loss[-1] / 3), default=0)
    noise = [math.sqrt((share * (1 - share) + loss[-1] * (1 - loss[-1])) / hops[-1].sent) for share in loss]
    return list(range(first, next(n for n in range(first, len(hops)) if loss[n] <= loss[-1] + _CLEARLY * noise[n])))
