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

_SPIKE_S = 0.02
_MAX_SLOW_START_ROUNDS = 30


@dataclass(frozen=True)
class Timeline:
    """Everything is by the time at which a packet was *sent*, since that is when it met the queue.

    Only bins in which something was sent are kept, so a capture that idles for days costs nothing more.
    """

    transfer: Transfer

    @cached_property
    def bins(self) -> pd.DataFrame:
        """Columns: time, sent_segments, sent_bytes, passed_bytes (sent and not lost), rtt_s (NaN if unknown)."""
        transfer, series = self.transfer, self.transfer.series
        grouped = series[series["sent_segments"] > 0].groupby("time")
        # The least in a bin, as a delayed ACK or a reordered packet can only lengthen a sample.
        bins = grouped.agg(
            sent_segments=("sent_segments", "sum"), sent_bytes=("sent_bytes", "sum"), rtt_s=("rtt_min_s", "min")
        ).reset_index()
        if transfer.base_rtt_s is None:
            bins["rtt_s"] = np.nan
        at = np.searchsorted(bins["time"].to_numpy(), transfer.losses["time"].to_numpy(), side="right") - 1
        lost = np.bincount(np.maximum(at, 0), weights=transfer.losses["length"], minlength=len(bins))[: len(bins)]
        return bins.assign(passed_bytes=np.maximum(bins["sent_bytes"] - lost, 0))

    def column(self, name: str) -> Floats:
        """One column of `bins`."""
        return self.bins[name].to_numpy(dtype=np.float64)

    @cached_property
    def bin_of_losses(self) -> Ints:
        """The row of `bins` in which each loss was sent."""
        return np.maximum(
            np.searchsorted(self.column("time"), self.transfer.losses["time"].to_numpy(), side="right") - 1, 0
        )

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
        series = self.transfer.series.dropna(subset="rtt_max_s").sort_values("time", kind="stable")
        least = series["rtt_min_s"]
        around = np.nan_to_num(np.fmax(least.shift(1), least.shift(-1)), nan=np.inf) + self._spike_s
        most = series["rtt_max_s"].where(series["rtt_max_s"] <= around, least.where(least <= around))
        return most.groupby(series["time"]).max().reindex(self.column("time")).to_numpy(dtype=np.float64)

    @cached_property
    def rtt_samples(self) -> pd.DataFrame:
        """Those peaks where they are known, with the packets that met them. Columns: rtt_s, segments."""
        return pd.DataFrame({"rtt_s": self.peak_rtt_s, "segments": self.column("sent_segments")}).dropna()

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
        rows = losses[["flow", "time", "rtt_before_s", "rtt_s"]].to_numpy(dtype=np.float64)
        return losses[np.frombuffer(_native.opens_loss_event(rows.ravel()), dtype=bool)]

    @cached_property
    def steady_from(self) -> float:
        """When the first slow start, and the recovery from it, is over.

        That is two round trips after the data in flight has first stopped growing by a third each round trip.
        """
        start, end = self.transfer.span
        if self.typical_rtt_s is None or self.bins.empty:
            return start
        known = self.bins.dropna(subset="rtt_s")
        # iperf greets with a few bytes on each stream, and sends nothing more until all have connected.
        sent = np.cumsum(self.column("sent_bytes") * (self.column("time") > start - self.transfer.bin_s))
        greeting = np.count_nonzero(sent < self.transfer.mss_bytes * self.transfer.streams)
        edges = [float(self.column("time")[min(int(greeting), len(self.bins) - 1)])]
        while len(edges) < _MAX_SLOW_START_ROUNDS:  # Each round is as long as the queue makes it.
            rtt = np.interp(edges[-1], known["time"], known["rtt_s"]) if len(known) else self.typical_rtt_s
            edges.append(edges[-1] + max(1.2 * float(rtt), 2 * self.transfer.bin_s))
        flight = self.total_flight(np.array(edges))
        slowed = np.flatnonzero(flight[2:] < 4 / 3 * flight[1:-1])
        return min(edges[min(int(slowed[0]) + 5, len(edges) - 1) if len(slowed) else -1], (start + end) / 2)

    def flight_by_flow(self, edges: Floats) -> Floats:
        """Each stream's largest flight in bytes between each pair of neighbouring edges: one row a stream."""
        series = self.transfer.series[self.transfer.series["flow"].isin(self.flow_ids)]
        column = np.searchsorted(edges, series["time"].to_numpy(), side="right") - 1
        inside = (column >= 0) & (column < len(edges) - 1)
        flight = np.zeros((len(self.flow_ids), len(edges) - 1))
        rows = np.searchsorted(self.flow_ids, series["flow"].to_numpy()[inside])
        np.fmax.at(flight, (rows, column[inside]), series["flight_bytes"].to_numpy(dtype=np.float64)[inside])
        return flight

    def total_flight(self, edges: Floats) -> Floats:
        """The same, summed over the streams."""
        return np.asarray(self.flight_by_flow(edges).sum(axis=0))

    def windows_before(self, moments: Floats) -> Floats:
        """Each stream's largest window, in segments, in about the round trip up to each moment: one row a moment."""
        windows, order = np.zeros((len(moments), len(self.flow_ids))), np.argsort(moments)
        for column, (rows, largest) in enumerate(self._windows(moments[order])):
            windows[order[rows], column] = largest
        return windows

    def total_window_at(self, moments: Floats) -> Floats:
        """The sum of those windows. It is looked up once a bin, so a million losses cost no more than their bins."""
        ends, place = np.unique(
            (np.floor(moments / self.transfer.bin_s) + 0.5) * self.transfer.bin_s, return_inverse=True
        )
        total = np.zeros(len(ends))
        for rows, largest in self._windows(ends):
            total[rows] += largest
        return total[place]

    def _windows(self, moments: Floats) -> Iterator[tuple[slice, Floats]]:
        """For each stream, those of the ascending moments at which it ran, and its windows then."""
        reach = max(self.typical_rtt_s or 0.0, self.transfer.bin_s) + self.transfer.bin_s
        for time, flight in self._flights:
            rows = slice(*np.searchsorted(moments, [time[0], time[-1] + reach])) if len(time) else slice(0, 0)
            if rows.start == rows.stop:
                yield rows, np.empty(0)
                continue
            # Odd places are the stretches between moments, which reduceat also reduces and we ignore.
            places = np.searchsorted(time, moments[rows, None] - np.array([reach, 0]), side="right")
            largest = np.maximum.reduceat(np.append(flight, 0), places.ravel())[::2]
            yield rows, np.where(places[:, 1] > places[:, 0], largest, 0) / self.transfer.mss_bytes

    @cached_property
    def _flights(self) -> list[tuple[Floats, Floats]]:
        series = self.transfer.series
        time, flight = series["time"].to_numpy(), series["flight_bytes"].fillna(0).to_numpy(dtype=np.float64)
        rows = series.groupby("flow").indices
        return [(time[own], flight[own]) for own in (rows.get(flow, []) for flow in self.flow_ids)]
