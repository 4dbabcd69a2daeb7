"""A lab that looks like a fleet of machines: every host runs sshd, and every ordered pair has its own path."""

import os
import shlex
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import permutations
from pathlib import Path
from typing import Any, Self

import jinja2

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.real_time.support import python_command
from lossprint.collectors.lab.real_time.wiring import FOLDER_ON_HOST
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.schema.process import LossProcess

MAX_FLEET = 100

GATEWAY = "gateway.lab"
"""The extra host from which ssh connects. Its links are instant and lossless, but are cut with the host's."""

_DISK_BYTES = 2**30
_START_WITHIN_S = 60.0
_SSHD_LISTENS = " 00000000:0016 00000000:0000 0A "


class Fleet:
    """Within a `with` block, any process of this user reaches a host with `ssh -F fleet.ssh_config NAME`.

    Each host has its own name, `/tmp` (which is `/var/tmp` too), `/run`, `/run/lock` and home, and knows the others
    by name. `loss` is keyed by source and destination.
    """

    def __init__(
        self,
        hosts: Sequence[str],
        *,
        loss: Mapping[tuple[str, str], LossProcess] | None = None,
        rate_bps: float = 20e6,
        rtt_s: float = 0.02,
        queue_packets: int | None = None,
        mtu: int = 1500,
        congestion_control: str = "reno",
        ipv6: bool = False,
        seed: int = 0,
    ) -> None:
        if not 1 <= len(hosts) <= MAX_FLEET:
            raise LossprintError(f"A fleet has from 1 to {MAX_FLEET} hosts, not {len(hosts)}.")
        self.hosts = tuple(hosts)
        loss = loss or {}
        pairs = list(permutations(hosts, 2))
        if strangers := loss.keys() - set(pairs):
            raise LossprintError(f"The loss for {min(strangers)} is not for a path between two of the fleet's hosts.")
        buffer = LabPath(rate_bps=rate_bps, rtt_s=rtt_s, queue_packets=queue_packets, mtu=mtu).buffer_packets
        path: dict[str, Any] = {"two_way": False, "rate_bps": rate_bps, "delay_s": rtt_s / 2, "queue_packets": buffer}
        links = [Link(nodes=pair, loss=loss.get(pair), **path) for pair in pairs]
        links += [Link(nodes=(GATEWAY, name)) for name in hosts]
        machines = [Host(name=name, congestion_control=congestion_control, disk_bytes=_DISK_BYTES) for name in hosts]
        machines.append(Host(name=GATEWAY))
        self.lab = Lab(Topology(hosts=tuple(machines), links=tuple(links), mtu=mtu, ipv6=ipv6, seed=seed))
        self._servers: dict[str, subprocess.Popen[bytes]] = {}
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._sshd = require_program("sshd", purpose="run a fleet of lab hosts")
        with ExitStack() as stack:
            stack.callback(self._reap)
            stack.enter_context(self.lab)
            self._write_files()
            self._start(self.hosts)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._stack.close()

    @property
    def ssh_config(self) -> Path:
        """For `ssh -F`. It names every host, with the key to log in and the host's own key."""
        return self.lab.folder / "ssh_config"

    def _reap(self) -> None:
        while self._servers:
            _, server = self._servers.popitem()
            server.kill()  # one that had not yet reached its host has escaped the lab's own end
            server.wait()

    def _write_files(self) -> None:
        folder = self.lab.folder
        keygen = require_program("ssh-keygen", purpose="make the keys of a fleet of lab hosts")
        for key in ("host_key", "user_key"):
            subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", folder / key], check=True)
        (folder / "known_hosts").write_text(f"fleet {(folder / 'host_key.pub').read_text()}")
        (folder / "sshd_config").write_text(_render("sshd_config.j2", keys=FOLDER_ON_HOST))
        addresses = {name: self.lab.address(name) for name in self.hosts}
        relay = shlex.join(self.lab.command(GATEWAY, python_command("relay")))
        self.ssh_config.write_text(_render("ssh_config.j2", keys=folder, addresses=addresses, relay=relay))
        self.ssh_config.chmod(0o600)

    def _start(self, names: Sequence[str]) -> None:
        for name in names:
            argv = [self._sshd, "-D", "-e", "-f", str(FOLDER_ON_HOST / "sshd_config")]
            with self._log(name).open("ab") as log:
                self._servers[name] = subprocess.Popen(
                    self.lab.command(name, argv),
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
        deadline = time.monotonic() + _START_WITHIN_S
        for name in names:
            while not _listens(self._servers[name].pid):
                if self._servers[name].poll() is not None or time.monotonic() > deadline:
                    said = self._log(name).read_text().strip()
                    raise LossprintError(f"sshd did not start on the lab's host {name}. It said: {said or 'nothing'}")
                time.sleep(0.01)

    def _log(self, name: str) -> Path:
        return self.lab.folder / f"sshd-{name}.log"


def _listens(process: int) -> bool:
    try:
        # Until nsenter has moved, the process would show the machine's own sshd.
        moved = os.readlink(f"/proc/{process}/ns/net") != os.readlink("/proc/self/ns/net")  # noqa: PTH115
        return moved and _SSHD_LISTENS in Path(f"/proc/{process}/net/tcp").read_text()
    except OSError:
        return False


def _render(template: str, **values: object) -> str:
    source = Path(__file__).with_name(template).read_text()
    return jinja2.Environment(trim_blocks=True, keep_trailing_newline=True).from_string(source).render(values)
