"""What a host says about itself: its programs, its settings and its way to the other end."""

import ipaddress
import re
from dataclasses import dataclass
from typing import Self

from lossprint.collectors.hosts.session import Reply
from lossprint.collectors.lab.topology import Topology
from lossprint.schema.run import HostFacts, LabLink

Address = ipaddress.IPv4Address | ipaddress.IPv6Address

_OFFLOADS = {
    "tcp-segmentation-offload": "tso",
    "generic-segmentation-offload": "gso",
    "generic-receive-offload": "gro",
    "large-receive-offload": "lro",
}


def to_address(text: str) -> Address | None:
    """The IP address that the text spells, if it is one."""
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


@dataclass(frozen=True)
class Survey:
    """The answer to `survey`."""

    kernel: str
    cpus: int | None
    is_root: bool
    programs: dict[str, str]
    """Each program's version, which is empty where we do not ask, and for any ping but iputils'."""
    sysctl: dict[str, str]
    addresses: tuple[Address, ...]
    """Those of global scope: neither loopback nor link-local."""
    ssh_from: Address | None
    """Our address, as the host sees it."""
    ssh_to: Address | None
    """The address that we logged in to, as the host sees it."""

    @classmethod
    def read(cls, reply: Reply) -> Self:
        """Parse the reply. What a host does not say is left empty."""
        said = reply.sections
        programs = {}
        for line in said.get("programs", "").splitlines():
            name, _, banner = line.partition(" ")
            version = re.search(r"\d[\w.+]*", banner)
            programs[name] = version[0] if version else ""
        # Some systems install iperf3 under the older name too.
        if programs.pop("iperf", "").startswith("2"):
            programs["iperf2"] = re.findall(r"^iperf \D*(\S+)", said["programs"], re.MULTILINE)[0]
        settings = (line.partition(":") for line in said.get("sysctl", "").splitlines())
        addresses = map(to_address, re.findall(r" inet6? ([0-9a-f.:]+)\b.* scope global", said.get("addresses", "")))
        ssh = [*said.get("ssh", "").split(), "", "", ""]
        return cls(
            kernel=said.get("kernel", ""),
            cpus=int(said["cpus"]) if said.get("cpus", "").isdecimal() else None,
            is_root=said.get("user") == "0",
            programs=programs,
            sysctl={name.replace("/", "."): " ".join(value.split()) for name, _, value in settings},
            addresses=tuple(address for address in addresses if address),
            ssh_from=to_address(ssh[0]),
            ssh_to=to_address(ssh[2]),
        )

    def version(self, program: str) -> tuple[int, ...]:
        """The numbers in a program's version, to compare with another's. Empty if it is not known."""
        return tuple(int(part) for part in re.findall(r"\d+", self.programs.get(program, "")))

    @property
    def congestion_controls(self) -> list[str]:
        """Those that this login may choose. Root may also name one that the kernel then loads as a module."""
        which = "available" if self.is_root else "allowed"
        return self.sysctl.get(f"net.ipv4.tcp_{which}_congestion_control", "").split()


def read_route(reply: Reply) -> HostFacts:
    """The facts in the answer to `route_to`. A host without `ip`, or without a route, gives none."""
    if reply.status:
        return HostFacts()
    said = reply.sections
    route = " ".join(said["route"].split())
    source = to_address(_word_after("src", route) or "")
    mtu = _word_after("mtu", said["link"])
    switches = dict(re.findall(r"^([\w-]+): (on|off)", said["offloads"], re.MULTILINE))
    return HostFacts(
        interface=_word_after("dev", route),
        address=str(source) if source else None,
        mtu_bytes=int(mtu) if mtu and mtu.isdecimal() else None,
        route=route,
        offloads={short: switches[name] == "on" for name, short in _OFFLOADS.items() if name in switches},
        lab_links=_lab_links(said.get("lab", ""), str(source), route.partition(" ")[0]),
    )


def _lab_links(described: str, *addresses: str) -> tuple[LabLink, ...] | None:
    """Those between two addresses, if both are of the lab that is described."""
    try:
        lab = Topology.model_validate_json(described)
        hosts = {lab.address(host.name, ipv6=ipv6): host.name for host in lab.hosts for ipv6 in {False, lab.ipv6}}
        return lab.settings_between(*(hosts[address] for address in addresses))
    except (ValueError, KeyError):
        return None


def _word_after(key: str, text: str) -> str | None:
    found = re.search(rf" {key} (\S+)", text)
    return found[1] if found else None


def host_facts(survey: Survey, route: HostFacts, clock: tuple[float, float] | None) -> HostFacts:
    """What run.json keeps of a host."""
    facts = {"kernel": survey.kernel, "cpus": survey.cpus, "programs": survey.programs, "sysctl": survey.sysctl}
    timing = {"clock_offset_s": round(clock[0], 6), "clock_error_s": round(clock[1], 6)} if clock else {}
    return route.model_copy(update=facts | timing)
