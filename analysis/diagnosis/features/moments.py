"""The state of each flow from one bin of the series to the next: what it had out, and what it was waiting for."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Floats, Ints, Mask
from lossprint.base.tcp import TIMER_S

_CARRIED = 0.95  # Flows that together carry less than the rest of the bytes are chatter beside the transfer.
_MAX_SCALE = 14  # RFC 7323, 2.3.
_MIN_TOUCHES = 5


def judged_flows(transfer: Transfer) -> pd.DataFrame:
    """The flows that carry the transfer and were captured, with their ACKs, where the sender's state shows."""
    flows, sizes = transfer.flows, np.sort(transfer.flows["payload_bytes"].to_numpy(dtype=np.float64))[::-1]
    # Flows of one size are kept or left out together.
    carries = flows["payload_bytes"].to_numpy() >= sizes[np.searchsorted(np.cumsum(sizes), _CARRIED * sizes.sum())]
    both_ways = (flows["acks"].to_numpy() != 0) | (flows["handshake_rtt_s"].to_numpy() > 0)
    judged = carries & both_ways & ~flows["side"].isin(["receiver", "middle"]).to_numpy()
    return flows if judged.all() else flows.iloc[np.flatnonzero(judged)]


@dataclass(frozen=True)
class Moments:
    """Every array has one entry for each of the `rows` of `series`. A row's state lasts until the flow's next row."""

    series: pd.DataFrame
    rows: Ints
    flows: pd.DataFrame
    bin_s: float
    base_rtt_s: float

    @classmethod
    def of(cls, transfer: Transfer) -> Self | None:
        """None if no flow shows the sender's state."""
        flows = judged_flows(transfer)
        base_s = transfer.base_rtt_s or flows["handshake_rtt_s"].min()
        flow, number = transfer.series["flow"].to_numpy(), np.arange(len(transfer.series))
        sent_last = np.maximum.accumulate(np.where(transfer.series["sent_segments"].to_numpy() > 0, number, -1))
        rows = np.flatnonzero((sent_last >= 0) & (flow[sent_last] == flow) & np.isin(flow, flows["flow"].to_numpy()))
        return cls(transfer.series, rows, flows, transfer.bin_s, float(base_s)) if len(rows) and base_s > 0 else None

    def column(self, name: str) -> Floats:
        """One column of `series`."""
        return self.series[name].to_numpy()[self.rows].astype(np.float64, copy=False)

    def of_flow(self, name: str) -> Floats:
        """One column of `flows`, for each row."""
        return self.flows[name].to_numpy(dtype=np.float64)[self.flow]

    @cached_property
    def flow(self) -> Ints:
        """The place in `flows`."""
        return np.searchsorted(self.flows["flow"].to_numpy(), self.series["flow"].to_numpy()[self.rows])

    @cached_property
    def opens_flow(self) -> Mask:
        """Whether the row is its flow's first."""
        return np.asarray(np.diff(self.flow, prepend=-1) != 0)

    @cached_property
    def closes_flow(self) -> Mask:
        """Whether it is the last."""
        return np.roll(self.opens_flow, -1)

    def latest(self, marked: Mask) -> Ints:
        """The flow's last marked row up to each row, or else its first row."""
        return np.maximum.accumulate(np.where(marked | self.opens_flow, np.arange(len(marked)), 0))

    def following(self, marked: Mask) -> Ints:
        """The flow's first marked row after each row, or else its last row."""
        rows = np.arange(len(marked))
        onward = np.minimum.accumulate(np.where(marked | self.closes_flow, rows, len(rows))[::-1])[::-1]
        return np.where(self.closes_flow, rows, np.roll(onward, -1))

    def carried(self, values: Floats) -> Floats:
        """Each flow's last known value."""
        return values[self.latest(np.isfinite(values))]

    @cached_property
    def time(self) -> Floats:
        """When the row's bin begins."""
        return self.column("time")

    @cached_property
    def lasts_s(self) -> Floats:
        """The time until the flow's next row."""
        return np.where(self.closes_flow, self.bin_s, np.diff(self.time, append=0))

    @cached_property
    def rtt_s(self) -> Floats:
        """The round trip that was last measured."""
        return np.fmax(self.carried(self.column("rtt_min_s")), self.base_rtt_s)

    @cached_property
    def is_complete(self) -> bool:
        """False for tables of the first release, which do not show the sender's writes and pauses."""
        return bool(np.isfinite(self.column("unacked_bytes")).any())

    @cached_property
    def unacked(self) -> Floats:
        """Bytes beyond the cumulative ACK, after the row's last packet."""
        return self.carried(self.column("unacked_bytes"))

    @cached_property
    def _field(self) -> Floats:
        return self.carried(np.where(self.column("acks") > 0, self.column("window_field"), np.nan))

    @cached_property
    def _unscaled(self) -> Mask:
        """Whether the flow's handshake, and so its window scale, is missing."""
        return np.asarray(np.bincount(self.flow, self.column("window_bytes") > 0)[self.flow] == 0)

    @cached_property
    def least_window(self) -> Floats:
        """The receiver's window. Without the handshake, that of the least scale which the sender never overran."""
        known = self.carried(self.column("window_bytes"))
        if not self._unscaled.any():
            return known
        with np.errstate(divide="ignore", invalid="ignore"):
            needs = np.ceil(np.log2(self.unacked / np.where(self._field > 0, self._field, np.nan)))
        # Only just after sending: a window that has shrunk may be smaller than what is out.
        needs = np.where(self.column("sent_segments") > 0, np.clip(needs, 0, _MAX_SCALE), np.nan)
        scale = pd.Series(needs).groupby(self.flow).transform("quantile", 0.98).to_numpy()
        return np.where(self._unscaled, self._field * 2 ** np.ceil(scale), known)

    @cached_property
    def window_full_s(self) -> Floats:
        """The time for which the receiver's window had no room.

        An inferred scale counts only if the bytes out came to rest within a segment of that window, again and again.
        """
        measured = np.nan_to_num(self.column("window_limited_s"))
        if not self._unscaled.any() or not self.is_complete:
            return measured
        room, mss = self.least_window - self.unacked, self.of_flow("mss_bytes")
        full = room < np.maximum(self.least_window / 8, mss)
        sending = full & (self.column("sent_segments") > 0)
        touches, near = (np.bincount(self.flow, marked)[self.flow] for marked in (sending & (room < mss), sending))
        confirmed = self._unscaled & (touches >= np.maximum(_MIN_TOUCHES, near / 4))
        return np.where(confirmed, full * self.lasts_s, measured)

    @cached_property
    def closed(self) -> Mask:
        """Whether the window has no room for a segment, even with nothing out."""
        return np.asarray(
            (self.least_window == 0) | ((self.least_window < self.of_flow("mss_bytes")) & ~self._unscaled)
        )

    @cached_property
    def _drained(self) -> Mask:
        return np.asarray((self.unacked == 0) & ~self.closed)

    @cached_property
    def _next_sending(self) -> Ints:
        return self.following(self.column("sent_segments") > 0)

    @cached_property
    def finished(self) -> Mask:
        """Whether all is acknowledged and nothing more will be sent."""
        return np.asarray(self._drained & (self.closes_flow | (self.column("sent_segments")[self._next_sending] == 0)))

    @cached_property
    def unasked(self) -> Mask:
        """Whether all is acknowledged, and the next data will follow a request that has yet to come."""
        asked = np.cumsum(self.column("requests") > 0)
        return self._drained & (asked[self._next_sending] > asked)

    @cached_property
    def empty_s(self) -> Floats:
        """The time for which the sender was free to send, had nothing out, and sent nothing."""
        active = (self.column("sent_segments") > 0) | (self.column("delivered_bytes") > 0)
        return np.where(self._drained & ~self.unasked & ~self.finished, self.lasts_s - active * self.bin_s, 0)

    @cached_property
    def counted_s(self) -> Floats:
        """Transfer time. Of a wait for a request, that is only the round trip which asking takes."""
        paused = self.unasked | self.finished
        began = np.minimum(self.latest(~paused) + 1, len(paused) - 1)
        asking = np.clip(self.rtt_s * self.unasked - (self.time - self.time[began]), 0, self.lasts_s)
        moved = (self.column("sent_segments") > 0) | (self.column("delivered_bytes") > 0)
        return np.where(paused, np.maximum(asking, moved * self.bin_s / 2), self.lasts_s)

    @cached_property
    def opens_answer(self) -> Mask:
        """Whether the flow begins, or a request comes when all that was sent earlier has arrived."""
        return self.opens_flow | ((self.column("requests") > 0) & (self.unacked <= self.column("sent_bytes")))

    @cached_property
    def silence_s(self) -> Floats:
        """The length of the wait that the row lies in, if data is out and none arrives for as long as a timeout."""
        out = (self.unacked > 0) & ~self.closed
        heard = (self.column("delivered_bytes") > 0) | ~out
        began = self.latest(heard | ~np.roll(out, 1))
        length = self.time[self.following(heard)] - self.time[began]
        # What a stall held back has a round trip as long as the stall, so the usual one is the measure.
        rtt_s = np.minimum(self.rtt_s[began], np.median(self.rtt_s))
        return np.where(out & (length > 2 * rtt_s + TIMER_S + self.bin_s), length, 0)
