"""Shells on hosts, one to a host for a whole run, all driven from one thread.

A request returns at once and `Sessions.wait` collects the answers, so work on two hosts overlaps and many requests
share one round trip. `session.sh` is the other end.
"""

import os
import re
import selectors
import shlex
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import IO, Self, cast

from lossprint.base.programs import how_to_install
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.host import ShellHost

TIMED_OUT = -1
"""Stands for the exit status of a job that met its deadline."""

_BEAT_S = 1.0
_LOGIN_S = 60.0
_LEAVE_S = 8.0
_MAX_REPLY_BYTES = 8_000_000
_MARK = re.compile(rb"@lossprint (?:done (\d+)|file (\S+) (\d+))\n")


@cache
def _script() -> str:
    here = files("lossprint.collectors.hosts")
    return "\n".join(here.joinpath(name).read_text() for name in ("session.sh", "probes.sh"))


@dataclass
class Reply:
    """The output and exit status of a request. The status is None until it has come."""

    text: str = ""
    status: int | None = None

    @property
    def sections(self) -> dict[str, str]:
        """The output, split at its `== name` lines."""
        parts = re.split(r"^== (\w+)\n", self.text + "\n", flags=re.MULTILINE)
        return {name: text.strip("\n") for name, text in zip(parts[1::2], parts[2::2], strict=True)}


class Session:
    """A shell on one host."""

    def __init__(self, host: ShellHost, silence_s: float) -> None:
        self.host = host
        self.ended: dict[str, int] = {}
        """The exit status of each job that has ended."""
        self.clock: tuple[float, float] | None = None
        """The host's clock less ours, and the largest error of that, from the quickest round trip so far."""
        self._silence_s = silence_s
        self._ready = False
        self._lost = False
        self._late: set[str] = set()
        self._held: list[str] = []
        self._replies: deque[Reply] = deque()
        self._wanted: dict[str, Path] = {}
        self._file: IO[bytes] | None = None
        self._file_left = 0
        self._output = self._events = b""
        self._error_lines: deque[str] = deque(maxlen=30)
        self._heard = self._beaten = time.monotonic()
        # Its own session keeps Ctrl-C from reaching it before we have said goodbye.
        argv, pipe = host.command(["sh"]), subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                argv, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0, start_new_session=True
            )
        except OSError as error:
            raise host.explain(f"{argv[0]}: {error.strerror}") from error
        self._stdin, self.stdout, self.stderr = (
            cast(IO[bytes], stream) for stream in (self._process.stdin, self._process.stdout, self._process.stderr)
        )
        os.set_blocking(self.stderr.fileno(), False)
        self._write(f"{_script()}\nserve {silence_s:g}")

    def tell(self, *words: object) -> None:
        """Run a function of the shell's. Each word arrives as one argument, whatever it holds."""
        line = shlex.join(map(str, words))
        if "\n" in line:
            raise ValueError(f"a request is one line: {line!r}")
        if self._ready:
            self._write(line)
        else:  # sh reads its script in blocks, and would swallow a request that came with it
            self._held.append(line)

    def ask(self, *words: object) -> Reply:
        """As `tell`, with a reply that `Sessions.wait` fills in."""
        self.tell("answer", *words)
        self._replies.append(Reply())
        return self._replies[-1]

    def fetch(self, wanted: Mapping[str, Path], limit_s: float) -> None:
        """Copy files from the work folder. Ask nothing more until they have come."""
        self._wanted = dict(wanted)
        self.tell("send", f"{limit_s:.0f}", *wanted)

    @property
    def settled(self) -> bool:
        """Whether every reply and file has come."""
        return self._ready and not (self._replies or self._wanted or self._file)

    def read_output(self) -> None:
        """Take what waits on standard output."""
        data = os.read(self.stdout.fileno(), 1 << 20)
        if not data:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self.read_events()
            raise self._gone("closed the connection")
        self._heard = time.monotonic()
        self._output += data
        while self._take_file() if self._file else self._take_mark():
            pass

    def read_events(self) -> bool:
        """Take what waits on standard error, and say whether it is still open."""
        try:
            data = os.read(self.stderr.fileno(), 1 << 16)
        except BlockingIOError:
            return True
        *lines, self._events = (self._events[-4096:] + data).split(b"\n")
        for line in lines:
            text, _, event = line.decode(errors="replace").strip().partition("@lossprint ")
            if text:
                self._error_lines.append(text)
            if event:
                self._heard = time.monotonic()
                self._on_event(event.split())
        return bool(data)

    def keep_alive(self) -> None:
        """Tell the host that we are still here, and fail if it has not said the same."""
        now = time.monotonic()
        allowed_s = self._silence_s if self._ready else max(self._silence_s, _LOGIN_S)
        if now - self._heard > allowed_s:
            raise self._gone(f"has been silent for {allowed_s:g} s")
        if self._ready and now - self._beaten > min(_BEAT_S, self._silence_s / 4):
            self._beaten = now
            self.tell("beat", time.time())

    def hang_up(self) -> None:
        """Make the host stop our jobs, remove our files and free its lock."""
        self._stdin.close()
        if self._file:
            with suppress(OSError):
                self._file.close()
        if self._file or self._wanted:
            self.stdout.close()

    def reap(self) -> None:
        """Wait for the shell to go. One that we cannot reach is left to its own deadline."""
        try:
            self._process.wait(_LEAVE_S if self._ready and not self._lost else 0.1)
        except subprocess.TimeoutExpired:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self._process.kill()
            self._process.wait()
        self.stdout.close()
        self.stderr.close()

    def _write(self, line: str) -> None:
        with suppress(BrokenPipeError):  # reading finds that the shell is gone, and why
            self._stdin.write(f"{line}\n".encode())

    def _on_event(self, words: list[str]) -> None:
        match words:
            case ["ready"]:
                self._ready = True
                self._write("\n".join([f"beat {time.time()}", *self._held]))
            case ["late", name]:
                self._late.add(name)
            case ["ended", name, status] if status.isdecimal():
                self.ended[name] = TIMED_OUT if name in self._late else int(status)
                self.tell("forget", name)
                if name == "send" and self.ended[name]:
                    raise self._gone("could not send its files")
            case ["beat", sent, theirs]:
                with suppress(ValueError):  # a `date` without %N
                    error_s = (time.time() - float(sent)) / 2
                    if error_s >= 0 and (self.clock is None or error_s < self.clock[1]):
                        self.clock = float(theirs) - float(sent) - error_s, error_s
            case ["lacks", program]:
                message = f"{self.host.name} has no {program}, which every run needs. Run there: "
                raise RunError(message + how_to_install(program), Cause.SETUP, self.host.name)

    def _take_mark(self) -> bool:
        mark = _MARK.search(self._output)
        if not mark:
            if len(self._output) > _MAX_REPLY_BYTES:
                raise self._gone("talks without end")
            return False
        text, self._output = self._output[: mark.start()], self._output[mark.end() :]
        if mark[1] and self._replies:
            reply = self._replies.popleft()
            reply.text, reply.status = text.decode(errors="replace").rstrip("\n"), int(mark[1])
        elif mark[2] and (path := self._wanted.pop(mark[2].decode(errors="replace"), None)):
            self._file, self._file_left = path.open("wb"), int(mark[3])
        return True

    def _take_file(self) -> bool:
        assert self._file
        data, self._output = self._output[: self._file_left], self._output[self._file_left :]
        self._file.write(data)
        self._file_left -= len(data)
        if self._file_left:
            return False
        self._file.flush()
        os.fsync(self._file.fileno())  # run.json must never reach the disk before the files that it vouches for
        self._file.close()
        self._file = None
        return True

    def _gone(self, how: str) -> RunError:
        self._lost = True
        if not self._ready:
            return self.host.explain("\n".join(self._error_lines) or f"it {how}")
        name = self.host.name
        return RunError(
            f"{name} {how} during the run. Check that it is up and reachable, and measure again.",
            Cause.UNREACHABLE,
            name,
        )


class Sessions:
    """The shells of one run. Leaving the block ends them, and all that they started."""

    def __init__(
        self, silence_s: float, cancel: threading.Event | None = None, on_turn: Callable[[], None] = lambda: None
    ) -> None:
        """`on_turn` is called several times a second during a wait, which it may end by raising."""
        self._on_turn = on_turn
        self._silence_s = silence_s
        self._cancel = cancel
        self._sessions: list[Session] = []
        self._selector = selectors.DefaultSelector()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._selector.close()
        for session in self._sessions:
            session.hang_up()
        for session in self._sessions:
            session.reap()

    def open(self, host: ShellHost) -> Session:
        """Begin to log in. Requests may be made at once."""
        session = Session(host, self._silence_s)
        self._sessions.append(session)
        self._selector.register(session.stdout, selectors.EVENT_READ, session)
        self._selector.register(session.stderr, selectors.EVENT_READ, session)
        return session

    def wait(self, until: Callable[[], object] = lambda: True, limit_s: float = float("inf")) -> bool:
        """Wait for every reply and file, and then for `until`. Says whether that came true within the limit."""
        deadline = time.monotonic() + limit_s
        while not (settled := all(session.settled for session in self._sessions)) or not until():
            if settled and time.monotonic() > deadline:
                return False
            if self._cancel and self._cancel.is_set():
                raise RunError("The run was cancelled. Measure again to repeat it.", Cause.CANCELLED)
            self._on_turn()
            for key, _ in self._selector.select(0.2):
                if key.fileobj is key.data.stdout:
                    key.data.read_output()
                elif not key.data.read_events():
                    self._selector.unregister(key.fileobj)
            for session in self._sessions:
                session.keep_alive()
        return True
