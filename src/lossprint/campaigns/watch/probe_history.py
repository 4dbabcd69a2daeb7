"""Each path's probes over time: which of them met our own transfers, and where the loss changed."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from lossprint.analysis.stats.jumps import FALSE_JUMP_RATE, Counts
from lossprint.base.arrays import Floats
from lossprint.campaigns.folder import CampaignFolder
from lossprint.campaigns.history import shifts_at
from lossprint.campaigns.plan import Plan
from lossprint.campaigns.runner import PATIENCE
from lossprint.campaigns.watch.probe_log import ProbeLog
from lossprint.schema.present import Shift
from lossprint.schema.probe import ProbeRecord
from lossprint.schema.settings import HostPair

DAYS = 31
"""How far back the levels and the search for changes look, so that their cost does not grow."""

_LARGEST_BURST = 0.2
"""A streak counts as at most this share of its probe. Otherwise a path that died would seem one unlucky burst."""


@dataclass(frozen=True)
class ProbeHistory:
    """One path's probes, oldest first."""

    log: ProbeLog
    attempts: pd.DataFrame
    """The columns of `ProbeFigures`, and `overlaps_transfer`."""
    shifts: tuple[Shift, ...]
    transfers: Floats
    """The start and end of each transfer at either host."""

    def attempts_on(self, days: Sequence[str]) -> pd.DataFrame:
        """The same as `attempts` for any dates, such as those before the latest `DAYS`."""
        return _marked(self.log.figures_on(days), self.transfers)

    def current(self, at_most: int) -> pd.DataFrame:
        """The probes that describe the path as it is now: the latest ones since its last change."""
        latest = usable(self.attempts).tail(at_most)
        return latest[latest["start"] >= self.shifts[-1].time] if self.shifts else latest

    def records(self, at_most: int) -> list[ProbeRecord]:
        """Those of the current probes."""
        return self.log.records(self.current(at_most)["start"].tolist())


def usable(attempts: pd.DataFrame) -> pd.DataFrame:
    """The probes that were made, and that show the path rather than our own load on it."""
    return attempts[(attempts["sent"] > 0) & ~attempts["overlaps_transfer"]]


def table_of_probes(plan: Plan, folder: CampaignFolder) -> pd.DataFrame:
    """Every attempt of every day."""
    columns = [*HostPair._fields, "start", "end", "sent", "lost", "loss_rate", "rtt_s", "overlaps_transfer", "failure"]
    tables = [
        table.assign(**path._asdict(), loss_rate=table["lost"] / table["sent"])[columns]
        for path, table, _ in _attempts(plan, folder, None)
    ]
    return pd.concat(tables).sort_values("start", ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _attempts(plan: Plan, folder: CampaignFolder, days: int | None) -> Iterator[tuple[HostPair, pd.DataFrame, Floats]]:
    """For each path that has any. A transfer from or to either host overlaps, since it may share a link."""
    busy = defaultdict(list)
    for path, *span in folder.journal.read().transfers(plan.file.duration_s + PATIENCE.busy_s):
        for host in path:
            busy[host].append(span)
    for path in plan.probed:
        if len(table := ProbeLog(folder.probe_folder(path)).figures(days)):
            spans = np.array(sorted(busy[path.source] + busy[path.destination])).reshape(-1, 2)
            yield path, _marked(table, spans), spans


def _marked(figures: pa.Table, spans: Floats) -> pd.DataFrame:
    attempts, latest_end = figures.to_pandas(use_threads=False), np.append(-np.inf, np.maximum.accumulate(spans[:, 1]))
    overlaps = latest_end[np.searchsorted(spans[:, 0], attempts["end"])] > attempts["start"]
    return pd.DataFrame(attempts.assign(overlaps_transfer=overlaps))


def probe_histories(plan: Plan, folder: CampaignFolder) -> dict[HostPair, ProbeHistory]:
    """Only jumps are looked for. A minute's loss is like the last minute's, so the rank test would flag every path."""
    histories = {}
    for path, attempts, spans in _attempts(plan, folder, DAYS):
        start, sent, lost, burst = usable(attempts)[["start", "sent", "lost", "burst"]].to_numpy(dtype=float).T
        counts = Counts(lost, sent, np.maximum(np.minimum(burst, _LARGEST_BURST * sent), 1), np.zeros(len(sent), int))
        changes = dict.fromkeys(counts.jumps(FALSE_JUMP_RATE / len(plan.probed)), "loss_rate")
        shifts = shifts_at(changes, {"loss_rate": counts}, start)
        histories[path] = ProbeHistory(ProbeLog(folder.probe_folder(path)), attempts, shifts, spans)
    return histories


def current_probes(folder: CampaignFolder) -> list[ProbeRecord]:
    """The records that describe each path as it is now."""
    if not folder.probes.is_dir():
        return []
    file = folder.load_settings()[1]
    histories = probe_histories(Plan(file), folder).values()
    return [record for history in histories for record in history.records(file.analysis.latest_runs)]
