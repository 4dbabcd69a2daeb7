"""From the evidence of a transfer to its record."""

from collections.abc import Sequence
from pathlib import Path

from lossprint import __version__
from lossprint.base.errors import LossprintError
from lossprint.base.units import show_rate, show_seconds
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.hosts.facts import host_facts
from lossprint.collectors.hosts.host import Host
from lossprint.collectors.hosts.load import host_load, load_warnings
from lossprint.collectors.probes.capture import capture_warnings
from lossprint.collectors.probes.iperf import THREADED, Iperf
from lossprint.collectors.probes.iperf_output.read import read_iperf
from lossprint.collectors.probes.iperf_output.result import IperfResult
from lossprint.collectors.probes.ping import read_hops, read_pings
from lossprint.collectors.run.ends import Machine
from lossprint.collectors.run.transfer import Transfer
from lossprint.schema.run import End, RunRecord

_LEAST_DURATION = 0.9
"""The share of its duration that a transfer must have lasted."""

_CAP_TOLERANCE = 1.25
_FIRST_FLIGHT_BYTES = 150_000
"""Neither way of capping holds back a stream's first write or ten segments."""


def describe(
    folder: Path,
    run_id: str,
    transfer: Transfer,
    *,
    ends: Sequence[tuple[Host, Machine | None]],
    locked: tuple[float, float],
) -> RunRecord:
    """The record of a transfer whose files are in `folder`. `ends` are the source and the destination."""
    iperf, settings = transfer.iperf, transfer.iperf.settings
    results = {role: _result(folder / f"{role}.{iperf.suffix}") for role in ("sender", "receiver")}
    at_client, at_server = (results["sender"], results["receiver"])[:: 1 if iperf.client_sends else -1]
    at_client = _whole(at_client, iperf)
    # iperf3's client knows both ends' totals. iperf2's knows only what it wrote, some of which may never have arrived.
    received = at_client if iperf.program == "iperf3" else _whole(at_server, iperf)
    cpu = (at_client.client_cpu, at_client.server_cpu)[:: 1 if iperf.client_sends else -1]
    sender, receiver = (
        _end(
            host,
            machine,
            transfer,
            iperf_file=f"{role}.{iperf.suffix}" if results[role] else None,
            cpu=share and round(share / _threads(machine, settings.streams), 3),
        )
        for role, (host, machine), share in zip(results, ends[:: -1 if settings.reverse else 1], cpu, strict=True)
    )
    views = [result for result in (at_client, at_server) if result]
    captured = any(end.capture.file and not end.capture.problem for end in (sender, receiver))
    record = RunRecord(
        id=run_id,
        lossprint_version=__version__,
        source=ends[0][0].name,
        destination=ends[1][0].name,
        settings=settings,
        status="captured" if captured else "counters_only",
        start=transfer.start,
        end=transfer.end,
        locked_from=locked[0],
        locked_until=locked[1],
        program=iperf.program,
        congestion_control=_congestion_control(at_client, iperf),
        client="sender" if iperf.client_sends else "receiver",
        port=iperf.port,
        data_ports=tuple(sorted({stream.client_port or 0 for view in views for stream in view.streams})),
        translated=len({frozenset((s.src, s.src_port, s.dst, s.dst_port) for s in view.streams) for view in views}) > 1,
        goodput_bps=iperf.goodput_bps(received),
        sent_bytes=at_client.sent_bytes or at_client.received_bytes or 0,
        retransmissions=at_client.retransmits,
        sender=sender,
        receiver=receiver,
        ping_before=read_pings(_text(folder / "ping-before.txt")),
        ping_during=read_pings(_text(folder / "ping-during.txt")),
        hops=read_hops(_text(folder / "hops.txt")),
    )
    return record.model_copy(update={"warnings": tuple(dict.fromkeys(_warnings(record)))})


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""


def _result(path: Path) -> IperfResult | None:
    try:
        return read_iperf(path)[0] if path.exists() else None
    except LossprintError:
        return None


def _whole(result: IperfResult | None, iperf: Iperf) -> IperfResult:
    """iperf's own exit status proves little, so its output must show every stream, for all of the time."""
    settings = iperf.settings
    if result is None or result.error:
        problem = result.error if result else "iperf reported no result"
    elif len(result.streams) != settings.streams:
        problem = f"only {len(result.streams)} of {settings.streams} streams ran"
    elif (lasted_s := min(stream.duration_s for stream in result.streams)) < _LEAST_DURATION * settings.duration_s:
        problem = f"it lasted only {show_seconds(lasted_s)}"
    elif not result.goodput_bps:
        problem = "no data arrived, as when the path drops full-sized packets"
    else:
        return result
    raise RunError(f"The transfer is not whole: {problem}. Check the path, and measure again.", Cause.TRANSFER)


def _congestion_control(result: IperfResult, iperf: Iperf) -> str | None:
    """One of the papers' is loaded under a name that is unique to the run, which would tell a reader nothing."""
    used = result.congestion_control
    return iperf.settings.congestion_control if used == iperf.congestion_control else used


def _threads(machine: Machine | None, streams: int) -> int:
    """How many cores iperf3 can use: one for each stream, if it has threads."""
    if machine is None:
        return streams
    return min(streams, machine.survey.cpus or streams) if machine.survey.version("iperf3") >= THREADED else 1


def _end(host: Host, machine: Machine | None, transfer: Transfer, *, iperf_file: str | None, cpu: float | None) -> End:
    if machine is None:
        load = None if cpu is None else host_load({}, {}, interface=None, iperf_cpu=cpu)
        return End(host=host.name, kind=host.kind, load=load)
    before, after = (reply.sections for reply in machine.counters)
    return End(
        host=host.name,
        kind=host.kind,
        facts=host_facts(machine.survey, machine.route, machine.session.clock),
        load=host_load(before, after, interface=machine.route.interface, iperf_cpu=cpu),
        capture=transfer.capture_facts(machine),
        iperf_file=iperf_file,
    )


def _warnings(record: RunRecord) -> list[str]:
    settings = record.settings
    warnings = []
    for end in (record.sender, record.receiver):
        warnings += capture_warnings(end.host, end.capture)
        warnings += load_warnings(end.host, end.load) if end.load else []
    if record.status == "counters_only":
        warnings.append("This run has only throughput and TCP's own counters. A retransmission is not always a loss.")
    if record.congestion_control not in (None, settings.congestion_control):
        warnings.append(f"{record.sender.host} used {record.congestion_control}, not {settings.congestion_control}.")
    if settings.rate_cap_bps:
        each_bps = record.goodput_bps / settings.streams
        if each_bps > _CAP_TOLERANCE * settings.rate_cap_bps + 8 * _FIRST_FLIGHT_BYTES / settings.duration_s:
            warnings.append(
                f"The rate cap did not hold: each stream got {show_rate(each_bps)}. Before Linux 4.13, pacing needs "
                f"the fq queue discipline on {record.sender.host}."
            )
    return warnings
