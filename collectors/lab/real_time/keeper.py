"""The program that holds a lab: it builds the namespaces, runs the link, answers requests, and cleans up.

Its arguments are the lab's folder and the id of its parent, whose death ends the lab. Requests and answers are lines of
JSON on the socket `control` in that folder.
"""

import json
import os
import resource
import select
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from lossprint import _native
from lossprint.base.errors import LossprintError
from lossprint.collectors.lab.real_time import registry, wiring
from lossprint.collectors.lab.real_time.traffic import Flows

_LOOK_EVERY_S = 0.25


class Keeper:
    """A built lab. Its public methods are the requests that it answers."""

    def __init__(self, folder: Path) -> None:
        spec = json.loads((folder / "spec.json").read_text())
        self._user = wiring.enter_hub()
        self._namespaces = wiring.build(spec, folder)
        for number, host in enumerate(spec["hosts"]):
            host["interface"] = socket.if_nametoindex(wiring.port(number))
        self._link = _native.Link(json.dumps(spec))
        self._log = (folder / "drops.csv").open("w")
        self._log.write(self._link.DROP_COLUMNS)
        self._flows = Flows(spec, {name: kinds["net"] for name, kinds in self._namespaces.items()})

    def namespaces(self) -> dict[str, dict[str, str]]:
        """The paths by which another process joins each host, by kind of namespace."""
        user = {} if self._user is None else {"user": self._user}
        return {
            host: {kind: f"/proc/{os.getpid()}/fd/{held}" for kind, held in (user | kinds).items()}
            for host, kinds in self._namespaces.items()
        }

    def report(self) -> dict[str, Any]:
        """The counters."""
        flows = {"traffic": self._flows.counters(), "starved_s": self._flows.starved_s}
        return {**json.loads(self._link.report()), **flows}

    def flush(self) -> int:
        """Bring the log of drops up to date, and return its size."""
        self._log.write(self._link.take_drops())
        self._log.flush()
        return self._log.tell()

    def set_up(self, host: str, up: bool) -> None:
        """Cut or restore a host's link."""
        self._link.set_up(list(self._namespaces).index(host), up)


def _answer(work: Callable[[], Any]) -> bytes:
    try:
        answer = {"result": work()}
    except LossprintError as error:
        answer = {"error": str(error)}
    except OSError as error:
        answer = {"error": f"The lab failed: {error}. Run `lossprint doctor` to see what this machine lacks."}
    return json.dumps(answer).encode() + b"\n"


def _serve(keeper: Keeper, control: socket.socket) -> None:
    with suppress(OSError, ValueError), control.accept()[0] as caller:  # the caller may die at any point
        caller.settimeout(10)
        with caller.makefile("rb") as requests:
            name, *arguments = json.loads(requests.readline())
        caller.sendall(_answer(lambda: getattr(keeper, name)(*arguments)))


def _keep(folder: Path, parent: int) -> None:
    control = socket.socket(socket.AF_UNIX)
    control.bind(str(folder / "control"))
    control.listen()
    built: list[Keeper] = []

    def build() -> dict[str, dict[str, str]]:
        built.append(Keeper(folder))
        return built[0].namespaces()

    with suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as owner:
        owner.write(_answer(build))
    # Neither a pipe nor the parent-death signal will do: forked children hold the one, and the other follows a thread.
    while built and os.getppid() == parent:
        if select.select([control], [], [], _LOOK_EVERY_S)[0]:
            _serve(built[0], control)
        built[0].flush()


def main() -> None:
    """Keep a lab until told to stop by a signal, or until the parent has gone."""
    folder, parent = Path(sys.argv[1]), int(sys.argv[2])
    stops = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
    for stop in stops:
        signal.signal(stop, lambda *_: sys.exit())
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        _keep(folder, parent)
    except OSError as error:
        sys.exit(f"The lab has to stop: {error}. Check that {folder.parent} exists and has room.")
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        registry.remove(folder)


if __name__ == "__main__":
    main()
