"""What a host went through during a run. Its own drops and a full CPU look like a bad path, so they are told apart."""

import re
from collections.abc import Mapping

from lossprint.base.units import show_percent
from lossprint.schema.run import HostLoad

SATURATED = 0.9
"""The busy share from which a CPU, and not the path, may be what limits a transfer."""

_DEVICE_COLUMNS = {
    "interface_rx_errors": 2,
    "interface_rx_dropped": 3,
    "interface_tx_errors": 10,
    "interface_tx_dropped": 11,
}
_TCP_DROPS = {
    "tcp_backlog": "TcpExt:TCPBacklogDrop",
    "tcp_receive_queue": "TcpExt:TCPRcvQDrop",
    "tcp_out_of_order_queue": "TcpExt:TCPOFODrop",
    "tcp_zero_window": "TcpExt:TCPZeroWindowDrop",
    "tcp_memory": "TcpExt:PFMemallocDrop",
    "tcp_checksum": "Tcp:InCsumErrors",
}


def host_load(
    before: Mapping[str, str], after: Mapping[str, str], *, interface: str | None, iperf_cpu: float | None
) -> HostLoad:
    """The difference between two answers to `counters`."""
    first, last = _drops(before, interface), _drops(after, interface)
    sent_again = [_mib(said).get("Tcp:RetransSegs") for said in (before, after)]
    shares = _cpu_shares(before.get("cpu", ""), after.get("cpu", ""))
    cpu = shares.pop("cpu", (None, None))[0]
    interrupt_cpu = max((interrupts for _, interrupts in shares.values()), default=None)
    return HostLoad(
        # A counter that was reset, as when an interface restarts, has gone backwards.
        drops={name: max(last[name] - count, 0) for name, count in first.items() if name in last},
        retransmitted_segments=None
        if sent_again[0] is None or sent_again[1] is None
        else sent_again[1] - sent_again[0],
        cpu=cpu,
        interrupt_cpu=interrupt_cpu,
        iperf_cpu=iperf_cpu,
        saturated=any(share is not None and share >= SATURATED for share in (cpu, interrupt_cpu, iperf_cpu)),
    )


def load_warnings(host: str, load: HostLoad) -> list[str]:
    """What a reader must know before blaming the path."""
    warnings = []
    if drops := {name: count for name, count in load.drops.items() if count}:
        counts = ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in drops.items())
        warnings.append(
            f"{host} itself dropped packets during the run ({counts}; other programs' traffic counts too). "
            "Any that were the test's were lost in that host, not on the path."
        )
    if load.saturated:
        shares = {"all cores": load.cpu, "one core's interrupts": load.interrupt_cpu, "iperf": load.iperf_cpu}
        full = ", ".join(f"{name}: {show_percent(x)}" for name, x in shares.items() if x is not None and x >= SATURATED)
        warnings.append(f"The CPU of {host} was saturated ({full}), so the host may have set the pace, not the path.")
    return warnings


def _mib(said: Mapping[str, str]) -> dict[str, int]:
    """/proc/net/snmp and netstat, where a line of names precedes each line of numbers."""
    lines = [line.split() for line in said.get("mib", "").splitlines()]
    return {
        names[0] + name: int(value)
        for names, values in zip(lines[::2], lines[1::2], strict=False)
        for name, value in zip(names[1:], values[1:], strict=False)
        if value.isdecimal()
    }


def _drops(said: Mapping[str, str], interface: str | None) -> dict[str, int]:
    drops: dict[str, int] = {}
    for line in said.get("dev", "").splitlines():
        name, _, numbers = line.partition(":")
        if name.strip() == interface:
            drops |= {key: int(numbers.split()[column]) for key, column in _DEVICE_COLUMNS.items()}
    # The root comes first, and its count includes its children's.
    if queue := re.search(r"\(dropped (\d+),", said.get("qdisc", "")):
        drops["send_queue"] = int(queue[1])
    if cores := re.findall(r"^[0-9a-f]{8} ([0-9a-f]{8})", said.get("softnet", ""), re.MULTILINE):
        drops["input_backlog"] = sum(int(count, 16) for count in cores)
    mib = _mib(said)
    return drops | {key: mib[name] for key, name in _TCP_DROPS.items() if name in mib}


def _cpu_shares(before: str, after: str) -> dict[str, tuple[float, float]]:
    """For `cpu` and each `cpuN` of /proc/stat: the share that was busy, and the share that went to interrupts."""
    first, last = (
        {name: [int(n) for n in ticks.split()] for name, ticks in re.findall(r"^(cpu\d*)((?: +\d+){8})", text, re.M)}
        for text in (before, after)
    )
    shares = {}
    for name in first.keys() & last.keys():
        ticks = [max(b - a, 0) for a, b in zip(first[name], last[name], strict=True)]
        user, _nice, system, _idle, _iowait, irq, softirq, stolen = ticks
        if total := sum(ticks):  # niced work gives way to the test, so it does not count as busy
            busy = user + system + irq + softirq + stolen
            shares[name] = round(busy / total, 3), round((irq + softirq) / total, 3)
    return shares
