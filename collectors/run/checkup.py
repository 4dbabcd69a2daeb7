"""What a host lacks for measuring, found by trying."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import ip_address

from lossprint.base.programs import how_to_install
from lossprint.base.units import show_bytes, show_rate, show_seconds
from lossprint.collectors.failure import Patience, RunError
from lossprint.collectors.hosts.facts import Survey
from lossprint.collectors.hosts.host import ShellHost
from lossprint.collectors.hosts.session import Reply, Sessions
from lossprint.collectors.probes.capture import Capture
from lossprint.collectors.run.ends import Machine, log_in

_ENOUGH_ROOM_BYTES = 200_000_000
_ENOUGH_BUFFER_BYTES = 4_000_000
_LONG_RTT_S = 0.1
_CLOSE_CLOCK_S = 1.0

_HELPERS = (
    (("ping",), "the round-trip time of the idle path is not recorded"),
    (("ip",), "the route and the interface's counters are not recorded"),
    (("traceroute", "tracepath"), "the hops are not recorded"),
    (("mtr",), "a probe cannot find the lossy hop"),
    (("ethtool",), "offloads are not recorded"),
    (("zstd", "gzip"), "captures are not compressed"),
)


@dataclass(frozen=True)
class Check:
    """One thing that lossprint needs or can use."""

    name: str
    ok: bool
    detail: str
    """What was found or, if it is not ok, what that costs and how to mend it."""
    required: bool = False
    """Whether the host cannot take part in a run without it."""


def check_host(host: ShellHost) -> list[Check]:
    """Log in and try what a run would do, short of sending traffic or taking the lock."""
    try:
        with Sessions(Patience().silence_s) as sessions:
            (machine,) = log_in(sessions, host)
            assert machine
            room = machine.session.ask("enter_work", "-check")
            sessions.wait()
            checks = [Check("shell", True, machine.survey.kernel, required=True), _iperf(machine.survey), _room(room)]
            if room.status == 0:
                checks.append(_capture(sessions, machine))
            return [*checks, *_helpers(machine.survey), *_tcp(machine.survey), *_clock(machine)]
    except RunError as error:
        return [Check("shell", False, str(error), required=True)]


def _iperf(survey: Survey) -> Check:
    remedy = f"Run: {how_to_install('iperf3')}"
    if "iperf3" in survey.programs:
        return Check("iperf", True, f"iperf3 {survey.programs['iperf3']}", required=True)
    if "iperf2" in survey.programs:
        return Check("iperf", False, f"Only iperf2, which the other end must then have too. {remedy}")
    return Check("iperf", False, f"Not installed, so no run can be made. {remedy}", required=True)


def _room(reply: Reply) -> Check:
    remedy = "Free some space in /tmp, or set TMPDIR to another folder."
    if reply.status or not reply.text.isdecimal():
        return Check("work folder", False, f"{reply.text}. {remedy}", required=True)
    free_bytes = 1024 * int(reply.text)
    if free_bytes < _ENOUGH_ROOM_BYTES:
        detail = f"Only {show_bytes(free_bytes)} free, too little to capture a fast run. {remedy}"
        return Check("work folder", False, detail, required=free_bytes == 0)
    return Check("work folder", True, f"{show_bytes(free_bytes)} free", required=True)


def _capture(sessions: Sessions, machine: Machine) -> Check:
    capture = Capture(machine.session, machine.survey, "lo", [ip_address("127.0.0.1")], port=0, limit_s=10)
    sessions.wait()
    if capture.program:
        return Check("capture", True, f"with {capture.program}")
    return Check("capture", False, f"Losses cannot be found from this end: {capture.why_not()}")


def _helpers(survey: Survey) -> Iterator[Check]:
    for programs, cost in _HELPERS:
        found = next((program for program in programs if program in survey.programs), None)
        if found:
            yield Check(programs[0], True, f"{found} {survey.programs[found]}".strip())
        else:
            yield Check(programs[0], False, f"Not installed, so {cost}. Run: {how_to_install(programs[0])}")


def _tcp(survey: Survey) -> Iterator[Check]:
    if survey.congestion_controls:
        yield Check("congestion control", True, ", ".join(survey.congestion_controls))
    if survey.sysctl.get("net.ipv4.tcp_sack") == "0":
        yield Check("SACK", False, "Off, so TCP recovers slowly. Run: sudo sysctl -w net.ipv4.tcp_sack=1")
    limits = [survey.sysctl.get(f"net.ipv4.tcp_{side}mem", "").rpartition(" ")[2] for side in "rw"]
    if all(limit.isdecimal() for limit in limits):
        size = min(map(int, limits))
        # Linux keeps about half of a buffer for its own bookkeeping.
        found = (
            f"{show_bytes(size)}, or about {show_rate(4 * size / _LONG_RTT_S)} a stream at {show_seconds(_LONG_RTT_S)}"
        )
        ok = size >= _ENOUGH_BUFFER_BYTES
        yield Check("TCP buffers", ok, found if ok else f"Only {found}. Raise net.ipv4.tcp_rmem and tcp_wmem.")


def _clock(machine: Machine) -> Iterator[Check]:
    if machine.session.host.kind == "ssh" and machine.session.clock:
        offset_s, error_s = machine.session.clock
        found = f"{show_seconds(offset_s)} ± {show_seconds(error_s)} from ours"
        ok = abs(offset_s) - error_s < _CLOSE_CLOCK_S
        yield Check("clock", ok, found if ok else f"{found}, which shifts the times of its losses. Run NTP on both.")
