"""Watch one path with light probes, and end with the report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from lossprint.analysis.inputs.probe_run import datagrams_in
from lossprint.base.errors import LossprintError, warn
from lossprint.base.progress import step
from lossprint.base.units import show_seconds
from lossprint.collectors.hosts.host import Host, IrttServer
from lossprint.collectors.hosts.spec import parse_host, parse_target
from lossprint.collectors.hosts.ssh import SshHost
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.real_time.network import Lab
from lossprint.collectors.lab.run import lab_host
from lossprint.collectors.light.recording import record_probe
from lossprint.collectors.run.folder import remove_abandoned
from lossprint.collectors.run.recording import new_run_id
from lossprint.reports.path import FIGURE_FILES
from lossprint.schema.probe import MAX_PROBES, ProbeRecord, ProbeSettings
from lossprint.schema.settings import MAX_DURATION_S, HostPair
from lossprint.store.ownership import check_room
from lossprint.store.runs import find_runs, sort_out
from lossprint.workflows.analyze import Analysis, analyze, analyze_probes

_RULES = {
    "duration_s": f"The duration is from 1 s to {MAX_DURATION_S:,} s",
    "interval_s": "The interval is from 0.002 s to 600 s",
    "program": "The program is ping, irtt, iperf3 or auto",
    "port": "A port is from 1 to 65535",
}


class ProbeInterrupted(KeyboardInterrupt):
    """Ctrl-C, raised again once the probes so far are analyzed."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__()
        self.analysis = analysis


def probe(
    source: str | LabPath | Lab,
    destination: str | None = None,
    *,
    out: Path | str | None = None,
    duration_s: float = 60,
    interval_s: float = 0.1,
    program: str | None = None,
    hops: bool = True,
    ipv6: bool = False,
    address: str | None = None,
    port: int | None = None,
    ssh_config: Path | str | None = None,
    seed: int = 0,
) -> Analysis:
    """Send light probes from `source` to `destination`, find the lossy hop, and analyze the losses.

    With one host, that is the destination and the source is this machine. The source is `local` or an SSH host. A
    destination is a name or an address, of which nothing is asked but to answer ping. If it is `user@host`,
    `ssh://host` or `irtt://host`, or if `program` is `irtt`, `iperf3` or `auto`, it takes part, which tells forward
    from return loss. A lab path may stand for both, and so may a running lab, from its first host to `destination`
    or else to its last.

    The run goes to `out/runs`, and earlier probes there are analyzed with it. Without `out`, nothing is written.
    Ctrl-C ends the run early. Its results are written, and the `KeyboardInterrupt` has them as `analysis`.
    """
    if seed < 0:
        raise LossprintError(f"The seed is {seed}. Give 0 or more.")
    if isinstance(source, str) and destination is None:
        source, destination = "local", source
    takes_part = destination and ("@" in destination or destination.startswith("ssh://"))
    settings = _settings(
        duration_s=duration_s,
        interval_s=interval_s,
        program=(program or ("auto" if takes_part else "ping")).lower(),
        hops=hops,
        ipv6=ipv6 or (isinstance(source, LabPath) and source.ipv6),
        port=port,
    )
    runs, run_id = None if out is None else Path(out) / "runs", new_run_id()
    config = Path(ssh_config) if ssh_config else None
    with _hosts(source, destination, address, config, ipv6=settings.ipv6) as (near, far):
        if runs:
            _check_folder(runs, HostPair(near.name, far.name))
        unused = port or (far.port if isinstance(far, SshHost) else None)
        if unused and settings.program == "ping" and not isinstance(far, IrttServer):
            warn(f"ping has no ports, so port {unused} is not probed. Only irtt and iperf3 use one.")
        kept: list[ProbeRecord] = []
        try:
            with step(f"Probing {far.name} for {show_seconds(duration_s)}", total=duration_s) as advance:
                record_probe(
                    near,
                    far,
                    settings,
                    runs and runs / run_id,
                    run_id=run_id,
                    advance=advance,
                    on_record=kept.append,
                    read_captures=datagrams_in,
                )
        except KeyboardInterrupt:
            if not kept:
                raise
            interrupted = True
        else:
            interrupted = False
    analysis = analyze(runs, out=out, seed=seed) if runs else analyze_probes(kept, seed=seed)
    if interrupted:
        raise ProbeInterrupted(analysis)
    return analysis


def _settings(**asked: object) -> ProbeSettings:
    try:
        return ProbeSettings.model_validate(asked)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            remedy = "Change the duration or the interval."
            raise LossprintError(f"A run sends from 2 to {MAX_PROBES:,} probes. {remedy}") from None
        name = str(first["loc"][0])
        raise LossprintError(f"{_RULES.get(name, f'{name}: ' + first['msg'])}, not {first['input']!r}.") from None


@contextmanager
def _hosts(
    source: str | LabPath | Lab, destination: str | None, address: str | None, ssh_config: Path | None, *, ipv6: bool
) -> Iterator[tuple[Host, Host]]:
    if isinstance(source, LabPath):
        if destination is not None:
            raise LossprintError("A lab path has both of its ends. Leave out the destination.")
        with Lab(source.model_copy(update={"ipv6": ipv6, "congestion_control": "reno"}).topology()) as lab:
            yield lab_host(lab, SENDER, ipv6=ipv6), lab_host(lab, RECEIVER, ipv6=ipv6)
    elif isinstance(source, Lab):
        source.address(far := destination or source.hosts[-1])  # refuses an unknown name
        yield lab_host(source, source.hosts[0], ipv6=ipv6), lab_host(source, far, ipv6=ipv6)
    else:
        target = parse_target(destination or "", address=address, ssh_config=ssh_config)
        yield parse_host(source, ssh_config=ssh_config), target


def _check_folder(runs: Path, path: HostPair) -> None:
    """One report on two paths, or on probes and transfers, would leave one of them out."""
    check_room(runs.parent, FIGURE_FILES)
    for record in sort_out(find_runs(runs))[0].values():
        if not isinstance(record, ProbeRecord):
            raise LossprintError(f"{runs} holds transfers, whose report this would replace. Choose another folder.")
        if record.path != path:
            raise LossprintError(f"{runs} holds probes of another path, {record.path}. Choose another folder.")
    remove_abandoned(runs)
