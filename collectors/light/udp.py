"""iperf3's UDP mode as a probe. Captures at both ends show what became of each datagram."""

import math
import time
from dataclasses import replace

from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import read_route
from lossprint.collectors.hosts.host import IPERF_PORT
from lossprint.collectors.light.probers import JOB, Prober
from lossprint.collectors.probes.capture import Capture, capture_warnings
from lossprint.collectors.probes.series import Series, clustering
from lossprint.collectors.run.ends import Machine
from lossprint.schema.probe import Counts, Directions

_BOTH_WAYS = (3, 7)
_ATTEMPTS, _CONNECT_S = 8, 5.0
_LAST_DATAGRAMS_S = 0.5


class Iperf3(Prober):
    """It sends both ways at once, and the run's losses are those on the way there."""

    program = "iperf3"
    payload_bytes = 16
    _captures: dict[str, Capture]

    def prepare(self) -> None:
        """It is left sending, since only then is it known to work."""
        if not (server := self.destination) or not self.read_captures:
            raise RunError("Probing with iperf3 needs a login at the destination. Give an SSH host, or use ping.")
        self._require(self.source, server)
        self._choose_port(server, IPERF_PORT)
        route = self.source.session.ask("route_to", self.address)
        self.sessions.wait()
        own = self._own_address(server)
        like = [address for address in server.survey.addresses if address.version == self.address.version]
        self._captures = {
            role: Capture(end.session, end.survey, device or "any", seen, self.port, float(self._limit_s), "tcp or udp")
            for role, end, device, seen in (
                ("sender", self.source, read_route(route).interface, [self.address]),
                ("receiver", server, None, [own] if own else like or [self.address]),
            )
        }
        self.sessions.wait()
        try:
            for capture, end in zip(self._captures.values(), (self.source, server), strict=True):
                if not capture.method:
                    raise RunError(f"{end.name} cannot capture: {capture.why_not()}.", Cause.SETUP, end.name)
            # iperf3 opens each stream with one datagram, and waits for ever if that or its answer is lost.
            if not any(self._connects(server) for _ in range(_ATTEMPTS)):
                where = f"TCP and UDP port {self.port} of {self.address}"
                raise RunError(f"iperf3 cannot reach {where}. Check any firewall, or use ping.", Cause.TRANSFER)
        except RunError:
            for capture in self._captures.values():
                capture.stop()
            raise

    def command(self) -> list[str]:
        interval_s = self.settings.interval_s
        # iperf3 flushes its output only with a report, and `_connects` waits to read it.
        words = ["-c", self.address, "-p", self.port, "-u", "-t", math.ceil(self.settings.duration_s), "-i", 1]
        words += ["-l", self.payload_bytes, "-b", max(round(8 * self.payload_bytes / interval_s), 1), "--forceflush"]
        words += ["--bidir", "--pacing-timer", round(min(interval_s, 1) * 1e5)] if self._both_ways else []
        return ["iperf3", *map(str, words)]

    def start(self) -> None:
        """It has started."""

    def series(self, start: float, *, waited: bool) -> Series | None:
        assert self.destination
        assert self.read_captures
        self.sessions.wait(lambda: False, _LAST_DATAGRAMS_S)
        for capture in self._captures.values():
            capture.stop()
        self.sessions.wait()
        files = []
        for (role, capture), end in zip(self._captures.items(), (self.source, self.destination), strict=True):
            facts = capture.facts(role)
            if facts.problem or not (facts.file and capture.method):
                raise RunError(capture_warnings(end.name, facts)[0], Cause.SETUP, end.name)
            self.warnings += capture_warnings(end.name, facts)
            end.session.fetch({capture.method: self.work / facts.file}, 600)
            files.append(self.work / facts.file)
        self.sessions.wait()
        ways = self.read_captures(*files)
        there, back = ways.pop(str(self.address).partition("%")[0], None), next(iter(ways.values()), None)
        if there and back:
            return replace(there, directions=Directions(forward=_counts(there), back=_counts(back)))
        return there

    @property
    def _both_ways(self) -> bool:
        """Between a host and itself, the two directions would have the same addresses."""
        ends = filter(None, (self.source, self.destination))
        return not self.address.is_loopback and all(end.survey.version("iperf3") >= _BOTH_WAYS for end in ends)

    def _connects(self, server: Machine) -> bool:
        own, client = self._own_address(server), self.source.session
        argv = ["iperf3", "-s", "-1", f"-{self.address.version}", "-p", self.port, *(["-B", own] if own else [])]
        server.session.tell("start", "iperf", self._limit_s, *argv)
        server.session.ask("await", "iperf", "listening", self.port)
        self.sessions.wait()
        client.ended.pop(JOB, None)
        super().start()
        while time.time() < self.began + _CONNECT_S:
            streams = client.ask("grep", "-c", " connected to ", JOB)
            self.sessions.wait(lambda: False, 0.1)
            if streams.text == str(1 + self._both_ways):
                return True
        client.ask("stop", JOB)
        server.session.ask("stop", "iperf")
        self.sessions.wait(lambda: JOB in client.ended, _CONNECT_S)
        return False


def _counts(series: Series) -> Counts:
    return Counts(sent=len(series.is_lost), lost=int(series.is_lost.sum()), dispersion=clustering(series.is_lost))
