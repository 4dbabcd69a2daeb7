"""Starts, drives and stops an Airflow made of plain processes, for `make up` and for benchmarks."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import psutil

from lossprint.base.errors import LossprintError

T = TypeVar("T")

DAGS_FOLDER = Path(__file__).resolve().parents[1] / "dags"

_MARK = "LOSSPRINT_STARTED_FOR"
_STOP_WITHIN_S = 20.0


def free_port() -> int:
    """A port on loopback that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def wait_for(what: str, probe: Callable[[], T | None], timeout_s: float, every_s: float = 1.0) -> T:
    """The first true value of `probe`. A server that does not answer yet counts as false."""
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := probe():
                return found
        time.sleep(every_s)
    raise LossprintError(f"Gave up after {timeout_s:.0f} s of waiting for {what}.")


class Services:
    """Processes that end with the `with` block, along with all that they started. Their logs go into `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def start(self, name: str, argv: Sequence[str | Path], settings: Mapping[str, str], **options: Any) -> None:
        """Start a service. Airflow settings of the user's own are not passed on: they may name a real database."""
        environment = {key: value for key, value in os.environ.items() if not key.startswith("AIRFLOW")}
        environment |= {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
            # Airflow renames its processes, which by default overwrites the environment that marks them as ours.
            "SPT_NOENV": "1",
            _MARK: str(self.folder / name),
        }
        with self.log(name).open("ab") as log:
            self._running[name] = subprocess.Popen(
                argv,
                env=environment | dict(settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **options,
            )

    def run(self, name: str, argv: Sequence[str | Path], settings: Mapping[str, str], **options: Any) -> None:
        """Run a command to its end."""
        self.start(name, argv, settings, **options)
        if self._running.pop(name).wait():
            raise self._failure(name)

    def check(self) -> None:
        """Fail if a service has ended."""
        for name, process in self._running.items():
            if process.poll() is not None:
                raise self._failure(name)

    def log(self, name: str) -> Path:
        """Where a service's output goes."""
        return self.folder / f"{name}.log"

    def processes(self, name: str | None = None) -> list[psutil.Process]:
        """The processes of one service or of all, even if their parent is gone or another program started them."""
        # Redis overwrites its environment, so our own children are known by their ids.
        children = {child.pid: self.folder / own for own, child in self._running.items() if child.poll() is None}
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                mark = children.get(process.pid) or Path(process.environ().get(_MARK, ""))
                if mark.parent == self.folder and name in (None, mark.name) and process.pid != os.getpid():
                    found.append(process)
        return found

    def kill(self, name: str) -> None:
        """End a service as a power cut would."""
        _signal(self.processes(name), psutil.Process.kill)
        self._running.pop(name).wait()

    def stop(self) -> None:
        """Ask every process to end, and kill those that do not."""
        for send in (psutil.Process.terminate, psutil.Process.kill):
            _signal(self.processes(), send)
            with suppress(LossprintError):
                wait_for("the processes to end", lambda: not self.processes(), _STOP_WITHIN_S, every_s=0.3)
        while self._running:
            self._running.popitem()[1].wait()

    def _failure(self, name: str) -> LossprintError:
        last_lines = "\n".join(self.log(name).read_text(errors="replace").splitlines()[-15:])
        return LossprintError(f"The {name} stopped. {self.log(name)} ends with:\n{last_lines}")


def _signal(processes: Sequence[psutil.Process], send: Callable[[psutil.Process], None]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


class Api:
    """Airflow's REST API on loopback, as its user `admin`."""

    def __init__(self, port: int, password: str) -> None:
        self.url = f"http://127.0.0.1:{port}"
        self._password = password
        self._token: str | None = None

    def fetch(self, path: str, body: object = None, method: str | None = None) -> bytes:
        """The answer to a GET, or to a POST if there is a body."""
        if self._token is None:
            login = self._open("/auth/token", {"username": "admin", "password": self._password}, {})
            self._token = json.loads(login)["access_token"]
        return self._open(path, body, {"Authorization": f"Bearer {self._token}"}, method)

    def call(self, path: str, body: object = None, method: str | None = None) -> Any:
        """The same, for a path below /api/v2/ that answers in JSON."""
        return json.loads(self.fetch(f"/api/v2/{path}", body, method))

    def trigger(self, dag_id: str, **params: object) -> str:
        """Start a run, and return its id."""
        return str(self.call(f"dags/{dag_id}/dagRuns", {"logical_date": None, "conf": params})["dag_run_id"])

    def runs(self, dag_id: str) -> list[dict[str, Any]]:
        """A DAG's runs, oldest first."""
        return list(self.call(f"dags/{dag_id}/dagRuns?order_by=id")["dag_runs"])

    def _open(self, path: str, body: object, headers: dict[str, str], method: str | None = None) -> bytes:
        data = None if body is None else json.dumps(body).encode()
        headers = headers | {"Content-Type": "application/json"}
        request = urllib.request.Request(self.url + path, data, headers, method=method)
        # The password must not go to a proxy named in the environment.
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as answer:
            return bytes(answer.read())
