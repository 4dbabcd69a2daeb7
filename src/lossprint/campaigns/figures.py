"""A run in a few figures: its row in a campaign's table."""

from dataclasses import dataclass
from pathlib import Path

from lossprint.base.errors import LossprintError, warn
from lossprint.schema.run import RunRecord


@dataclass(frozen=True, kw_only=True, slots=True)
class RunFigures:
    """docs/formats/campaign.md describes each. Those that need a capture are None without one."""

    id: str
    start: float
    end: float
    duration_s: float
    rate_cap_bps: float | None
    window_bytes: int | None
    ipv6: bool
    status: str
    goodput_bps: float
    sent_bytes: int
    retransmissions: int | None
    rtt_s: float | None
    segments: int | None
    lost_segments: int | None
    loss_events: int | None
    warnings: int


def figures_of(folder: Path, record: RunRecord) -> RunFigures:
    """Sum up a whole run. One whose captures cannot be read keeps its throughput."""
    from lossprint.store.runs import run_tables  # It brings pandas, which planning and parsing DAGs do without.

    try:
        tables = run_tables(folder)
    except LossprintError as error:
        warn(f"The losses of {folder} are left out. {error}")
        tables = None

    def total(column: str) -> int | None:
        return None if tables is None or tables.flows.empty else int(tables.flows[column].sum())

    return RunFigures(
        id=record.id,
        start=record.start,
        end=record.end,
        duration_s=record.settings.duration_s,
        rate_cap_bps=record.settings.rate_cap_bps,
        window_bytes=record.settings.window_bytes,
        ipv6=record.settings.ipv6,
        status=record.status,
        goodput_bps=record.goodput_bps,
        sent_bytes=record.sent_bytes,
        retransmissions=record.retransmissions,
        rtt_s=record.ping_before.rtt_min_s if record.ping_before else None,
        segments=total("segments"),
        lost_segments=total("lost_segments"),
        loss_events=total("loss_events"),
        warnings=len(record.warnings),
    )
