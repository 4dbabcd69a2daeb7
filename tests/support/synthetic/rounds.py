"""Senders made round trip by round trip, in which what holds each round back is known."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lossprint.analysis.diagnosis.features.available import Available
from lossprint.analysis.diagnosis.features.moments import Moments
from lossprint.analysis.diagnosis.features.slots import Slots
from lossprint.analysis.diagnosis.limits.judge import Limits, RunLimits, held_by
from lossprint.analysis.transfer.timeline import Timeline
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.estimate import Estimate
from lossprint.schema.settings import Setting

RTT_S = 0.05
MSS = 1000
PATH_SEGMENTS = 100
LINK = Available(Estimate(16e6, 15e6, 17e6), "full link")
"""It takes `PATH_SEGMENTS` in flight to fill."""
UNFILLED = Available(Estimate(None, 8e6, None, "it was never full"), "bound")

_SCALE = 2**3


@dataclass(frozen=True)
class Round:
    """A burst of segments, which is acknowledged a round trip later."""

    segments: int
    window: int = 500
    """What the receiver offers as it goes out, in segments."""
    queue_s: float = 0.0
    held_s: float = 0.0
    """For how long the receiver holds back the one ACK that answers it."""
    prompted: bool = True
    short: bool = False
    lost: str | None = None
    """The cause of one loss."""
    needless: bool = False
    reordered: bool = False
    silent_s: float = 0.0
    """By how much its ACKs are late."""
    pause_s: float = 0.0
    """For how long nothing is out after them."""
    closed: bool = False
    """Whether the window is zero in that pause."""
    asked: bool = False
    """Whether it follows a request."""


def sawtooth(top=20, teeth=6, **last):
    """A window that grows by a segment a round trip, and is halved after the round that `last` describes."""
    return [Round(top, **last), *map(Round, range(top // 2, top))] * teeth


def _acks(segments, window):
    return {"delivered_bytes": segments * MSS, "acks": max(segments // 2, 1), "window_bytes": window * MSS}


def _rows(rounds):
    time, out, before = 0.0, 0, None
    for each in rounds:
        size, rtt_s = each.segments * MSS, RTT_S + each.queue_s + each.held_s
        # What is sent after a loss goes out beyond the hole.
        unacked = size + (before.segments * MSS if before and before.lost and out else 0)
        yield _acks(out, each.window) | {
            **({"acks": 1} if before and before.held_s else {}),
            "time": time,
            "sent_segments": each.segments,
            **dict.fromkeys(["sent_bytes", "flight_bytes", "unacked_bytes"], size),
            "most_unacked_bytes": unacked,
            **dict.fromkeys(["rtt_min_s", "rtt_max_s"], rtt_s),
            "window_limited_s": rtt_s * (each.segments >= each.window),
            "requests": each.asked,
            "short_writes": each.short,
            "resumptions": 1,
            "prompted": each.prompted,
            "reordered": each.reordered,
            "needless_retransmissions": each.needless,
            "lost": each.lost,
        }
        time, out, before = round(time + rtt_s + each.silent_s, 2), each.segments, each
        if each.pause_s:
            drained = {"time": time, "unacked_bytes": 0, "most_unacked_bytes": 0}
            yield _acks(out, 0 if each.closed else each.window) | drained
            time, out = round(time + each.pause_s, 2), 0
    if before.silent_s:
        yield {"time": time, "sent_segments": 1, "sent_bytes": MSS, "unacked_bytes": out * MSS}


def sender(*flows, handshake=True, side="sender", ecn_marks=0, **declared):
    """A transfer from each flow's rounds, all from time 0, and the cause of each loss."""
    series = pd.concat(
        [pd.DataFrame(_rows(rounds)).assign(flow=n) for n, rounds in enumerate(flows)], ignore_index=True
    )
    counters = ["sent_segments", "sent_bytes", "delivered_bytes", "acks", "window_limited_s", "requests"]
    series = series.astype(dict.fromkeys(series.columns.drop(["lost", "flow"]), float))
    series = series.fillna(dict.fromkeys(counters, 0)).assign(window_field=series["window_bytes"] / _SCALE)
    if not handshake:
        series = series.assign(
            window_bytes=series["window_bytes"].where(series["window_bytes"] == 0), window_limited_s=0.0
        )
    losses = series.dropna(subset="lost").sort_values("time").reset_index(drop=True).assign(timeout=True)
    table = series.groupby("flow").agg(start=("time", "min"), end=("time", "max"), payload_bytes=("sent_bytes", "sum"))
    facts = {"side": side, "acks": 1, "mss_bytes": MSS, "rtt_min_s": RTT_S, "handshake_rtt_s": RTT_S}
    table = table.reset_index().assign(ecn_marks=ecn_marks, **facts)
    made = Transfer(name="run", flows=table, losses=losses, series=series, bin_s=0.01, declared=Setting(**declared))
    return made, losses["lost"].to_numpy(dtype=np.str_)


def judged(*flows, available=LINK, without=(), **options):
    """The limit of such a transfer. `without` names columns of the series that are unknown."""
    transfer, causes = sender(*flows, **options)
    transfer = replace(transfer, series=transfer.series.assign(**dict.fromkeys(without, np.nan)))
    moments = Moments.of(transfer)
    slots = moments and held_by(Slots(transfer, moments, causes, available))
    return Limits([RunLimits(Timeline(transfer), slots)], available).summary()
