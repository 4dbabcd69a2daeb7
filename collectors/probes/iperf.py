"""Driving iperf3, or iperf2 where a host has nothing else."""

import re
from dataclasses import dataclass
from typing import Literal

from lossprint.base.programs import how_to_install
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import Address, Survey
from lossprint.collectors.run.ends import Machine
from lossprint.schema.settings import RunSettings

Program = Literal["iperf3", "iperf2"]

_WRITES_PER_S = 200
_SMALLEST_WRITE_BYTES = 2896
_LARGEST_WRITE_BYTES = 131_072


def choose_program(*ends: Machine | None) -> Program:
    """The newest iperf that both ends have. The two do not talk to each other, and others' servers are iperf3."""
    machines = [end for end in ends if end]
    lacking = [machine.name for machine in machines if "iperf3" not in machine.survey.programs]
    if not lacking:
        return "iperf3"
    if all(ends) and all("iperf2" in machine.survey.programs for machine in machines):
        return "iperf2"
    raise RunError(f"{lacking[0]} has no iperf3. Run there: {how_to_install('iperf3')}", Cause.SETUP, lacking[0])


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
        return ["iperf3", *words, *pacing]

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
        """Cap the rate in small writes. With iperf's usual 128 KiB, a slow stream would be bursts and silences."""
        cap_bps = self.settings.rate_cap_bps
        if not cap_bps:
            return []
        size = min(max(round(cap_bps / 8 / _WRITES_PER_S), _SMALLEST_WRITE_BYTES), _LARGEST_WRITE_BYTES)
        return ["-b", f"{cap_bps:.0f}", "-l", str(size)]


def error_message(output: str) -> str | None:
    """What went wrong, given the end of iperf's output. With -J, iperf3 exits with 0 whatever happened."""
    found = re.search(r'"error":\s*"(.*)"|^iperf3: ((?:parameter )?error.*|.*option.*)|^(.* failed: .*)', output, re.M)
    return next(text for text in found.groups() if text).removeprefix("error - ").strip(" .") if found else None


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
