"""Transfers of Linux's own TCP through the lab, captured at both ends, with the link's log of what it dropped.

`python -m tests.support.recordings` records those that tests/fixtures/recordings lacks. The seeds fix the link's
choices but not TCP's timing, so a case that is recorded again needs its bounds in the tests set again.
"""

import lzma
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa

from lossprint.collectors.lab.parts import Periodic, Policer, Queue, Reordering
from lossprint.collectors.lab.path import CrossTraffic, LabPath
from lossprint.collectors.lab.run import record_lab_run
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.models.loss.file import build_model
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import RunSettings
from tests.support import FIXTURES

_TRIES = 4
_SIDE_BY_SIDE = 3


@dataclass(frozen=True)
class Recording:
    name: str
    path: LabPath
    settings: RunSettings

    @property
    def folder(self):
        return FIXTURES / "recordings" / self.name

    @property
    def sender(self):
        return self.folder / "sender.pcap.xz"

    @property
    def receiver(self):
        return self.folder / "receiver.pcap.xz"

    @property
    def drops(self):
        return pd.read_csv(self.folder / DROPS_FILE)


def _case(name, seed, **options):
    """Options that `RunSettings` has go to the transfer, and the others to the path."""
    sender = {key: options.pop(key) for key in RunSettings.model_fields if key in options}
    path = LabPath(**{"rate_bps": 4e6, "rtt_s": 0.04, "queue_packets": 500, "seed": seed} | options)
    return Recording(name, path, RunSettings(**{"duration_s": 12} | sender))


_RANDOM = LossProcess.independent(0.02)
_BURSTS = build_model(
    "burst_renewal", clock="time", mean_burst_size=3, within_mean_s=0.01, between_mean_s=0.6, between_sd_s=0.12
).process()
_RED = Queue.of("red", min_fraction=0.1, max_fraction=0.5, weight=0.02)

RECORDINGS = {
    case.name: case
    for case in (
        _case("drop-tail", 1, streams=3, queue_packets=20),
        _case("red", 2, streams=3, queue=_RED, queue_packets=60, congestion_control="cubic"),
        _case("random", 3, loss=_RANDOM, duration_s=16),
        _case("bursts", 4, loss=_BURSTS, duration_s=20),
        _case("policer", 5, streams=2, rate_bps=10e6, policer=Policer(rate_bps=2e6, bucket_bytes=30_000)),
        _case("outages-and-queue", 6, outages=Periodic(period_s=3, length_s=0.3)),
        _case("reordering", 7, loss=_RANDOM, reordering=Reordering(probability=0.02, delay_s=0.012)),
        _case("lost-acks", 8, loss=_RANDOM, ack_loss=0.2),
        _case("cross-traffic", 9, cross_traffic=CrossTraffic(tcp_flows=3), queue_packets=25, duration_s=25),
        _case("offloads", 10, streams=2, rate_bps=8e6, loss=LossProcess.independent(0.01), offloads=True, duration_s=8),
        _case("mixed", 11, streams=4, loss=LossProcess.independent(0.01), queue_packets=16, duration_s=15),
        _case("outages", 12, outages=Periodic(period_s=1.5, length_s=0.3), window_bytes=16_384, duration_s=6),
    )
}


def record(case):
    """Only the captures and the drops are kept, since a run's other files describe the machine."""
    for _ in range(_TRIES):
        with TemporaryDirectory() as scratch:
            run = record_lab_run(case.path, case.settings, Path(scratch))
            ends = {case.sender: run.sender.capture, case.receiver: run.receiver.capture}
            if run.lab.fell_behind or any(capture.problem or capture.missed_packets for capture in ends.values()):
                print(f"{case.name}: trying again.", *run.warnings)
                continue
            case.folder.mkdir(parents=True)
            for file, capture in ends.items():
                with pa.input_stream(str(Path(scratch, capture.file))) as packets:
                    file.write_bytes(lzma.compress(packets.read()))
            drops = pd.read_csv(Path(scratch, DROPS_FILE))[["time", "src_port", "seq", "length", "cause"]]
            drops.to_csv(case.folder / DROPS_FILE, index=False, float_format="%.6f")
            return
    raise SystemExit(f"The lab could not keep up with {case.name}. Use a quieter machine.")


if __name__ == "__main__":
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        list(pool.map(record, [case for case in RECORDINGS.values() if not case.folder.exists()]))
