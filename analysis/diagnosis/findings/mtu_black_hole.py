"""An MTU black hole: large packets vanish, and nothing tells the sender."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.evidence import evidence
from lossprint.analysis.diagnosis.features.too_large import too_large
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.tcp import full_packet_bytes
from lossprint.schema.summary.findings import Finding

_LEAST_WEIGHT = 0.1


def find(timelines: Sequence[Timeline], _: Diagnosis) -> Finding | None:
    """From the runs that met it. The others may have taken another route."""
    transfers = [timeline.transfer for timeline in timelines]
    struck = [(transfer, lost) for transfer in transfers if len(lost := transfer.losses[too_large(transfer)])]
    if not struck:
        return None
    flows = pd.concat([_flows(*run) for run in struck])
    failing = flows["failing_bytes"].min()
    passing = flows.loc[flows["passing_bytes"] < failing, "passing_bytes"].max()
    open_s = sum((transfer.flows["end"] - transfer.flows["start"]).sum() for transfer in transfers)
    transfer, lost = max(struck, key=lambda run: len(run[1]))
    return Finding(
        kind="mtu_black_hole",
        evidence=evidence(transfer, lost, f"tcp.len >= {lost['length'].min()} || icmp || icmpv6"),
        weight=float(np.clip(flows["stalled_s"].sum() / open_s, _LEAST_WEIGHT, 1)),
        passing_bytes=None if np.isnan(passing) else int(passing),
        failing_bytes=int(failing),
        hung_flows=int(flows["hung"].sum()),
    )


def _flows(transfer: Transfer, lost: pd.DataFrame) -> pd.DataFrame:
    """A row a flow, with sizes of IP packets. Flows that met no black hole show what passes."""
    flows, by_flow = transfer.flows.set_index("flow"), lost.groupby("flow")
    full = int(lost["length"].max())
    headers = flows["header_bytes"].fillna(full_packet_bytes(full, ipv6=":" in transfer.src) - full)
    repeated = lost[(lost["attempt"] > 1) & lost["timeout"]].groupby("flow")
    first, last = by_flow["time"].min().reindex(flows.index), repeated["time"].max().reindex(flows.index)
    delivering = transfer.series[transfer.series["delivered_bytes"] > 0]
    resumed = delivering[delivering["time"] > delivering["flow"].map(last)].groupby("flow")["time"].min()
    return pd.DataFrame(
        {
            "passing_bytes": flows["largest_arrived_bytes"].where(lambda size: size > 0) + headers,
            "failing_bytes": repeated["length"].min() + headers,
            "hung": last.notna() & ~flows.index.isin(resumed.index),
            "stalled_s": (resumed.reindex(flows.index).fillna(flows["end"]) - first).where(last.notna()),
        }
    )
