"""Recording one run."""

import random
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from lossprint.base.progress import note
from lossprint.base.units import show_seconds
from lossprint.collectors.failure import Cause, Patience, RunError
from lossprint.collectors.hosts.host import Host, IperfServer
from lossprint.collectors.hosts.locks import take_locks
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.lab.congestion.loader import loaded
from lossprint.collectors.lab.congestion.schemes import is_ours
from lossprint.collectors.probes.iperf import Iperf, check_cap, choose_program, counts_blocks
from lossprint.collectors.run.ends import Machine, find_address, log_in, source_connects
from lossprint.collectors.run.folder import claimed, seal
from lossprint.collectors.run.outcome import describe
from lossprint.collectors.run.transfer import SET_UP_S, Transfer, prepare
from lossprint.schema.run import RunRecord
from lossprint.schema.settings import RunSettings

_FIRST_PAUSE_S = 2.0
_LONGEST_PAUSE_S = 60.0
_USUAL_PATIENCE = Patience()


def new_run_id() -> str:
    """An id that sorts by time and is safe as a folder's name."""
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{secrets.token_hex(3)}"


def record_run(
    source: Host,
    destination: Host,
    settings: RunSettings,
    folder: Path,
    *,
    patience: Patience = _USUAL_PATIENCE,
    run_id: str | None = None,
    cancel: threading.Event | None = None,
    annotate: Callable[[RunRecord], RunRecord] = lambda record: record,
) -> RunRecord:
    """Measure one transfer into `folder`, with both hosts locked. Raises `RunError` and leaves no run if it fails.

    Setting `cancel` from another thread ends the run. `annotate` may add to the record before it is written.
    """
    if isinstance(source, IperfServer) and isinstance(destination, IperfServer):
        raise RunError("Both ends are iperf3 servers, so neither can start a test. Make one local or an SSH host.")
    run = _Run((source, destination), settings, folder, run_id or new_run_id(), patience, cancel or threading.Event())
    try:
        with claimed(folder):
            return seal(folder, annotate(run.attempt_until_free()))
    except RunError as error:
        error.sending_s = run.transfer.sending_s if run.transfer else 0.0
        raise


@dataclass
class _Run:
    hosts: tuple[Host, Host]
    settings: RunSettings
    folder: Path
    run_id: str
    patience: Patience
    cancel: threading.Event
    transfer: Transfer | None = None

    def attempt_until_free(self) -> RunRecord:
        """Try again while a server or port is busy. The locks are free between attempts."""
        give_up = time.monotonic() + self.patience.busy_s
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                with Sessions(self.patience.silence_s, self.cancel) as sessions:
                    return self._attempt(sessions, give_up)
            except RunError as error:
                left_s = give_up - time.monotonic()
                if error.cause is not Cause.BUSY or left_s <= 0:
                    raise
                # The jitter keeps clients that wait for one server from moving in step.
                wait_s = min(pause_s * random.uniform(0.75, 1.25), left_s)
                note(f"{error.host} is busy. Trying again in {show_seconds(wait_s)}")
            self.cancel.wait(wait_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    def _attempt(self, sessions: Sessions, give_up: float) -> RunRecord:
        hosts, settings = self.hosts, self.settings
        machines = log_in(sessions, *hosts)
        program = choose_program(*machines)
        sends = int(settings.reverse)  # like `connects`, an index into the two ends
        # Old versions of iperf2 can send only from the client. And an iperf3 client, unlike a server, refuses a
        # congestion control that its own kernel lacks, even if it only receives.
        sender_connects = program == "iperf2" or (is_ours(settings.congestion_control) and machines[sends])
        connects = sends if sender_connects else int(not source_connects(*hosts))
        client, server, server_host = machines[connects], machines[1 - connects], hosts[1 - connects]
        assert client
        check_cap(program, settings, client)
        address = find_address(sessions, client, server_host, server, ipv6=settings.ipv6)

        take_locks(sessions, [(end.identity, end.session) for end in machines if end], give_up - time.monotonic())
        locked_from = time.time()
        with _congestion_control(settings, machines[sends], self.patience) as congestion_control:
            port = prepare(sessions, client, server, address, settings) or _their_port(server_host, settings)
            blocks = counts_blocks(machines[1 - sends])
            iperf = Iperf(program, settings, congestion_control, address, port, connects == sends, blocks)
            self.transfer = Transfer(sessions, iperf, client, server, server_host.name, self.patience.grace_s)
            self.transfer.run()
        self.transfer.fetch(self.folder)
        ends = list(zip(hosts, machines, strict=True))
        return describe(self.folder, self.run_id, self.transfer, ends=ends, locked=(locked_from, time.time()))


def _their_port(server: Host, settings: RunSettings) -> int:
    assert isinstance(server, IperfServer)
    return settings.port or server.port


def _congestion_control(
    settings: RunSettings, sender: Machine | None, patience: Patience
) -> AbstractContextManager[str]:
    """Load one of the papers' congestion controls into the sender's kernel. The kernel's own need nothing."""
    name = settings.congestion_control
    if not is_ours(name):
        return nullcontext(name)
    if sender is None:
        raise RunError(f"{name} must be loaded on the sender, and we cannot log in there. Choose one like reno.")
    host, sudo = sender.session.host, [] if sender.survey.is_root else ["sudo", "-n"]
    return loaded(
        name,
        streams=settings.streams,
        command=(lambda argv: host.command([*sudo, *argv])) if host.kind == "ssh" else None,
        deadline_s=settings.duration_s + patience.grace_s + SET_UP_S,
    )
