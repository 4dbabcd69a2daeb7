"""Driving ping as a probe, and ping and traceroute beside a transfer."""

import re
from itertools import accumulate, pairwise
from statistics import fmean

import numpy as np

from lossprint.collectors.hosts.facts import Address, Survey
from lossprint.collectors.probes.series import Series, in_flight
from lossprint.schema.run import PingSummary

_INTERVAL_S = 0.2
_QUICK_FOR_ALL = (20210722,)
"""Before this release, iputils lets only root ping more often than `_INTERVAL_S`."""

_LINE = re.compile(r"^(?:\[([\d.]+)\] )?(no answer yet)?.*seq=(\d+)(?:.* time=(\d+\.?\d*) ms$)?", re.MULTILINE)


def shortest_interval_s(survey: Survey) -> float:
    """What the host's ping allows this login."""
    return _INTERVAL_S if not survey.is_root and (0,) < survey.version("ping") < _QUICK_FOR_ALL else 0.0


def probe_command(survey: Survey, address: Address, *, count: int, interval_s: float) -> list[str]:
    """The smallest requests that still give a round trip."""
    stamps = ["-D", "-O"] if survey.programs["ping"] else []
    return ["ping", "-n", *stamps, "-s", "16", "-i", f"{interval_s:g}", "-c", str(count), str(address)]


def read_series(text: str, *, start: float, interval_s: float, waited: bool) -> Series | None:
    """From the output of `probe_command`. `waited` says that ping ended by itself. None if no request is settled."""
    lines = _LINE.findall(text)
    rtts: dict[int, float] = {}
    times: dict[int, float] = {}
    sent = 0
    for place, (stamp, waiting, _, ms) in zip(_places(lines), lines, strict=True):
        sent = max(sent, place + bool(waiting))
        if ms:  # neither an error nor a duplicate
            rtts.setdefault(place, float(ms) / 1000)
        if stamp and waiting:  # said as the next request leaves
            times[place + 1] = float(stamp)
        elif stamp and ms:
            times.setdefault(place, float(stamp) - rtts[place])
    if stated := re.search(r"^(\d+) packets transmitted", text, re.MULTILINE):
        sent = int(stated[1])
    sent -= 0 if waited else in_flight(max(rtts.values(), default=0), interval_s)
    if sent <= 0:
        return None
    places, known = np.arange(1, sent + 1), sorted(times) or [1]
    beyond = places - np.clip(places, known[0], known[-1])
    at = np.interp(places, known, [times.get(place, start) for place in known]) + beyond * interval_s
    answered = [rtt_s for place, rtt_s in rtts.items() if place <= sent]
    return Series(~np.isin(places, list(rtts)), np.maximum.accumulate(at), np.array(answered))


def _places(lines: list[tuple[str, str, str, str]]) -> list[int]:
    """The number of each line's request, from 1.

    iputils, whose lines are stamped, counts from 1 and the others from 0. Sequence numbers wrap after some hours, so
    it is the steps between them that count.
    """
    numbers = [0, *(int(number) + (not stamp) for stamp, _, number, _ in lines)]
    return list(accumulate((after - before + 2**15) % 2**16 - 2**15 for before, after in pairwise(numbers)))


def ping_command(survey: Survey, address: Address, *, during: bool) -> list[str] | None:
    """Five pings of the idle path, or five a second until interrupted. None if the host has no ping."""
    if "ping" not in survey.programs:
        return None
    steady = ["-i", str(_INTERVAL_S)]
    if survey.programs["ping"]:
        # Only iputils can stamp its lines and report a missing reply, and not every other can ping at each reply.
        return ["ping", "-n", "-D", "-O", *(steady if during else ["-A", "-c", "5", "-w", "1"]), str(address)]
    return ["ping", "-n", *steady, *([] if during else ["-c", "5", "-w", "2"]), str(address)]


def hops_command(survey: Survey, address: Address, *, privileged: bool) -> list[str] | None:
    """One probe for each hop. None if the host has no program for it."""
    if "traceroute" in survey.programs:
        # Firewalls pass ICMP more often than UDP, but it takes a raw socket.
        return ["traceroute", *(["-I"] if privileged else []), "-n", "-q", "1", "-w", "1", str(address)]
    if "tracepath" in survey.programs:
        return ["tracepath", "-n", str(address)]
    return None


def read_pings(text: str) -> PingSummary | None:
    """Sum up ping's lines, without the last requests if they may still have been in flight. None if none was sent."""
    lines = _LINE.findall(text)
    times = [float(ms) / 1000 for *_, ms in lines if ms]
    settled = sent = 0
    for place, (_, waiting, _, _) in zip(_places(lines), lines, strict=True):
        if waiting:  # said as the next request leaves
            sent = max(sent, place + 1)
        else:
            settled = max(settled, place)
    if stated := re.search(r"^(\d+) packets transmitted", text, re.MULTILINE):
        sent = int(stated[1])
    if not times:
        return PingSummary(sent=max(sent, settled), received=0) if sent or settled else None
    early = in_flight(max(times), _INTERVAL_S)
    low, mean, high = (round(x, 7) for x in (min(times), fmean(times), max(times)))
    return PingSummary(
        sent=max(settled, sent - early), received=len(times), rtt_min_s=low, rtt_mean_s=mean, rtt_max_s=high
    )


def read_hops(text: str) -> tuple[str | None, ...]:
    """The address of each hop in the output of traceroute or tracepath, up to the last that answered."""
    answers = re.findall(r"^ *(\d{1,2}):? +([0-9a-f]*[.:][0-9a-f.:]+) ", text, re.MULTILINE)
    hops = {int(number): address for number, address in answers}
    return tuple(hops.get(number) for number in range(1, max(hops, default=0) + 1))
