"""Writes some streams of a scenario as an ordinary run, with captures and the true drops."""

import shutil
import struct
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from lossprint import __version__
from lossprint.base.files import write_text
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.collectors.lab.virtual_time.plan import FIRST_PORT
from lossprint.collectors.lab.virtual_time.run import Played, guest_release
from lossprint.collectors.run.folder import claimed, seal
from lossprint.collectors.run.recording import new_run_id
from lossprint.schema.run import CaptureFacts, End, HostFacts, LabFacts, RunRecord
from lossprint.schema.settings import RunSettings

_FILE_HEADER_BYTES, _RECORD_HEADER_BYTES = 24, 16
_PORTS_AT = {b"\x08\x00": 34, b"\x86\xdd": 54}
"""By Ethernet type. A guest sends no IP options."""


def record_virtual_run(played: Played, streams: range, settings: RunSettings, folder: Path, **path: Any) -> RunRecord:
    """The streams share their two hosts, which were both captured on. `path` has the figures of `LabFacts`."""
    first, counters = played.scenario.all_streams[streams[0]], [played.flows[-1][number] for number in streams]
    drops = played.drops[played.drops["stream"].isin(streams)].drop(columns="stream")
    start, end = played.epoch_s + first.start_s, played.epoch_s + played.scenario.duration_s
    timed_s = min(settings.duration_s, played.scenario.duration_s - first.start_s)
    with claimed(folder):
        write_text(folder / DROPS_FILE, drops.to_csv(index=False, float_format="%.6f"))
        record = RunRecord(
            id=new_run_id(),
            lossprint_version=__version__,
            source=first.source,
            destination=first.destination,
            settings=settings,
            status="captured",
            start=start,
            end=end,
            locked_from=start,
            locked_until=end,
            program="virtual",
            congestion_control=settings.congestion_control,
            client="sender",
            port=FIRST_PORT + streams[0],
            data_ports=tuple(played.first_client_port + number for number in streams),
            goodput_bps=8 * sum(each.received_bytes for each in counters) / timed_s,
            sent_bytes=sum(each.sent_bytes for each in counters),
            retransmissions=sum(each.retransmissions for each in counters),
            sender=_end(played, streams, first.source, folder / "sender.pcap.gz"),
            receiver=_end(played, streams, first.destination, folder / "receiver.pcap.gz"),
            lab=LabFacts(**path, dropped_packets=len(drops), fell_behind=False),
        )
        return seal(folder, record)


def _end(played: Played, streams: range, host: str, file: Path) -> End:
    with played.capture(host).open("rb") as plain, xopen(file, "wb", compresslevel=1, threads=0) as packed:
        if len(streams) == len(played.flows[-1]):
            shutil.copyfileobj(plain, packed)
        else:
            _copy_streams(plain, packed, streams)
    topology = played.scenario.topology
    address = topology.address(host, ipv6=topology.ipv6)
    first = played.scenario.all_streams[streams[0]]
    links = topology.settings_between(host, first.destination if host == first.source else first.source)
    facts = HostFacts(
        kernel=guest_release(), interface="eth0", address=address, mtu_bytes=topology.mtu, lab_links=links
    )
    capture = CaptureFacts(file=file.name, program="virtual", missed_packets=0)
    return End(host=host, kind="lab", facts=facts, capture=capture)


def _copy_streams(capture: IO[bytes], out: IO[bytes], streams: range) -> None:
    """A run's captures hold its own connections alone. Each stream is known by its server's port, the lower one."""
    out.write(capture.read(_FILE_HEADER_BYTES))
    while header := capture.read(_RECORD_HEADER_BYTES):
        frame = capture.read(int.from_bytes(header[8:12], "little"))
        if min(struct.unpack_from(">HH", frame, _PORTS_AT[frame[12:14]])) - FIRST_PORT in streams:
            out.write(header + frame)
