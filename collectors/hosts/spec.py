"""Hosts as people write them."""

import ipaddress
import re
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.collectors.hosts.host import IPERF_PORT, Host, IperfServer, LocalHost
from lossprint.collectors.hosts.ssh import SshHost

# ssh pastes these two into the shell commands of a config's ProxyCommand and Match, so quoting is not enough.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,252}")
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}")
_SPEC = re.compile(
    r"(?:(?P<scheme>ssh|iperf3)://)?(?:(?P<user>[^/]*)@)?(?:\[(?P<literal>.*)\]|(?P<host>[^:]*|.*:.*:.*))(?::(?P<port>[0-9]{1,5}))?/?"
)


class HostSpecError(LossprintError, ValueError):
    """A host that cannot be read. It is a `ValueError` too, so that pydantic names the field."""


def parse_host(
    spec: str, *, name: str | None = None, address: str | None = None, ssh_config: Path | None = None
) -> Host:
    """Read `local`, `[user@]host[:port]` or `iperf3://host[:port]`.

    `name` is any text, and labels the host in results. `address` is where test traffic goes, if not to the host's name.
    """
    if address is not None and not is_address(address):
        raise HostSpecError(f"{address!r} is not a host name or an IP address. Write it like 192.0.2.7 or example.net.")
    name = name or spec
    if spec == "local":
        return LocalHost(name, address)
    scheme, user, host, port = _split(spec)
    if scheme == "iperf3":
        return IperfServer(name, address or host, port or IPERF_PORT)
    return SshHost(name, host, user, port, ssh_config and ssh_config.expanduser().absolute(), address)


def is_address(text: str) -> bool:
    """Whether this is a host name or an IP address, and so cannot be taken for an option or a command."""
    address, _, zone = text.partition("%")
    try:
        ipaddress.IPv6Address(address)
    except ValueError:
        return bool(_NAME.fullmatch(text))
    return not zone or bool(_NAME.fullmatch(zone))


def _split(spec: str) -> tuple[str | None, str | None, str, int | None]:
    if is_address(spec):
        return None, None, spec, None
    if len(spec) < 512 and (parts := _SPEC.fullmatch(spec)):
        scheme, user = parts["scheme"], parts["user"]
        host = (parts["literal"] or parts["host"] or "").removesuffix("/")
        port = int(parts["port"]) if parts["port"] else None
        user_is_fine = user is None or (scheme != "iperf3" and _USER.fullmatch(user))
        if is_address(host) and user_is_fine and (port is None or 0 < port < 65536):
            return scheme, user, host, port
    raise HostSpecError(
        f"{spec!r} is not a host. Write local, an SSH host like alice@example.net:2222 or an alias from your SSH "
        "config, or a server like iperf3://example.net:5201."
    )
