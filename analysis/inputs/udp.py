"""A capture's UDP flows as traces of probes: each datagram was sent at a known time, and arrived or did not."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.capture import UdpTables
from lossprint.analysis.inputs.source import Reading
from lossprint.analysis.inputs.trace import LossTrace

_EVEN = 3  # Long gaps over short ones.
_SHORTEST_PAUSE_S = 1.0
_PAUSE_GAPS = 10  # A pause is also this many times as long as nearly all other gaps.


def udp_readings(udp: UdpTables, *, name: str) -> list[Reading]:
    """A run for each ordered pair of hosts and each spell of sending. Flows that overlap in time are one run.

    Flows whose losses are unknown give none.
    """
    readings = []
    rows = udp.datagrams.groupby("flow").indices
    for (src, dst), flows in udp.judged.sort_values("start", kind="stable").groupby(["src", "dst"], sort=False):
        spells = flows.groupby((flows["start"] > flows["end"].cummax().shift()).cumsum().to_numpy())
        for number, (_, spell) in enumerate(spells, start=1):
            datagrams = udp.datagrams.iloc[np.concatenate([rows[flow] for flow in spell["flow"]])]
            trace = _trace(name if len(spells) == 1 else f"{name}, run {number}", datagrams)
            readings.append(Reading(trace, str(src), str(dst)))
    return readings


def _trace(name: str, datagrams: pd.DataFrame) -> LossTrace:
    """While the sender pauses, no loss could be seen. Only even sending is a probe: video and QUIC come in flights."""
    datagrams = datagrams.sort_values("time", kind="stable")
    times = datagrams["time"].to_numpy()
    trace = LossTrace.of_probes(name, datagrams["lost"].to_numpy(), times if times[-1] > times[0] else None)
    if (axis := trace.time) is None:
        return trace
    gaps = np.diff(times)
    short, usual = np.quantile(gaps, [0.25, 0.9])
    trace = replace(trace, probed=bool(usual <= _EVEN * short))
    paused = np.flatnonzero(gaps > max(_SHORTEST_PAUSE_S, _PAUSE_GAPS * usual))
    return replace(trace, time=replace(axis, silences=np.column_stack([times[paused] + usual, times[paused + 1]])))
