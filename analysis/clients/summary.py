"""Sums up a capture of many paths, and chooses those that get a report."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lossprint.analysis.clients.spread import Spread, spread_of
from lossprint.analysis.clients.tally import Tally
from lossprint.base.estimate import Estimate
from lossprint.schema.settings import HostPair
from lossprint.schema.summary.clients import Clients, PathLoss, Pooled

_MINOR_PATH = 0.1  # A path with less than this share of the busiest one's bytes is background.
_MAX_BUSY, _MAX_LOSSY, _MAX_LISTED = 8, 3, 20
_BIG_FLOW_BYTES = 250_000
_WORTH_EXPLAINING = 5  # Losses.


@dataclass(frozen=True)
class Survey:
    """A capture's section of the summary, and the paths to report on. The one that matters most comes first."""

    clients: Clients
    paths: list[HostPair]


def busiest(tally: Tally) -> pd.DataFrame:
    """The counts of the paths that are not background, the busiest first."""
    paths = tally.counts[tally.carries_data].sort_values("payload_bytes", ascending=False, kind="stable")
    return paths.loc[paths["payload_bytes"] >= _MINOR_PATH * float(paths["payload_bytes"].max())].head(_MAX_BUSY)


def hosts_of(paths: pd.DataFrame) -> list[HostPair]:
    """The ends of each row."""
    return list(map(HostPair, paths["src"], paths["dst"]))


def survey(tally: Tally) -> Survey:
    """For a tally in which several paths carry data."""
    spread, busy = spread_of(tally), busiest(tally)
    paths = tally.counts.iloc[tally.ranking[tally.carries_data[tally.ranking]]]
    paths = paths.assign(stands_out=paths.index.isin(spread.losers))
    worst = paths[paths["lost_segments"] > 0].sort_values("stands_out", ascending=False, kind="stable")
    described, first = _matters_most(spread, paths, worst, busy)
    host, role = _shared_host(paths)
    clients = Clients(
        # All that one host sends, or all that it receives, is as common as loss can be.
        verdict="common" if host and spread.prefix == host else spread.verdict,
        **{"verdict_reason": spread.reason} if spread.reason else {},
        probability=spread.probability,
        host=host,
        host_role=role,
        prefix=spread.prefix,
        prefix_end=spread.end,
        total=_pooled(paths),
        losers=_pooled(paths[paths["stands_out"]]) if len(spread.losers) else None,
        rest=_pooled(paths[~paths["stands_out"]]) if len(spread.losers) else None,
        lost_requests=int(tally.counts.loc[~tally.carries_data, "lost_segments"].sum()),
        worst=[
            PathLoss(
                **{name: row[name] for name in PathLoss.model_fields if name != "loss_rate"},
                loss_rate=Estimate(row["loss_rate"], row["loss_rate_low"], row["loss_rate_high"]),
            )
            for row in worst.head(_MAX_LISTED).to_dict("records")
        ],
        described=described,
    )
    chosen = pd.concat([first, busy, worst[worst["stands_out"]].head(_MAX_LOSSY)])
    return Survey(clients, list(dict.fromkeys(hosts_of(chosen))))


def _matters_most(
    spread: Spread, paths: pd.DataFrame, worst: pd.DataFrame, busy: pd.DataFrame
) -> tuple[Literal["busiest", "worst", "most losses"], pd.DataFrame]:
    """A few big transfers are tests, and the busiest leads. Otherwise a path that can show why packets are lost."""
    size, flows = busy["payload_bytes"], busy["flows"]
    if (
        size.sum() >= (1 - _MINOR_PATH) * paths["payload_bytes"].sum()
        and size.iloc[0] >= _BIG_FLOW_BYTES * flows.iloc[0]
    ):
        return "busiest", busy.head(1)
    if spread.verdict == "common":
        return "most losses", worst.nlargest(1, "lost_segments")
    real = worst[worst["stands_out"] | (worst["lost_segments"] >= _WORTH_EXPLAINING)]
    return ("worst", real.head(1)) if len(real) else ("busiest", busy.head(1))


def _shared_host(paths: pd.DataFrame) -> tuple[str | None, Literal["sender", "receiver", "both"] | None]:
    for host in paths[["src", "dst"]].iloc[0]:
        sends, receives = (paths[end] == host for end in ("src", "dst"))
        if (sends | receives).all() and len(np.union1d(paths["src"].unique(), paths["dst"].unique())) > 2:
            return str(host), "sender" if sends.all() else "receiver" if receives.all() else "both"
    return None, None


def _pooled(paths: pd.DataFrame) -> Pooled:
    sent, lost = int(paths["segments"].sum()), int(paths["lost_segments"].sum())
    return Pooled(
        paths=len(paths),
        lossy_paths=int((paths["lost_segments"] > 0).sum()),
        segments=sent,
        lost_segments=lost,
        loss_rate=lost / max(sent, 1),
    )
