"""ACK loss: the way back drops packets."""

from collections.abc import Sequence

import pandas as pd

from lossprint.analysis.diagnosis.diagnose import Diagnosis
from lossprint.analysis.diagnosis.features.evidence import evidence
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.schema.summary.findings import Finding

_LEAST_SHARE = 0.05
_LEAST_GAPS = 15  # Bins with a gap. An outage makes one.
_CAPTURE_MARGIN = 5  # A capture that misses data misses ACKs too, and those only look lost.
_COST = 0.3  # The next ACK makes up for a lost one, so the sender only gets burstier, and grows its window more slowly.


def find(timelines: Sequence[Timeline], _: Diagnosis) -> Finding | None:
    """From the flows whose IP ids count their ACKs, and that were captured after the loss."""
    runs = [(timeline.transfer, _counting(timeline.transfer)) for timeline in timelines]
    flows = pd.concat([flows for _, flows in runs])
    lost = int(flows["lost_acks"].sum())
    if not lost:
        return None
    share = lost / (lost + flows["acks"].sum())
    if share < max(_LEAST_SHARE, _CAPTURE_MARGIN * flows["capture_missed"].sum() / flows["segments"].sum()):
        return None
    gaps = [(transfer, _gaps(transfer, own)) for transfer, own in runs]
    # Without frame numbers, no bin is marked.
    if 0 < sum(len(rows) for _, rows in gaps) < _LEAST_GAPS or lost < _LEAST_GAPS:
        return None
    transfer, rows = max(gaps, key=lambda run: len(run[1]))
    return Finding(
        kind="ack_loss",
        evidence=evidence(transfer, rows, f"ip.src == {transfer.dst} && tcp", frame="gap_ack_frame"),
        weight=_COST * share,
        count=lost,
        share=share,
    )


def _counting(transfer: Transfer) -> pd.DataFrame:
    flows = transfer.flows
    return flows[flows["lost_acks"].notna() & (flows["side"] != "receiver")]


def _gaps(transfer: Transfer, flows: pd.DataFrame) -> pd.DataFrame:
    return transfer.series[(transfer.series["gap_ack_frame"] > 0) & transfer.series["flow"].isin(flows["flow"])]
