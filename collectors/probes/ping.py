"""Round-trip times and hops, from the end that opens the connections."""

import re
from itertools import accumulate, pairwise
from statistics import fmean

from lossprint.collectors.hosts.facts import Address, Survey
from lossprint.schema.run import PingSummary

_INTERVAL_S = 0.2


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
        # Firewalls pass ICMP more often than UDP, and a lab's loss model lets it be, but it takes a raw socket.
        return ["traceroute", *(["-I"] if privileged else []), "-n", "-q", "1", "-w", "1", str(address)]
    if "tracepath" in survey.programs:
        return ["tracepath", "-n", str(address)]
    return None


def read_pings(text: str) -> PingSummary | None:
    """Sum up ping's lines, without the last requests if they may still have been in flight. None if none was sent."""
    times = [float(ms) / 1000 for ms in re.findall(r" time=(\d+\.?\d*) ms$", text, re.MULTILINE)]  # not "(DUP!)"
    lines = re.findall(r"^(\[)?(.*no answer yet)?.*seq=(\d+)", text, re.MULTILINE)
    # iputils, whose lines are stamped, counts from 1 and the others from 0. Sequence numbers wrap after some hours, so
    # it is the steps between them that count.
    numbers = [0, *(int(number) + (not stamped) for stamped, _, number in lines)]
    places = accumulate((after - before + 2**15) % 2**16 - 2**15 for before, after in pairwise(numbers))
    settled = sent = 0
    for place, (_, waiting, _) in zip(places, lines, strict=True):
        if waiting:  # said as the next request leaves
            sent = max(sent, place + 1)
        else:
            settled = max(settled, place)
    if stated := re.search(r"^(\d+) packets transmitted", text, re.MULTILINE):
        sent = int(stated[1])
    if not times:
        return PingSummary(sent=max(sent, settled), received=0) if sent or settled else None
    # Like ping itself, give a reply twice the longest round trip. The last request may have left just now.
    in_flight = 1 + int(2 * max(times) / _INTERVAL_S)
    low, mean, high = (round(x, 7) for x in (min(times), fmean(times), max(times)))
    return PingSummary(
        sent=max(settled, sent - in_flight), received=len(times), rtt_min_s=low, rtt_mean_s=mean, rtt_max_s=high
    )


def read_hops(text: str) -> tuple[str | None, ...]:
    """The address of each hop in the output of traceroute or tracepath, up to the last that answered."""
    answers = re.findall(r"^ *(\d{1,2}):? +([0-9a-f]*[.:][0-9a-f.:]+) ", text, re.MULTILINE)
    hops = {int(number): address for number, address in answers}
    return tuple(hops.get(number) for number in range(1, max(hops, default=0) + 1))
