"""Hosts as people write them."""

import ipaddress
import re
from pathlib import Path

from lossprint.base.errors import LossprintError
from lossprint.collectors.hosts.host import IPERF_PORT, IRTT_PORT, Host, IperfServer, IrttServer, LocalHost
from lossprint.collectors.hosts.ssh import SshHost

# ssh pastes these two into the shell commands of a config's ProxyCommand and Match, so quoting is not enough.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,252}")
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}")
_SPEC = re.compile(
    r"(?:(?P<scheme>ssh|iperf3|irtt)://)?(?:(?P<user>[^/]*)@)?(?:\[(?P<literal>.*)\]|(?P<host>[^:]*|.*:.*:.*))(?::(?P<port>[0-9]{1,5}))?/?"
)


class HostSpecError(LossprintError, ValueError):
    """A host that cannot be read. It is a `ValueError` too, so that pydantic names the field."""


def parse_host(
    spec: str, *, name: str | None = None, address: str | None = None, ssh_config: Path | None = None
) -> Host:
    """Read `local`, `[user@]host[:port]` or `iperf3://host[:port]`.

    `name` is any text, and labels the host in results. `address` is where test traffic goes, if not to the host's name.
    """
    name, address = name or spec, _checked(address)
    if spec == "local":
        return LocalHost(name, address)
    scheme, user, host, port = _split(spec, "iperf3")
    if scheme == "iperf3":
        return IperfServer(name, address or host, port or IPERF_PORT)
    return SshHost(name, host, user, port, ssh_config and ssh_config.expanduser().absolute(), address)


def parse_target(
    spec: str, *, name: str | None = None, address: str | None = None, ssh_config: Path | None = None
) -> Host:
    """Read where probes go: as `parse_host`, or `irtt://host[:port]`. A mere name needs no SSH server behind it."""
    if spec.startswith("iperf3://"):
        return parse_host(spec, name=name, address=address)
    scheme, _, host, port = _split(spec, "irtt")
    if scheme != "irtt":
        return parse_host(spec, name=name, address=address, ssh_config=ssh_config)
    return IrttServer(name or spec, _checked(address) or host, port)


def _checked(address: str | None) -> str | None:
    if address is not None and not is_address(address):
        raise HostSpecError(f"{address!r} is not a host name or an IP address. Write it like 192.0.2.7 or example.net.")
    return address


def is_address(text: str) -> bool:
    """Whether this is a host name or an IP address, and so cannot be taken for an option or a command."""
    address, _, zone = text.partition("%")
    try:
        ipaddress.IPv6Address(address)
    except ValueError:
        return bool(_NAME.fullmatch(text))
    return not zone or bool(_NAME.fullmatch(zone))


def _split(spec: str, server: str) -> tuple[str | None, str | None, str, int | None]:
    if is_address(spec):
        return None, None, spec, None
    if len(spec) < 512 and (parts := _SPEC.fullmatch(spec)):
        scheme, user = parts["scheme"], parts["user"]
        host = (parts["literal"] or parts["host"] or "").removesuffix("/")
        port = int(parts["port"]) if parts["port"] else None
        user_is_fine = user is None or (scheme != server and _USER.fullmatch(user))
        if scheme in (None, "ssh", server) and is_address(host) and user_is_fine and (port is None or 0 < port < 65536):
            return scheme, user, host, port
    raise HostSpecError(
        f"{spec!r} is not a host. Write local, an SSH host like alice@example.net:2222 or an alias from your SSH "
        f"config, or a server like {server}://example.net:{IPERF_PORT if server == 'iperf3' else IRTT_PORT}."
    )
