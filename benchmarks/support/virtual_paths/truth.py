"""What counts as a right cause and a right limit, by the link's log and the sending kernel's own counters."""

from typing import Any

import numpy as np
import pandas as pd

from lossprint.collectors.lab.virtual_time.run import Played

FEW_LOSSES = 15
"""With fewer, "unknown" is a right answer, as it is for the carrier's routers."""

_CAUSES = {"queue": "congestion", "red": "congestion", "threshold": "congestion"}
_HUNG = 0.95
_FULL, _NOT_FULL = 0.92, 0.6
"""Of the bottleneck. Between the two, either the capacity or what else holds the flows back is right."""


def true_drops(played: Played, facts: dict[str, Any]) -> pd.DataFrame:
    """Those of the measured streams, with the cause in the diagnosis's own words, and `since_s` the start."""
    drops = played.drops[played.drops["stream"] < facts["streams"]]
    causes = _CAUSES | ({"systemic": "outage"} if facts.get("loss_is_outage") else {})
    return drops.assign(cause=drops["cause"].replace(causes), since_s=drops["time"] - played.epoch_s)


def causes_of(losses: pd.DataFrame, drops: pd.DataFrame) -> np.ndarray:
    """The true cause of each loss that was found, and NaN for one that the link did not log."""
    keys = [key for key in ("src_port", "dst_port", "seq") if key in drops]
    found, true = (
        table.assign(copy=table.groupby(keys).cumcount()) for table in (losses[keys], drops[[*keys, "cause"]])
    )
    return found.merge(true, on=[*keys, "copy"], how="left")["cause"].to_numpy(dtype=object)


def counted(played: Played, facts: dict[str, Any]) -> dict[str, float]:
    """Shares of the run. With pauses between downloads, they are of the time in which there was something to send."""
    own, last = slice(facts["streams"]), played.flows[-1]
    busy_s = max(np.mean([flow.busy_us for flow in last[own]]) / 1e6, 1e-3)
    active_s = min(busy_s, facts["duration_s"]) if facts["downloads"] else facts["duration_s"]
    received = np.array([sum(flow.received_bytes for flow in reading[own]) for reading in played.flows])
    others = sum(flow.received_bytes for flow in last) - received[-1]
    wire_bits = 8 * facts["mtu"] / (facts["mtu"] - (72 if facts["ipv6"] else 52))
    bursts_bps = 8 * facts["mtu"] * played.links[-1][0].burst_packets / facts["duration_s"]
    carried_bps = wire_bits * (received[-1] / active_s + others / facts["duration_s"]) + bursts_bps
    return {
        "goodput_bps": 8 * received[-1] / facts["duration_s"],
        "full": carried_bps / facts["rate_bps"],
        "still": float(np.mean(np.diff(received) == 0)),
        "receiver_limited": np.mean([flow.receiver_limited_us for flow in last[own]]) / 1e6 / busy_s,
        "retransmissions": sum(flow.retransmissions for flow in last[own]),
        "segments": sum(flow.data_segments for flow in last[own]),
    }


def _after_slow_start(drops: pd.DataFrame, facts: dict[str, Any]) -> pd.DataFrame:
    queued = drops[drops["cause"] == "congestion"]
    loaded_s = facts["rtt_s"] + facts.get("buffer_s", 0)
    if queued.empty or (first_s := queued["since_s"].min()) > 20 * loaded_s:
        return drops
    return drops.drop(queued.index[queued["since_s"] < first_s + 3 * loaded_s])


def main_cause(drops: pd.DataFrame, facts: dict[str, Any]) -> str:
    """That of the most losses. Slow start's overflow counts only if there are hardly any others."""
    later = _after_slow_start(drops, facts)
    return str((later if len(later) >= 5 else drops)["cause"].mode()[0]) if len(drops) else "none"


def right_causes(drops: pd.DataFrame, facts: dict[str, Any]) -> set[str]:
    """A cause is right if it has 45% of the losses, and `mixed` if none has 85%."""
    if facts.get("passing_bytes"):
        return {"unknown"}  # None of the four causes drops packets by their size.
    right = {"none"} if len(drops) <= 2 else set()
    right |= {"unknown"} if len(drops) < FEW_LOSSES else set()
    later = _after_slow_start(drops, facts)
    for judged in [later] if len(later) >= FEW_LOSSES else [later, drops]:
        shares = judged["cause"].value_counts(normalize=True)
        right |= {*shares.index[shares >= 0.45], *["mixed"] * bool(shares.max() < 0.85)}
    return right


def _still_in_outages(drops: pd.DataFrame, facts: dict[str, Any]) -> float:
    """`still` counts whole intervals between readings, so on average it misses one of each outage."""
    times = np.sort(drops.loc[drops["cause"] == "outage", "since_s"])
    outages = np.count_nonzero(np.diff(times, prepend=-np.inf) > 2 * facts["outage_s"])
    return min(facts["still"] + outages * min(0.01, facts["outage_s"] / facts["duration_s"]), 0.999)


def right_limits(drops: pd.DataFrame, facts: dict[str, Any]) -> set[str]:
    """`facts` includes what `counted` gives."""
    cause, full, still = main_cause(drops, facts), facts["full"], facts["still"]
    if facts.get("passing_bytes"):
        return {"stalled"}
    if cause == "policer":
        late = drops["since_s"].min() > facts["duration_s"] / 3 or facts["downloads"]
        # A policer may drop most of the packets in one slow start, and random loss keep the flows below it afterwards.
        below = "law" in facts and full < _FULL
        return {"policer", *["capacity", "round_trips"] * bool(late), *["loss"] * below}
    # Loss that goes by the packet can take every retransmission, until the flow hangs for the rest of the run.
    right = {"stalled"} if cause == "systemic" and still > _HUNG and full < 1 - _HUNG else set()
    if "outage_s" in facts:
        still = _still_in_outages(drops, facts)
        right |= {"stalled"} if still > 0.25 else set()
        if still > 0.6:
            return right
        full /= 1 - still
    if facts["link_bps"] > facts["rate_bps"] and "bucket_bytes" in facts:
        # A bucket lets more than its rate through for a while, so a flow may be held back by something else.
        if "policer_bps" in facts:
            return {"policer", "loss", "round_trips", "capacity"} if len(drops) else {"round_trips", "capacity"}
        full = min(full, _FULL - 0.01) if facts["downloads"] else full
    if full >= _NOT_FULL or cause == "congestion":
        right.add("capacity")
    if full < _FULL:
        right |= _instead_of_capacity(cause, facts)
    return right


def _instead_of_capacity(cause: str, facts: dict[str, Any]) -> set[str]:
    if limit := facts.get("host_limit"):
        return {limit}
    right = {"receiver_window"} if facts["windowed"] and facts["receiver_limited"] > 0.3 else set()
    if facts["reordering"]:
        return right | {"reordering"}
    right |= {"loss"} if cause in ("systemic", "outage") or (cause == "congestion" and facts["full"] < 0.8) else set()
    return right | ({"round_trips"} if facts["downloads"] or (cause == "none" and not right) else set())
