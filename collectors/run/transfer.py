"""The steps of one attempt at a run, on hosts that are already locked."""

import time
from collections.abc import Sequence
from pathlib import Path

from lossprint.base.units import show_seconds
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import Address, read_route, to_address
from lossprint.collectors.hosts.host import IPERF_PORT
from lossprint.collectors.hosts.session import TIMED_OUT, Reply, Sessions
from lossprint.collectors.probes.capture import Capture
from lossprint.collectors.probes.iperf import Iperf, error_message, explain, peer_address
from lossprint.collectors.probes.ping import hops_command, ping_command
from lossprint.collectors.run.ends import Machine
from lossprint.schema.run import CaptureFacts
from lossprint.schema.settings import RunSettings

SET_UP_S = 30.0
"""What a job's deadline allows for the steps before and after the transfer."""

_PORTS = 100
_SERVER_ENDS_S = 3.0
_OUTPUT_KIB = 64
_STREAM_KIB = 128
"""iperf3 keeps each stream's buffer in a temporary file. So a disk that was full has this much free once it ends."""


def prepare(
    sessions: Sessions, client: Machine, server: Machine | None, address: Address, settings: RunSettings
) -> int | None:
    """Make the work folders and find the routes. Gives the port that our own server is to listen on."""
    machines = [client, server] if server else [client]
    rooms = [machine.session.ask("enter_work") for machine in machines]
    route = client.session.ask("route_to", address)
    first, last = (settings.port, settings.port) if settings.port else (IPERF_PORT, IPERF_PORT + _PORTS - 1)
    free = server.session.ask("free_port", first, last) if server else None
    sessions.wait()
    for machine, room in zip(machines, rooms, strict=True):
        _check_room(machine, room, settings)
    client.route = read_route(route)
    if not server or not free:
        return None
    if free.status:
        message = f"Port {first} of {server.name} is in use. Stop what listens there, or choose another port."
        raise RunError(message, Cause.BUSY, server.name)
    if client.route.address:
        route = server.session.ask("route_to", client.route.address)
        sessions.wait()
        # With a NAT before either end, the client's own address may lead elsewhere, as to a bridge for containers.
        back = read_route(route)
        if back.address == str(address) or _own_addresses(server, address) == [to_address(back.address or "")]:
            server.route = back
    return int(free.text)


def _own_addresses(server: Machine, like: Address) -> list[Address]:
    return [address for address in server.survey.addresses if address.version == like.version]


class Transfer:
    """Starts, watches and stops the programs of a run, and brings their files home."""

    def __init__(
        self,
        sessions: Sessions,
        iperf: Iperf,
        client: Machine,
        server: Machine | None,
        server_name: str,
        grace_s: float,
    ) -> None:
        self._sessions = sessions
        self.iperf = iperf
        self._client = client
        self._server = server
        self._server_name = server_name
        self._machines = [client, server] if server else [client]
        self._grace_s = grace_s
        self._limit_s = iperf.settings.duration_s + grace_s
        self._deadline_s = self._limit_s + SET_UP_S
        self._outputs: dict[Machine, list[str]] = {machine: [] for machine in self._machines}
        self.start = self.end = 0.0

    def run(self) -> None:
        """Go through the transfer, or raise why not."""
        self._set_up()
        client, server = self._client, self._server
        self._read_counters()
        self._start(client, "ping_during", ping_command(client.survey, self.iperf.address, during=True))
        self.start = time.time()
        self._start(client, "iperf", self.iperf.client(client.survey), self._limit_s)
        # A server that ends cleanly does so just before its client. One that fails may leave the client waiting.
        self._sessions.wait(lambda: "iperf" in client.session.ended or (server and server.session.ended.get("iperf")))
        self.end = time.time()
        self._read_counters()
        client.session.tell("interrupt", "ping_during")
        client.session.tell("stop", "hops")
        self._check(client)
        if server:
            # iperf2's client leaves while its socket is still full, and only the server knows what arrived.
            patience_s = self._grace_s if self.iperf.program == "iperf2" else _SERVER_ENDS_S
            self._sessions.wait(lambda: "iperf" in server.session.ended, patience_s)
            if server.session.ended.get("iperf") != 0:
                self._outputs[server].remove("iperf")
        for machine in self._machines:
            if machine.capture:
                machine.capture.stop()
        self._sessions.wait()
        if server and not server.route.interface:
            self._find_route_back(server)

    def fetch(self, folder: Path) -> None:
        """Copy the evidence into the run folder."""
        for machine, outputs in self._outputs.items():
            stem = self.role(machine)
            names = {job: f"{job.replace('_', '-')}.txt" for job in outputs}
            if "iperf" in names:
                names["iperf"] = f"{stem}.{self.iperf.suffix}"
            if machine.capture and machine.capture.method and (file := self.capture_facts(machine).file):
                names[machine.capture.method] = file
            # A capture is a few percent of the transfer, so this allows for a line far slower than the path.
            limit_s = 600 + 10 * self.iperf.settings.duration_s
            machine.session.fetch({job: folder / name for job, name in names.items()}, limit_s)
        self._sessions.wait()

    @property
    def sending_s(self) -> float:
        """For how long the client has sent, at most."""
        return min((self.end or time.time()) - self.start, self.iperf.settings.duration_s) if self.start else 0.0

    def role(self, machine: Machine | None) -> str:
        """`sender` or `receiver`."""
        return "sender" if (machine is self._client) == self.iperf.client_sends else "receiver"

    def capture_facts(self, machine: Machine) -> CaptureFacts:
        """How the capture at one end went."""
        return machine.capture.facts(self.role(machine)) if machine.capture else CaptureFacts()

    def _set_up(self) -> None:
        client, server, iperf = self._client, self._server, self.iperf
        self._start(client, "ping_before", ping_command(client.survey, iperf.address, during=False))
        privileged = client.survey.is_root or client.session.host.kind == "lab"
        self._start(client, "hops", hops_command(client.survey, iperf.address, privileged=privileged))
        # Behind a NAT, the server's own address is not the one that the client connects to.
        own = _own_addresses(server, iperf.address) if server else []
        bind = iperf.address in own or iperf.address.is_loopback
        listening = None
        if server:
            self._start(server, "iperf", iperf.server(bind=bind))
            listening = server.session.ask("await", "iperf", "listening", iperf.port)
        for machine in self._machines if iperf.settings.capture else ():
            addresses = own if machine is server and own and not bind else [iperf.address]
            interface = machine.route.interface or "any"
            machine.capture = Capture(
                machine.session, machine.survey, interface, addresses, iperf.port, self._deadline_s
            )
        self._sessions.wait(lambda: "ping_before" in client.session.ended or "ping" not in client.survey.programs)
        if server and listening and listening.status:
            self._check(server)

    def _find_route_back(self, server: Machine) -> None:
        """Only now is it known what address the client's packets came from."""
        said = server.session.ask("output_head", "iperf")
        self._sessions.wait()
        if peer := peer_address(said.text):
            route = server.session.ask("route_to", peer)
            self._sessions.wait()
            server.route = read_route(route)

    def _start(self, machine: Machine, job: str, argv: Sequence[str] | None, limit_s: float | None = None) -> None:
        if argv:
            machine.session.tell("start", job, f"{limit_s or self._deadline_s:.1f}", *argv)
            self._outputs[machine].append(job)

    def _read_counters(self) -> None:
        for machine in self._machines:
            machine.counters.append(machine.session.ask("counters", machine.route.interface or ""))

    def _check(self, suspect: Machine) -> None:
        """Raise unless iperf has ended well on this machine."""
        # When the server fails only as it ends, the client is about to report a whole transfer.
        self._sessions.wait(lambda: "iperf" in suspect.session.ended, _SERVER_ENDS_S)
        words = {machine: machine.session.ask("output_tail", "iperf") for machine in self._machines}
        rooms = {machine: machine.session.ask("free_kib") for machine in self._machines}
        self._sessions.wait()
        status = suspect.session.ended.get("iperf")
        said = error_message(words[suspect].text)
        for machine in self._machines:
            _check_room(machine, rooms[machine], self.iperf.settings)
        if suspect is self._client and status == 0 and not said:
            return
        if status == TIMED_OUT:
            said = f"it had not ended after {show_seconds(self._limit_s)}"
        elif not said:
            failed = next((m for m in self._machines if m.session.ended.get("iperf")), suspect)
            said = error_message(words[failed].text) or f"iperf died on {failed.name}"
        raise explain(said, self.iperf, self._client, self._server_name)


def _check_room(machine: Machine, free_kib: Reply, settings: RunSettings) -> None:
    needed_kib = _OUTPUT_KIB + _STREAM_KIB * settings.streams
    name = machine.name
    if "No space left" in free_kib.text or (free_kib.text.isdecimal() and int(free_kib.text) < needed_kib):
        message = f"The disk of {name} is full. Free some space in its /tmp, or set TMPDIR there to another folder."
        raise RunError(message, Cause.DISK_FULL, name)
    if free_kib.status:
        message = f"Cannot make a work folder on {name}: {free_kib.text}. Set TMPDIR there to a folder of your own."
        raise RunError(message, Cause.SETUP, name)
