"""A capture as three tables: its flows, their losses, and each flow's course over time.

The Rust core does the work. docs/formats/tables.md describes every column.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lossprint import _native
from lossprint.analysis.inputs import core
from lossprint.analysis.inputs.core import Capture


@dataclass(frozen=True, kw_only=True)
class CaptureTables:
    """What a capture shows. Times are epoch seconds, and a figure that the capture cannot give is NaN."""

    flows: pd.DataFrame
    """One row for each direction of a connection that carried data, in order of `flow`.

    flow, src, src_port, dst, dst_port, start, end, side, control, data_packets, payload_bytes, segments, acked_bytes,
    mss_bytes, lost_segments, loss_events, retransmissions, needless_retransmissions, lost_retransmissions, reordered,
    duplicates, timeouts, ecn_marks, capture_missed, rtt_min_s, rtt_mean_s, handshake_rtt_s, goodput_bps,
    window_limited_s
    """
    losses: pd.DataFrame
    """One row for each lost transmission of a wire segment, in order of time.

    time, src, src_port, dst, dst_port, seq, length, flow, attempt, evidence, flight_bytes, rtt_s, segment_index,
    byte_index, path_segment_index, rtt_before_s, rtt_after_s, timeout
    """
    series: pd.DataFrame
    """One row for each flow and bin in which anything happened, in order of flow and time. `time` is the bin's start.

    flow, time, sent_segments, sent_bytes, delivered_bytes, flight_bytes, rtt_min_s, rtt_max_s, window_bytes,
    window_limited_s
    """
    bin_s: float = 0.01
    """The width of the bins of `series`. They are aligned on the epoch, so flows line up."""
    warnings: tuple[str, ...] = ()
    """What weakens these results. The caller shows them."""


def read_capture(capture: Capture, *, receiver: Capture | None = None, series: bool = True) -> CaptureTables:
    """Find the flows and losses in a capture. `receiver` is a capture of the same traffic at the other end."""
    (tables, bin_s, warnings), from_conversion = core.run(
        lambda first, second, report: _native.capture_columns(first, second, series, report), capture, receiver
    )
    flows, losses, bins = map(_frame, tables)
    # The core gives up on order where keeping it would take too much memory.
    return CaptureTables(
        flows=flows.sort_values("flow", ignore_index=True),
        losses=losses.sort_values("time", kind="stable", ignore_index=True),
        series=bins,
        bin_s=bin_s,
        warnings=(*from_conversion, *warnings),
    )


def _frame(columns: "_native.Columns") -> pd.DataFrame:
    arrays = {}
    for name, (dtype, data, labels) in columns.items():
        values = np.frombuffer(data, dtype)
        arrays[name] = values if labels is None else pd.Index(labels, dtype=str).take(values)
    return pd.DataFrame(arrays, copy=False)
