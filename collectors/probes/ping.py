"""Round-trip times and hops, from the end that opens the connections."""

import re
from itertools import accumulate, pairwise
from statistics import fmean

from lossprint.collectors.hosts.facts import Address, Survey
from lossprint.schema.run import PingSummary


def ping_command(survey: Survey, address: Address, *, during: bool) -> list[str] | None:
    """Five quick pings of the idle path, or five a second until stopped. None if the host has no ping."""
    if "ping" not in survey.programs:
        return None
    # Only iputils, which alone has a version to show, can stamp its lines and report a missing reply.
    stamps = ["-D", "-O"] if survey.programs["ping"] else []
    pace = ["-i", "0.2"] if during else ["-A", "-c", "5", "-w", "1"]
    return ["ping", "-n", *stamps, *pace, str(address)]


def hops_command(survey: Survey, address: Address, *, privileged: bool) -> list[str] | None:
    """One probe for each hop. None if the host has no program for it."""
    if "traceroute" in survey.programs:
        # Firewalls pass ICMP more often than UDP, and a lab's loss model lets it be, but it takes a raw socket.
        return ["traceroute", *(["-I"] if privileged else []), "-n", "-q", "1", "-w", "1", str(address)]
    if "tracepath" in survey.programs:
        return ["tracepath", "-n", str(address)]
    return None


def read_pings(text: str) -> PingSummary | None:
    """Sum up ping's lines. A ping that was stopped prints no summary of its own. None if nothing was sent."""
    times = [float(ms) / 1000 for ms in re.findall(r" time=(\d+\.?\d*) ms$", text, re.MULTILINE)]  # not "(DUP!)"
    stated = re.search(r"^(\d+) packets transmitted", text, re.MULTILINE)
    # Sequence numbers wrap after some hours, so it is the steps between them that count.
    numbers = [int(number) for number in re.findall(r"seq=(\d+)", text)]
    steps = ((after - before + 2**15) % 2**16 - 2**15 for before, after in pairwise(numbers))
    sent = max(accumulate(steps, initial=1)) if numbers else int(stated[1]) if stated else 0
    if not times:
        return PingSummary(sent=sent, received=0) if sent else None
    low, mean, high = (round(x, 7) for x in (min(times), fmean(times), max(times)))
    return PingSummary(sent=sent, received=len(times), rtt_min_s=low, rtt_mean_s=mean, rtt_max_s=high)


def read_hops(text: str) -> tuple[str | None, ...]:
    """The address of each hop in the output of traceroute or tracepath, up to the last that answered."""
    answers = re.findall(r"^ *(\d{1,2}):? +([0-9a-f]*[.:][0-9a-f.:]+) ", text, re.MULTILINE)
    hops = {int(number): address for number, address in answers}
    return tuple(hops.get(number) for number in range(1, max(hops, default=0) + 1))
