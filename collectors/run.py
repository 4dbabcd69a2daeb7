"""Recording one run."""

import random
import secrets
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from lossprint.base.progress import note
from lossprint.base.units import show_seconds
from lossprint.collectors.congestion.loader import loaded
from lossprint.collectors.congestion.schemes import is_ours
from lossprint.collectors.ends import Machine, find_address, log_in, source_connects
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.folder import claimed, clear, seal
from lossprint.collectors.hosts.host import IPERF_PORT, Host, IperfServer
from lossprint.collectors.hosts.session import Sessions
from lossprint.collectors.iperf import Iperf, choose_program
from lossprint.collectors.locks import take_locks
from lossprint.collectors.outcome import describe
from lossprint.collectors.record import RunRecord
from lossprint.collectors.settings import Patience, RunSettings
from lossprint.collectors.transfer import SET_UP_S, Transfer, prepare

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
    run_id = run_id or new_run_id()
    give_up = time.monotonic() + patience.busy_s
    pause_s = _FIRST_PAUSE_S
    with claimed(folder):
        while True:
            try:
                with Sessions(patience.silence_s, cancel) as sessions:
                    record = _attempt(sessions, source, destination, settings, folder, run_id, patience, give_up)
                return seal(folder, annotate(record))
            except RunError as error:
                left_s = give_up - time.monotonic()
                if error.cause is not Cause.BUSY or left_s <= 0:
                    raise
                # The locks are free meanwhile. The jitter keeps clients that wait for one server from moving in step.
                wait_s = min(pause_s * random.uniform(0.75, 1.25), left_s)
                note(f"{error.host} is busy. Trying again in {show_seconds(wait_s)}")
            clear(folder)
            (cancel or threading.Event()).wait(wait_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)


def _attempt(
    sessions: Sessions,
    source: Host,
    destination: Host,
    settings: RunSettings,
    folder: Path,
    run_id: str,
    patience: Patience,
    give_up: float,
) -> RunRecord:
    hosts = source, destination
    machines = log_in(sessions, *hosts)
    program = choose_program(*machines)
    sends = int(settings.reverse)
    # Old versions of iperf2 can send only from the client. And an iperf3 client, unlike a server, refuses a
    # congestion control that its own kernel lacks, even if it only receives.
    sender_connects = program == "iperf2" or (is_ours(settings.congestion_control) and machines[sends])
    connects = sends if sender_connects else int(not source_connects(source, destination))
    client, server, server_host = machines[connects], machines[1 - connects], hosts[1 - connects]
    assert client
    address = find_address(sessions, client, server_host, server, ipv6=settings.ipv6)

    take_locks(sessions, [(end.identity, end.session) for end in machines if end], give_up - time.monotonic())
    locked_from = time.time()
    with _congestion_control(settings, machines[sends], patience) as congestion_control:
        port = prepare(sessions, client, server, address, settings)
        if isinstance(server_host, IperfServer):
            port = settings.port or server_host.port
        iperf = Iperf(program, settings, congestion_control, address, port or IPERF_PORT, connects == sends)
        transfer = Transfer(sessions, iperf, client, server, server_host.name, patience.grace_s)
        transfer.run()
    transfer.fetch(folder)
    ends = list(zip(hosts, machines, strict=True))
    return describe(folder, run_id, iperf, transfer, ends=ends, locked=(locked_from, time.time()))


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
