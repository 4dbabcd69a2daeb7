"""The losses in a probe run's record, and in the captures from which one is made."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lossprint.analysis.inputs.capture import read_capture
from lossprint.analysis.inputs.logs.timing import with_times
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.analysis.inputs.udp import udp_readings
from lossprint.collectors.probes.series import Series
from lossprint.schema.probe import ProbeRecord


def trace_of(record: ProbeRecord) -> LossTrace:
    """On the packet clock and in epoch seconds."""
    is_lost = np.repeat(np.arange(len(record.outcomes)) % 2 == 1, record.outcomes)
    numbers, seconds = np.array(record.schedule).T
    times = record.start + np.interp(np.arange(record.sent), numbers, seconds)
    trace = with_times(LossTrace.of_probes(record.id, is_lost, None), is_lost, times, record.settings.interval_s)
    return replace(trace, rtt_s=record.rtt_min_s)


def datagrams_in(sender: Path, receiver: Path) -> dict[str, Series]:
    """The last spell of datagrams to each address. Any earlier one is an attempt that failed."""
    found = {}
    for trace, _, destination, _ in udp_readings(read_capture(sender, receiver=receiver).udp, name=""):
        if destination and isinstance(trace, LossTrace) and trace.packets and trace.sent is not None:
            times = trace.sent[:-1, 0]
            found[destination] = Series(np.isin(np.arange(len(times)), trace.packets.at), times, np.empty(0))
    return found
