"""One run on an emulated path."""

from pathlib import Path

from lossprint.base.files import write_text
from lossprint.collectors.hosts.host import LabHost
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.spec import DROPS_FILE
from lossprint.collectors.run.recording import record_run
from lossprint.schema.run import LabFacts, RunRecord
from lossprint.schema.settings import RunSettings


def lab_host(lab: Lab, name: str, *, ipv6: bool = False) -> LabHost:
    """A host of a running lab. Lab hosts share this machine's files, so each is given its own lock and work folder."""
    folder = lab.folder / f"host-{lab.hosts.index(name)}"
    folder.mkdir(exist_ok=True)
    environment = {"LOSSPRINT_LOCK_DIR": str(folder), "TMPDIR": str(folder)}
    return LabHost(name, lab.command(name, []), lab.address(name, ipv6=ipv6), environment)


def record_lab_run(path: LabPath, settings: RunSettings, folder: Path, *, run_id: str | None = None) -> RunRecord:
    """Make the path, measure one transfer over it into `folder`, and add the link's log of the segments it dropped."""
    if path.ipv6 or settings.ipv6:
        path, settings = path.model_copy(update={"ipv6": True}), settings.model_copy(update={"ipv6": True})
    with Lab(path.topology()) as lab:
        sender, receiver = (lab_host(lab, name, ipv6=path.ipv6) for name in (SENDER, RECEIVER))

        def add_the_truth(record: RunRecord) -> RunRecord:
            drops, report = lab.drops(), lab.report()
            client_port = drops["src_port" if record.client == "sender" else "dst_port"]
            ours = (drops["src"] == lab.address(record.sender.host, ipv6=path.ipv6)) & client_port.isin(
                record.data_ports
            )
            write_text(folder / DROPS_FILE, drops[ours].to_csv(index=False, float_format="%.6f"))
            facts = LabFacts(
                rate_bps=path.rate_bps,
                rtt_s=path.rtt_s,
                queue_packets=path.buffer_packets,
                path_id=path.id,
                dropped_packets=int(ours.sum()),
                fell_behind=report.fell_behind,
            )
            warnings = (*record.warnings, report.warning) if report.warning else record.warnings
            return record.model_copy(update={"lab": facts, "warnings": warnings})

        return record_run(sender, receiver, settings, folder, run_id=run_id, annotate=add_the_truth)
