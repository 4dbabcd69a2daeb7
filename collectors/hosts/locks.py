"""One test to a host at a time, across processes, users and campaigns.

The lock is a file on the host, held by the session's shell, so it comes free however the caller dies.
"""

from collections.abc import Sequence

from lossprint.base.progress import note
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.session import TIMED_OUT, Reply, Session, Sessions

_QUIET_S = 2.0


def identify(session: Session, reply: Reply) -> str:
    """What tells a host from all others, whatever name we know it by, given its answer to `open_lock`."""
    if reply.status:
        name = session.host.name
        raise RunError(
            f"Cannot open the lock on {name}: {reply.text.splitlines()[-1]}. Make it a file that everyone can read, "
            "or set LOSSPRINT_LOCK_DIR there to a folder that all users share.",
            Cause.DISK_FULL if "No space left" in reply.text else Cause.SETUP,
            name,
        )
    return reply.text.splitlines()[-1]


def take_locks(sessions: Sessions, hosts: Sequence[tuple[str, Session]], wait_s: float) -> None:
    """Lock each host, given with its identity.

    Every caller takes them in the order of those identities, so no two can each hold what the other waits for.
    """
    for _, session in sorted(dict(hosts).items()):
        _take(sessions, session, wait_s)


def _take(sessions: Sessions, session: Session, wait_s: float) -> None:
    name = session.host.name
    session.tell("take_lock", f"{max(wait_s, 1):.1f}")
    if not sessions.wait(lambda: "lock" in session.ended, _QUIET_S):
        note(f"Waiting for {name}, which is in another test")
        sessions.wait(lambda: "lock" in session.ended)
    if session.ended["lock"] == TIMED_OUT:
        message = f"{name} is still in another test. Measure later, or wait for longer."
        raise RunError(message, Cause.BUSY, name)
    if session.ended["lock"]:
        message = f"flock failed on {name}. Set LOSSPRINT_LOCK_DIR there to a folder on a local disk."
        raise RunError(message, Cause.SETUP, name)
