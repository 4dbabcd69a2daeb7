"""The two ends of a run: which of them connects to the other, and at what address."""

from dataclasses import dataclass, field
from ipaddress import ip_address

from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import Address, Survey, to_address
from lossprint.collectors.hosts.host import Host, LocalHost, ShellHost
from lossprint.collectors.hosts.locks import identify
from lossprint.collectors.hosts.session import Reply, Session, Sessions
from lossprint.collectors.probes.capture import Capture
from lossprint.schema.run import HostFacts


@dataclass(eq=False)
class Machine:
    """An end that we are logged in to, and what the run has learnt of it so far."""

    session: Session
    survey: Survey
    identity: str
    route: HostFacts = field(default_factory=HostFacts)
    capture: Capture | None = None
    counters: list[Reply] = field(default_factory=list)

    @property
    def name(self) -> str:
        """The host's label."""
        return self.session.host.name


def log_in(sessions: Sessions, *hosts: Host) -> list[Machine | None]:
    """Log in to all the hosts at once. A server that we cannot log in to gives None."""
    opened = [sessions.open(host) if isinstance(host, ShellHost) else None for host in hosts]
    asked = [(session, session.ask("survey"), session.ask("open_lock")) if session else None for session in opened]
    sessions.wait()
    return [
        Machine(answers[0], Survey.read(answers[1]), identify(answers[0], answers[2])) if answers else None
        for answers in asked
    ]


def source_connects(source: Host, destination: Host) -> bool:
    """Whether the source opens the connections, as is usual.

    A server cannot. Nor does it if the destination is this machine, which is often behind a NAT or a firewall.
    """
    if not isinstance(source, ShellHost):
        return False
    hidden = isinstance(destination, LocalHost) and destination.address is None
    return not hidden or isinstance(source, LocalHost)


def find_address(sessions: Sessions, client: Machine, host: Host, server: Machine | None, *, ipv6: bool) -> Address:
    """The address at which the client reaches `host`, whose machine is `server` if we are logged in to it."""
    version = 6 if ipv6 else 4
    name = host.data_address()
    address = to_address(name) if name else None
    if name and not address:
        # The client looks it up, as it may see other names than we do.
        reply = client.session.ask("resolve", version, name)
        sessions.wait()
        address = None if reply.status else to_address(reply.text.partition(" ")[0])
    if address and ipv6 and (address.version == 4 or getattr(address, "ipv4_mapped", None)):
        address = None
    # A host that we reach through a forwarded port is `localhost` to us, but not to the client.
    elsewhere = server is not None and server.identity != client.identity
    if address and not (address.is_loopback and elsewhere):
        return address
    if server and not elsewhere:
        return ip_address("::1" if ipv6 else "127.0.0.1")
    if server:
        reached_at = client.survey.ssh_from if isinstance(host, LocalHost) else server.survey.ssh_to
        for candidate in (reached_at, *server.survey.addresses):
            if candidate and candidate.version == version and not candidate.is_loopback:
                return candidate
    raise RunError(
        f"{client.name} finds no IPv{version} address for {name or host.name}. "
        f"Check the name, give the address itself, or measure {'without' if ipv6 else 'over'} IPv6.",
        Cause.SETUP if server else Cause.UNREACHABLE,
        host.name,
    )
