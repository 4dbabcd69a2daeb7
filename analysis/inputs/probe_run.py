"""The losses in a probe run's record."""

from dataclasses import replace

import numpy as np

from lossprint.analysis.inputs.logs.timing import with_times
from lossprint.analysis.inputs.trace import LossTrace
from lossprint.schema.probe import ProbeRecord


def trace_of(record: ProbeRecord) -> LossTrace:
    """On the packet clock and in epoch seconds."""
    is_lost = np.repeat(np.arange(len(record.outcomes)) % 2 == 1, record.outcomes)
    numbers, seconds = np.array(record.schedule).T
    times = record.start + np.interp(np.arange(record.sent), numbers, seconds)
    trace = with_times(LossTrace.of_probes(record.id, is_lost, None), is_lost, times, record.settings.interval_s)
    return replace(trace, rtt_s=record.rtt_min_s)
