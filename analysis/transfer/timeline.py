"""A transfer over time: what it sent, what got through, and the delay that it met, on one grid of bins."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lossprint import _native
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Floats, Ints

NOISE_S = 0.001
"""Delay up to this much may be the hosts' doing rather than a queue's."""
NEAR_S = 0.01
"""A shorter round trip fits into a bin of the series, and a tenth of it is within that noise."""

_SPIKE_S = 0.02
_MAX_SLOW_START_ROUNDS = 30
_PAIRS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Timeline:
    """Everything is by the time at which a packet was *sent*, since that is when it met the queue.

    Only bins in which something was sent are kept, so a capture that idles for days costs nothing more.
    """

    transfer: Transfer

    @cached_property
    def bins(self) -> pd.DataFrame:
        """Columns: time, sent_segments, sent_bytes, passed_bytes (sent and not lost), rtt_s (NaN if unknown)."""
        return pd.DataFrame(self._columns, copy=False)

    @cached_property
    def _columns(self) -> dict[str, Floats]:
        transfer, sending = self.transfer, self.transfer.sending
        count = len(sending.time)
        lost = np.bincount(self.bin_of_losses, weights=transfer.losses["length"], minlength=count)[:count]
        return {
            "time": sending.time,
            "sent_segments": sending.segments,
            "sent_bytes": sending.bytes,
            # The least in a bin, as a delayed ACK or a reordered packet can only lengthen a sample.
            "rtt_s": np.full(count, np.nan) if transfer.base_rtt_s is None else sending.least("rtt_min_s"),
            "passed_bytes": np.maximum(sending.bytes - lost, 0),
        }

    def column(self, name: str) -> Floats:
        """One column of `bins`."""
        return self._columns[name]

    @cached_property
    def bin_of_losses(self) -> Ints:
        """The row of `bins` in which each loss was sent."""
        lost_at = self.transfer.losses["time"].to_numpy()
        return np.maximum(np.searchsorted(self.transfer.sending.time, lost_at, side="right") - 1, 0)

    @cached_property
    def _spike_s(self) -> float:
        """The core leaves delayed ACKs untimed. In tables that the first release stored, they show as such spikes."""
        return _SPIKE_S if self.transfer.flows["acks"].isna().any() else np.inf

    @cached_property
    def rtt_at_losses(self) -> Floats:
        """The round trip that each lost packet would have had: the longer of its delivered neighbours'."""
        losses = self.transfer.losses
        if self.transfer.base_rtt_s is None:
            return np.full(len(losses), np.nan)
        before, after = (losses[name].to_numpy(dtype=np.float64) for name in ("rtt_before_s", "rtt_after_s"))
        # What follows a hole is acknowledged at once, but the ACK for what precedes it may have been delayed.
        return np.asarray(np.fmax(after, np.where(before > after + self._spike_s, np.nan, before)))

    @cached_property
    def peak_rtt_s(self) -> Floats:
        """The longest round trip in each of `bins`, over all flows, since they share the queue. NaN if unknown.

        A delayed ACK stands far above the samples on both sides of it, and is no queue.
        """
        if self.transfer.base_rtt_s is None:
            return np.full(len(self.bins), np.nan)
        if self._spike_s == np.inf:
            return self.transfer.sending.most("rtt_max_s")
        series = self.transfer.series.dropna(subset="rtt_max_s").sort_values("time", kind="stable")
        least = series["rtt_min_s"]
        around = np.nan_to_num(np.fmax(least.shift(1), least.shift(-1)), nan=np.inf) + self._spike_s
        most = series["rtt_max_s"].where(series["rtt_max_s"] <= around, least.where(least <= around))
        return most.groupby(series["time"]).max().reindex(self.column("time")).to_numpy(dtype=np.float64)

    @cached_property
    def rtt_samples(self) -> pd.DataFrame:
        """Those peaks where they are known, with the packets that met them. Columns: rtt_s, segments."""
        known = np.isfinite(self.peak_rtt_s)
        return pd.DataFrame({"rtt_s": self.peak_rtt_s[known], "segments": self.column("sent_segments")[known]})

    @cached_property
    def longest_queue_s(self) -> float:
        """The queueing delay that all but a hundredth of the packets stayed under."""
        return max((self.rtt_quantile(0.99) or 0) - (self.transfer.base_rtt_s or 0), 0)

    def rtt_quantile(self, share: float) -> float | None:
        """The round trip that this share of the packets stayed under."""
        rtt, weights = self.rtt_samples["rtt_s"], self.rtt_samples["segments"]
        return float(np.quantile(rtt, share, weights=weights, method="inverted_cdf")) if len(rtt) else None

    @cached_property
    def typical_rtt_s(self) -> float | None:
        """The round trip of the median packet."""
        handshake = self.transfer.flows["handshake_rtt_s"].median()
        return self.rtt_quantile(0.5) or (float(handshake) if handshake > 0 else None)

    @cached_property
    def flow_ids(self) -> Ints:
        """The parallel streams, ascending."""
        return np.sort(self.transfer.main_flows["flow"].to_numpy(dtype=np.int64))

    @cached_property
    def loss_events(self) -> pd.DataFrame:
        """The first loss of each loss event, by the rule with which the core counts `flows.loss_events`."""
        losses = self.transfer.losses
        rows = np.column_stack(
            [losses[name].to_numpy(np.float64) for name in ("flow", "time", "rtt_before_s", "rtt_s")]
        )
        return losses[np.frombuffer(_native.opens_loss_event(rows.ravel()), dtype=bool)]

    @cached_property
    def steady_from(self) -> float:
        """When the first slow start, and the recovery from it, is over.

        That is two round trips after the data in flight has first stopped growing by a third each round trip.
        """
        start, end = self.transfer.span
        if self.typical_rtt_s is None or self.bins.empty:
            return start
        time, rtts = (self.column(name)[np.isfinite(self.column("rtt_s"))] for name in ("time", "rtt_s"))
        # iperf greets with a few bytes on each stream, and sends nothing more until all have connected.
        sent = np.cumsum(self.column("sent_bytes") * (self.column("time") > start - self.transfer.bin_s))
        greeting = np.count_nonzero(sent < self.transfer.mss_bytes * self.transfer.streams)
        edges = [float(self.column("time")[min(int(greeting), len(self.bins) - 1)])]
        while len(edges) < _MAX_SLOW_START_ROUNDS:  # Each round is as long as the queue makes it.
            rtt = np.interp(edges[-1], time, rtts) if len(rtts) else self.typical_rtt_s
            edges.append(edges[-1] + max(1.2 * float(rtt), 2 * self.transfer.bin_s))
        flight = self.total_flight(np.array(edges))
        slowed = np.flatnonzero(flight[2:] < 4 / 3 * flight[1:-1])
        return min(edges[min(int(slowed[0]) + 5, len(edges) - 1) if len(slowed) else -1], (start + end) / 2)

    @cached_property
    def _flights(self) -> tuple[Ints, Floats, Floats]:
        """For each row of the streams' series: its place in `flow_ids`, its time, and its flight in bytes."""
        series, rows = self.transfer.series, self.transfer.main_rows(self.transfer.series)
        flow, time, flight = (series[name].to_numpy()[rows] for name in ("flow", "time", "flight_bytes"))
        return np.searchsorted(self.flow_ids, flow), time, np.nan_to_num(flight.astype(np.float64))

    def _peaks(self, edges: Floats) -> tuple[Ints, Ints, Floats]:
        """The largest flight of a stream between two neighbouring edges, wherever it has one: stream, edge, bytes."""
        stream, time, flight = self._flights
        inside = np.flatnonzero((time >= edges[0]) & (time < edges[-1]))
        stream, edge = stream[inside], np.searchsorted(edges, time[inside], side="right") - 1
        firsts = np.flatnonzero(np.diff(stream * len(edges) + edge, prepend=-1))
        return stream[firsts], edge[firsts], np.maximum.reduceat(flight[inside], firsts)

    def flight_by_flow(self, edges: Floats, most: int) -> Floats:
        """The first streams' largest flights in bytes between each pair of neighbouring edges: one row a stream."""
        stream, edge, peak = self._peaks(edges)
        flight, shown = np.zeros((min(len(self.flow_ids), most), len(edges) - 1)), stream < most
        flight[stream[shown], edge[shown]] = peak[shown]
        return flight

    def total_flight(self, edges: Floats) -> Floats:
        """The same, summed over all streams."""
        _, edge, peak = self._peaks(edges)
        return np.bincount(edge, peak, len(edges) - 1).astype(np.float64)

    def windows_before(self, moments: Floats) -> Floats:
        """Each stream's largest window, in segments, in about the round trip up to each moment: one row a moment."""
        windows, order = np.zeros((len(moments), len(self.flow_ids))), np.argsort(moments)
        for stream, moment, largest in self._windows(moments[order]):
            windows[order[moment], stream] = largest
        return windows

    def total_window_at(self, moments: Floats) -> Floats:
        """The sum of those windows. It is looked up once a bin, so a million losses cost no more than their bins."""
        ends, place = np.unique(
            (np.floor(moments / self.transfer.bin_s) + 0.5) * self.transfer.bin_s, return_inverse=True
        )
        total = np.zeros(len(ends))
        for _, moment, largest in self._windows(ends):
            total += np.bincount(moment, largest, len(ends))
        return total[place]

    def _windows(self, moments: Floats) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Each pair of a stream and one of the ascending moments at which it ran, with its window then, in batches."""
        reach = max(self.typical_rtt_s or 0.0, self.transfer.bin_s) + self.transfer.bin_s
        (stream, time, flight), width = self._flights, len(moments) + 1
        # A pair is one number. Each row counts for the pairs from its `entering` up to its `leaving`.
        entering, leaving = (stream * width + np.searchsorted(moments - back, time) for back in (0, reach))
        lowest = entering[np.diff(stream, prepend=-1) != 0]
        counts = leaving[np.diff(stream, append=-1) != 0] - lowest
        ends, flight = np.cumsum(counts), np.append(flight, 0)
        for first in range(0, int(counts.sum()), _PAIRS_AT_ONCE):
            number = np.arange(first, min(first + _PAIRS_AT_ONCE, ends[-1]))
            pairs = number + (lowest + counts - ends)[np.searchsorted(ends, number, side="right")]
            rows = np.column_stack([np.searchsorted(bounds, pairs, side="right") for bounds in (leaving, entering)])
            # Odd places are the stretches between moments, which reduceat also reduces and we ignore.
            largest = np.maximum.reduceat(flight, rows.ravel())[::2]
            yield pairs // width, pairs % width, np.where(rows[:, 1] > rows[:, 0], largest, 0) / self.transfer.mss_bytes
