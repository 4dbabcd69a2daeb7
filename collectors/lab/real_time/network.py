"""A running lab."""

import io
import json
import os
import pwd
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from lossprint.base.errors import LossprintError
from lossprint.base.programs import require_program
from lossprint.collectors.lab.real_time import registry
from lossprint.collectors.lab.real_time.report import LabReport
from lossprint.collectors.lab.real_time.support import python_command, why_no_lab
from lossprint.collectors.lab.spec import read_drops, spec_of
from lossprint.collectors.lab.topology import Topology

if TYPE_CHECKING:
    import pandas as pd

_ANSWER_WITHIN_S = 60.0
_NSENTER_FLAGS = {"user": "--user", "net": "--net", "mnt": "--mount", "uts": "--uts"}


class Lab:
    """An emulated network, which exists within a `with` block.

    A child process, the keeper, holds the namespaces and runs the link. When the block ends, or this process dies in
    any way, the keeper ends every program on the lab's hosts. `drops` and `report` still answer afterwards.
    """

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self._folder: Path | None = None
        self._keeper: subprocess.Popen[bytes] | None = None
        self._namespaces: dict[str, dict[str, str]] = {}
        self._last: tuple[LabReport, bytes] | None = None

    @classmethod
    def attach(cls, folder: Path) -> Self:
        """A lab that another process runs, by its `folder`. It is used without `with`."""
        try:
            lab = cls(Topology.model_validate_json((folder / "topology.json").read_text()))
        except FileNotFoundError:
            raise _stopped() from None
        lab._folder = folder
        lab._namespaces = lab._ask("namespaces")
        return lab

    def __enter__(self) -> Self:
        if reason := why_no_lab():
            raise LossprintError(reason)
        registry.sweep()
        self._folder, lock = registry.create()
        self._last = None
        try:
            (self.folder / "topology.json").write_text(self.topology.model_dump_json())
            (self.folder / "spec.json").write_text(json.dumps(spec_of(self.topology) | {"account": _account()}))
            # In a session of its own, the keeper is spared the Ctrl-C or the SIGKILL that ends our process group.
            self._keeper = subprocess.Popen(
                python_command("keeper", self.folder, os.getpid()),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                pass_fds=[lock],
                cwd="/",
                start_new_session=True,
            )
            assert self._keeper.stdout
            self._namespaces = _unwrap(self._keeper.stdout.readline())
        except BaseException:
            self._stop()
            raise
        finally:
            os.close(lock)
        return self

    def __exit__(self, *_error: object) -> None:
        try:
            with suppress(LossprintError, FileNotFoundError):  # a dead keeper is reported to whoever asks for these
                self._last = self.report(), self._drop_log()
        finally:
            self._stop()

    def _stop(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.terminate()
            try:
                keeper.communicate(timeout=_ANSWER_WITHIN_S)
            except subprocess.TimeoutExpired:
                keeper.kill()
                keeper.communicate()
        if self.folder.exists():
            registry.remove(self.folder)
        self._folder = None

    @property
    def folder(self) -> Path:
        """A private folder that lasts as long as the lab."""
        if self._folder is None:
            raise LossprintError("The lab is not running. Use it within its `with` block.")
        return self._folder

    @property
    def hosts(self) -> tuple[str, ...]:
        """The names of the hosts."""
        return tuple(host.name for host in self.topology.hosts)

    def address(self, host: str, ipv6: bool = False) -> str:
        """A host's IP address."""
        return self.topology.address(host, ipv6=ipv6)

    def command(self, host: str, argv: Sequence[str | Path]) -> list[str]:
        """A command line that runs `argv` on a host. The process that it starts is the program itself."""
        self.address(host)
        if not self.folder.exists():
            raise _stopped()
        joins = [f"{_NSENTER_FLAGS[kind]}={path}" for kind, path in self._namespaces[host].items()]
        nsenter = require_program("nsenter", purpose="run programs in a lab")
        return [nsenter, "--preserve-credentials", *joins, "--", *map(str, argv)]

    def check(self) -> None:
        """Raise an error if the lab has stopped."""
        self._ask("flush")

    def set_up(self, host: str, up: bool) -> None:
        """Cut or restore a host's link. Packets to and from a host that is cut off are dropped, with cause `outage`."""
        self.address(host)
        self._ask("set_up", host, up)

    def report(self) -> LabReport:
        """The counters of every link so far, and whether the link kept to real time."""
        return self._last[0] if self._last else LabReport.from_counts(self._ask("report"))

    def drops(self, *, data_only: bool = True) -> "pd.DataFrame":
        """One row for each packet dropped so far. With `data_only` off, ACKs, SYNs and pings are there too.

        `time` is the moment of the drop in epoch seconds, `seq` is as on the wire, and `length` is the payload's.
        `cause` is `systemic`, `queue`, `red`, `threshold`, `policer`, `outage`, `ack_loss` or `no_route`.
        """
        log = self._last[1] if self._last else self._drop_log()
        drops = read_drops(io.BytesIO(log))
        return drops[drops["length"] > 0].reset_index(drop=True) if data_only else drops

    def _drop_log(self) -> bytes:
        size = self._ask("flush")
        with (self.folder / "drops.csv").open("rb") as log:
            return log.read(size)

    def _ask(self, *request: object) -> Any:
        try:
            with socket.socket(socket.AF_UNIX) as control:
                control.settimeout(_ANSWER_WITHIN_S)
                control.connect(str(self.folder / "control"))
                control.sendall(json.dumps(request).encode() + b"\n")
                with control.makefile("rb") as answers:
                    return _unwrap(answers.readline())
        except OSError as error:
            raise _stopped() from error


def _stopped() -> LossprintError:
    return LossprintError("The lab has stopped: its process was ended or has failed. Start it again.")


def _unwrap(line: bytes) -> Any:
    if not line.endswith(b"\n"):
        raise _stopped()
    answer = json.loads(line)
    if "error" in answer:
        raise LossprintError(answer["error"])
    return answer["result"]


def _account() -> tuple[str, int, int]:
    try:
        name = pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:  # a container may run under any number
        name = "lab"
    return name, os.geteuid(), os.getegid()
