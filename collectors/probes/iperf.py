"""Driving iperf3, or iperf2 where a host has nothing else."""

import re
from dataclasses import dataclass
from typing import Literal

from lossprint.base.programs import how_to_install
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import Address, Survey, to_address
from lossprint.collectors.probes.iperf_output.result import IperfResult
from lossprint.collectors.run.ends import Machine
from lossprint.schema.settings import RunSettings

Program = Literal["iperf3", "iperf2"]

THREADED = (3, 16)
"""From this version, iperf3 gives each stream a thread, which reads and counts only whole blocks."""

_CAPS_TCP = (2, 0, 8)
_WRITES_PER_S = 200
_SMALLEST_WRITE_BYTES = 2896
_LARGEST_WRITE_BYTES = 131_072
_SMALLEST_FAST_BLOCK_BYTES = 8192
"""With smaller blocks, system calls would hold a stream to a few Gb/s."""
_UNCOUNTED_BYTES_PER_S = 2048


def choose_program(*ends: Machine | None) -> Program:
    """The newest iperf that both ends have. The two do not talk to each other, and others' servers are iperf3."""
    machines = [end for end in ends if end]
    lacking = [machine.name for machine in machines if "iperf3" not in machine.survey.programs]
    if not lacking:
        return "iperf3"
    if all(ends) and all("iperf2" in machine.survey.programs for machine in machines):
        return "iperf2"
    raise RunError(f"{lacking[0]} has no iperf3. Run there: {how_to_install('iperf3')}", Cause.SETUP, lacking[0])


def check_cap(program: Program, settings: RunSettings, client: Machine) -> None:
    """Refuse a rate cap to an iperf 2 that would take it as an order to send UDP."""
    if program == "iperf2" and settings.rate_cap_bps and client.survey.version("iperf2") < _CAPS_TCP:
        raise RunError(
            f"iperf {client.survey.programs['iperf2']} on {client.name} cannot cap the rate of TCP, as 2.0.8 and later "
            f"can. Measure without a rate cap, or run on both hosts: {how_to_install('iperf3')}",
            Cause.SETUP,
            client.name,
        )


def counts_blocks(receiver: Machine | None) -> bool:
    """Whether iperf3 there may leave out the block that it is reading when the test ends. Another's server may."""
    return receiver is None or not (3,) <= receiver.survey.version("iperf3") < THREADED


@dataclass(frozen=True)
class Iperf:
    """The commands of one transfer."""

    program: Program
    settings: RunSettings
    congestion_control: str
    """The kernel's name for it."""
    address: Address
    port: int
    client_sends: bool
    counts_blocks: bool = False
    """Whether an iperf3 receiver may count only whole blocks."""

    def server(self, *, bind: bool) -> list[str]:
        """A server for this one test. It can `bind` to the address unless that is a NAT's."""
        words = ["-s", "-p", str(self.port), *(["-B", str(self.address)] if bind else [])]
        if self.program == "iperf3":
            return ["iperf3", *words, f"-{self.address.version}", "-J", "-1"]
        return ["iperf", *words, *self._iperf2_options(), "-P", str(self.settings.streams)]

    def client(self, survey: Survey) -> list[str]:
        """The client, which names the congestion control for both ends."""
        settings = self.settings
        words = ["-c", str(self.address), "-p", str(self.port), "-t", f"{settings.duration_s:.0f}"]
        words += ["-P", str(settings.streams)]
        if self.program == "iperf2":
            words += [] if survey.programs["iperf2"].startswith("2.0") else ["-e"]  # TCP's counters
            return ["iperf", *words, *self._iperf2_options(), "-Z", self.congestion_control, *self._cap_writes()]
        words += ["-J", "-C", self.congestion_control, *self._window()]
        if not self.client_sends:
            # iperf3 before 3.17 ignores --fq-rate when the server sends.
            return ["iperf3", *words, "-R", *self._cap_writes()]
        # The kernel's pacing spreads packets evenly, and never makes up for a stall with a burst.
        pacing = ["--fq-rate", f"{settings.rate_cap_bps:.0f}"] if settings.rate_cap_bps else []
        return ["iperf3", *words, *pacing, "-l", str(self._block_bytes)]

    def goodput_bps(self, result: IperfResult) -> float:
        """What arrived. A receiver that counts whole blocks has left out half a block of each stream, on average."""
        block, goodput_bps = self._block_bytes, result.goodput_bps or 0.0
        if self.program == "iperf2" or any((stream.received_bytes or 0) % block for stream in result.streams):
            return goodput_bps
        uncounted = (max((stream.sent_bytes or 0) - (stream.received_bytes or 0), 0) for stream in result.streams)
        return goodput_bps + 8 * sum(min(size, block / 2) for size in uncounted) / result.duration_s

    @property
    def suffix(self) -> str:
        """Of a file that holds the program's output."""
        return "iperf.json" if self.program == "iperf3" else "iperf.txt"

    def _window(self) -> list[str]:
        return ["-w", str(self.settings.window_bytes)] if self.settings.window_bytes else []

    def _iperf2_options(self) -> list[str]:
        """Only those that version 2.0.5 has, since a host with nothing else is an old one."""
        return ["-i", "1", "-f", "b", *self._window(), *(["-V"] if self.address.version == 6 else [])]

    def _cap_writes(self) -> list[str]:
        cap_bps = self.settings.rate_cap_bps
        return [*(["-b", f"{cap_bps:.0f}"] if cap_bps else []), "-l", str(self._block_bytes)]

    @property
    def _block_bytes(self) -> int:
        """The size of a write, and in iperf3 of the other end's read too."""
        settings, size = self.settings, _LARGEST_WRITE_BYTES
        if self.program == "iperf3" and self.counts_blocks:
            size = max(
                round(_UNCOUNTED_BYTES_PER_S * settings.duration_s / settings.streams), _SMALLEST_FAST_BLOCK_BYTES
            )
        if settings.rate_cap_bps and (self.program == "iperf2" or self.counts_blocks or not self.client_sends):
            # Where iperf itself keeps to the cap, large writes would also make a slow stream bursts and silences.
            size = min(size, max(round(settings.rate_cap_bps / 8 / _WRITES_PER_S), _SMALLEST_WRITE_BYTES))
        return min(size, _LARGEST_WRITE_BYTES)


def peer_address(output: str) -> Address | None:
    """The other end's address as this end sees it, given the start of iperf's output."""
    found = re.search(r'(?:"remote_host":\s*"|connected with )(?:::ffff:)?([0-9a-f.:]+)', output)
    return to_address(found[1]) if found else None


def error_message(output: str) -> str | None:
    """What went wrong, given the end of iperf's output. With -J, iperf3 exits with 0 whatever happened."""
    found = re.search(r'"error":\s*"(.*)"|^iperf3: ((?:parameter )?error.*|.*option.*)|^(.* failed: .*)', output, re.M)
    if not found:
        return None
    said = next(text for text in found.groups() if text).removeprefix("error - ").strip(" .")
    # Version 3.9 says goodbye even to a server that has turned it away or never answered, and reports only that this
    # failed.
    if said.startswith("unable to send control message") and re.search(r'"connected":\s*\[\]', output):
        return "unable to connect to server" if "Bad file descriptor" in said else "the server is busy"
    return said


def explain(said: str, iperf: Iperf, client: Machine, server_name: str) -> RunError:
    """The error for a transfer in which iperf said this."""
    if "server is busy" in said:
        return RunError(f"{server_name} is busy with another test. Measure later.", Cause.BUSY, server_name)
    if "TCP_CONGESTION" in said or "congestion control" in said:
        offered = ", ".join(client.survey.congestion_controls)
        return RunError(
            f"{client.name} or {server_name} will not use the congestion control {iperf.congestion_control}. On "
            f"{client.name} this login may choose: {offered}. Choose one of those, or add it to "
            "net.ipv4.tcp_allowed_congestion_control on both hosts."
        )
    if "buffer size" in said:
        return RunError(
            f"{client.name} or {server_name} does not allow a window that large. Ask for a smaller one, or raise "
            "net.core.rmem_max and net.core.wmem_max on both hosts."
        )
    if re.search("option|parameter error|authoriz|too long|maximum|server limit", said):
        return RunError(f"iperf refused the test: {said}. Change the settings, or upgrade iperf on the hosts.")
    where = f"port {iperf.port} of {iperf.address}"
    return RunError(
        f"The transfer between {client.name} and {server_name} failed: {said}. Check that {client.name} can reach "
        f"{where}, through any firewall, and measure again.",
        Cause.TRANSFER,
    )
