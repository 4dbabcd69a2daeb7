"""Each flow's time in slots of about two round trips, with what the limits need to know of each."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lossprint.analysis.diagnosis.features.available import Available
from lossprint.analysis.diagnosis.features.held_acks import held_rows
from lossprint.analysis.diagnosis.features.moments import Moments
from lossprint.analysis.transfer.timeline import NEAR_S, NOISE_S
from lossprint.analysis.transfer.transfer import Transfer
from lossprint.base.arrays import Floats, Ints, Mask

_ROUNDS = 2
_MIN_BINS = 3
GROWING = 0.2
"""Segments a round trip, from which a window counts as growing. A congestion window gains at least half of one."""

_WAKING_S = 0.1
_AROUND = 4  # Slots on either side, over which habits are judged.
_RATE_PACKETS = 20
_INTACT = 0.75  # Of the unacknowledged bytes. With less in flight, a hole is being repaired.
_HOSTS_S = 1e-4  # What two hosts may add to a round trip once they are busy.


@dataclass(frozen=True)
class Slots:
    """Every array has one entry a slot. A slot also ends where an answer, a pause or a timeout's wait begins."""

    transfer: Transfer
    moments: Moments
    causes: NDArray[np.str_]
    """Of each of the transfer's losses."""
    available: Available

    @cached_property
    def firsts(self) -> Ints:
        """The first row of each slot."""
        rows = self.moments
        clock = np.cumsum(steps := rows.lasts_s / np.maximum(_ROUNDS * rows.rtt_s, _MIN_BINS * rows.bin_s)) - steps
        state = (rows.silence_s > 0) + 2 * (rows.unasked | rows.finished)
        breaks = rows.opens_answer | (np.diff(state, prepend=0) != 0)
        number = np.floor(clock - clock[rows.latest(breaks)] + 1e-6)
        return np.flatnonzero(breaks | ((np.diff(number, prepend=0) != 0) & (state == 0)))

    def total(self, rows: Floats | Mask) -> Floats:
        """The sum over each slot's rows."""
        return np.add.reduceat(np.nan_to_num(rows.astype(np.float64)), self.firsts)

    def most(self, rows: Floats) -> Floats:
        """The largest known value."""
        return np.fmax.reduceat(rows, self.firsts)

    def count(self, name: str) -> Floats:
        """The sum of a column of the series."""
        return self.total(self.moments.column(name))

    @cached_property
    def _neighbours(self) -> tuple[Ints, Ints]:
        slot = np.arange(len(self.firsts))
        first, beyond = np.searchsorted(self.flow, self.flow), np.searchsorted(self.flow, self.flow, side="right")
        return np.maximum(slot - _AROUND, first), np.minimum(slot + _AROUND + 1, beyond)

    def around(self, values: Floats | Mask) -> Floats:
        """The sum over the slot and its neighbours in the flow."""
        sums, (low, high) = np.append(0, np.cumsum(values)), self._neighbours
        return np.asarray(sums[high] - sums[low])

    def over_flow(self, values: Floats | Mask) -> Floats:
        """The sum over the slot's whole flow."""
        return np.asarray(np.bincount(self.flow, values), dtype=np.float64)[self.flow]

    def by_flow(self, values: Floats, how: Literal["max", "cummax", "quantile"], *arguments: float) -> Floats:
        """A statistic of the flow's known values, by its name in pandas."""
        return pd.Series(values).groupby(self.flow).transform(how, *arguments).to_numpy(dtype=np.float64)

    @cached_property
    def flow(self) -> Ints:
        """The place in `moments.flows`."""
        return self.moments.flow[self.firsts]

    @cached_property
    def start(self) -> Floats:
        """In epoch seconds."""
        return self.moments.time[self.firsts]

    @cached_property
    def length_s(self) -> Floats:
        """Until the next slot."""
        return self.total(self.moments.lasts_s)

    @cached_property
    def counted_s(self) -> Floats:
        """The part of that which is transfer time."""
        return self.total(self.moments.counted_s)

    @cached_property
    def paused(self) -> Mask:
        """Whether the flow lies between two answers, or after its last."""
        return (self.moments.unasked | self.moments.finished)[self.firsts]

    @cached_property
    def silence_s(self) -> Floats:
        """The length of the timeout's wait that the slot is, or 0."""
        return self.moments.silence_s[self.firsts]

    @cached_property
    def mss(self) -> Floats:
        """In bytes."""
        return np.maximum(self.moments.of_flow("mss_bytes")[self.firsts], 1)

    @cached_property
    def rtt_s(self) -> Floats:
        """The shortest round trip of the slot."""
        return np.minimum.reduceat(self.moments.rtt_s, self.firsts)

    @cached_property
    def rounds(self) -> Floats:
        """The slot's length in round trips."""
        return self.counted_s / self.rtt_s

    @cached_property
    def answer(self) -> Ints:
        """The first slot of the answer that the slot belongs to."""
        opens = self.moments.opens_answer[self.firsts]
        return np.maximum.accumulate(np.where(opens, np.arange(len(opens)), 0))

    @cached_property
    def rests(self) -> Mask:
        """Whether the sender had nothing out for longer than it takes to wake a program that is waiting to write."""
        return np.asarray(self.total(self.moments.empty_s) > np.maximum(self.rtt_s / 2, _WAKING_S))

    @cached_property
    def peak(self) -> Floats:
        """The most bytes that were unacknowledged."""
        return self.most(self.moments.column("most_unacked_bytes"))

    @cached_property
    def flight(self) -> Floats:
        """The most that were in flight, which leaves out what was lost or SACKed."""
        return self.most(self.moments.column("flight_bytes"))

    @cached_property
    def intact(self) -> Mask:
        """Whether most of what was unacknowledged is known to have been in flight, and not lost or SACKed."""
        return self.flight >= _INTACT * self.peak

    @cached_property
    def window(self) -> Floats:
        """The receiver's window, averaged over time. NaN if unknown."""
        rows = self.moments
        known_s = self.total(rows.lasts_s * np.isfinite(rows.least_window))
        return self.total(rows.least_window * rows.lasts_s) / np.where(known_s > 0, known_s, np.nan)

    @cached_property
    def window_full(self) -> Mask:
        """Whether the receiver's window stopped the sender, other than while a hole was being repaired."""
        share = self.total(self.moments.window_full_s) / self.length_s
        repairing = self.flight < _INTACT * self.peak
        return np.asarray((share > 0.1) & ~repairing & (self.count_of_losses == 0) & (self.silence_s == 0))

    @cached_property
    def _beyond_the_path_s(self) -> Floats:
        """By how much data takes longer to be acknowledged, by Little's law, than the idle path can explain."""
        flowing = (self.silence_s == 0) & self.intact
        out = self.total(self.moments.unacked * self.moments.lasts_s) * flowing
        delivered = self.count("delivered_bytes")
        # A slot's own figure is rough, and its neighbours' may be of another spell.
        turn_s = np.minimum(out / np.maximum(delivered, 1), self.around(out) / np.maximum(self.around(delivered), 1))
        base_s = self.moments.base_rtt_s
        # On a short path, the queue of a full link is too short to show by itself.
        usual_s = base_s * (1.5 if base_s < NEAR_S else 2) + _HOSTS_S
        return np.asarray(turn_s - usual_s)

    @cached_property
    def acks_held(self) -> Mask:
        """Whether the receiver answers much of what is out with each ACK, and that makes the round trip long."""
        held = self.total(self.moments.column("delivered_bytes") * held_rows(self.transfer)[self.moments.rows])
        others = self.count("delivered_bytes") - held
        mostly = (held > others) | (self.around(held) > self.around(others))
        # Offloads answer each of several streams in one piece too, while together they fill a queue.
        alone = (self.transfer.streams == 1) & (self._beyond_the_path_s > NOISE_S)
        return np.asarray(mostly & (self.window_full | alone))

    @cached_property
    def lingers_s(self) -> Floats:
        """The extra time that a full window's data, or data whose ACKs are held, spends on its way. Else 0.

        It waits in a queue or at the receiver, and a larger window may only add to that.
        """
        # A window of two or three segments waits for delayed ACKs, which a larger one would not.
        counts = (self.window_full & (self.window >= 3.5 * self.mss)) | self.acks_held
        return np.where(counts, np.maximum(self._beyond_the_path_s, 0), 0)

    @cached_property
    def path_goodput_bps(self) -> Floats:
        """What all flows delivered, over the slot or as much longer as it takes to tell."""
        series, bin_s = self.transfer.series, self.transfer.bin_s
        delivered = series.groupby("time")["delivered_bytes"].sum()
        times, sums = delivered.index.to_numpy(), np.append(0, delivered.to_numpy(dtype=np.float64).cumsum())
        rate_bps = self.available.goodput_bps.value or np.inf
        length_s = np.ceil(np.maximum(self.length_s, 8 * _RATE_PACKETS * self.mss / rate_bps) / bin_s - 1e-3) * bin_s
        first, last = (np.searchsorted(times, self.start + offset - bin_s / 2) for offset in (0, length_s))
        return np.asarray(8 * (sums[last] - sums[first]) / length_s)

    @cached_property
    def _slot_of_losses(self) -> Ints:
        """The slot in which each loss was sent, or -1 if its flow is not judged."""
        losses, flows = self.transfer.losses, self.moments.flows["flow"].to_numpy()[self.flow]
        flow = losses["flow"].to_numpy()
        # NumPy orders complex numbers by their real parts first, so these are pairs of a flow and a time.
        slot = (
            np.searchsorted(flows + 1j * (self.start - 1e-6), flow + 1j * losses["time"].to_numpy(), side="right") - 1
        )
        return np.where((slot >= 0) & (flows[slot] == flow), slot, -1)

    def _losses(self, marked: Mask) -> Floats:
        slots = self._slot_of_losses
        return np.bincount(slots[marked & (slots >= 0)], minlength=len(self.firsts)).astype(np.float64)

    @cached_property
    def count_of_losses(self) -> Floats:
        """Of the packets sent in the slot."""
        return self._losses(np.ones(len(self.causes), dtype=bool))

    @cached_property
    def follows_timeout(self) -> Mask:
        """Whether this slot, or one of the two before, lost a segment that only the timer sent again."""
        slots = self._slot_of_losses[self.transfer.losses["timeout"].to_numpy(dtype=bool)]
        return np.isin(np.arange(len(self.firsts)), slots[slots >= 0, None] + np.arange(3))

    @cached_property
    def setbacks(self) -> Mask:
        """Whether the sender took anything that it sent in the slot for lost."""
        return (self.count_of_losses > 0) | (self.count("needless_retransmissions") > 0)

    @cached_property
    def last_setback(self) -> Ints:
        """The flow's latest slot with a setback, or -1."""
        lost = self.count_of_losses > 0
        # A timeout sends again what has arrived, so needless copies soon after a loss are that loss's doing.
        counts = lost | (self.setbacks & (self.around(lost) == 0))
        latest = np.maximum.accumulate(np.where(counts, np.arange(len(counts)), -1))
        return np.where(self.flow[latest] == self.flow, latest, -1)

    @cached_property
    def _last_cause(self) -> tuple[NDArray[np.str_], Ints]:
        """Some names, and each slot's place among them."""
        names = np.array(["needless", *np.unique(self.causes), ""])
        counts = [np.full(len(self.firsts), 0.5), *(self._losses(self.causes == name) for name in names[1:-1])]
        return names, np.where(self.last_setback < 0, -1, np.argmax(counts, axis=0)[self.last_setback])

    def after(self, *causes: str) -> Mask:
        """Whether the flow's last setback had one of these causes: a loss's, or `needless` for none."""
        names, place = self._last_cause
        return np.array([name in causes for name in names])[place]

    def since(self, first: Ints, values: Floats) -> Floats:
        """The sum from another slot up to the end of this one."""
        sums = np.cumsum(values)
        return np.asarray(sums - (sums - values)[first])

    @cached_property
    def growth(self) -> Floats:
        """By how many segments a round trip the peak grew, from the flow's start or last setback to its next."""
        stretch = np.cumsum((np.diff(self.last_setback, prepend=-1) != 0) | (np.diff(self.flow, prepend=-1) != 0))
        known = np.isfinite(self.peak) & ~self.paused & (self.silence_s == 0)
        clock = np.cumsum(self.rounds)
        rounds = clock - clock[np.searchsorted(stretch, stretch)]
        # The later half, since slow start or recovery takes up the beginning.
        weight = known & (rounds >= rounds[np.searchsorted(stretch, stretch, side="right") - 1] / 2)

        def mean(values: Floats) -> Floats:
            sums = np.bincount(stretch, np.where(weight, values, 0))
            return np.asarray((sums / np.maximum(np.bincount(stretch, weight), 1))[stretch])

        offset = rounds - mean(rounds)
        spread = mean(offset**2)
        return np.asarray(mean(offset * self.peak / self.mss) / np.where(spread > _ROUNDS**2, spread, np.nan))

    @cached_property
    def writes_end(self) -> Mask:
        """Whether short segments keep coming about here, which show that the sender ran out of data."""
        return np.asarray(self.around(self.count("short_writes") > 0) > self.around(self.rounds > 0) / 3)

    @cached_property
    def own_clock(self) -> Floats:
        """Of the times that the sender resumed about here, the share that no ACK prompted. NaN if they are few."""
        resumed = self.around(self.count("resumptions") * (self.silence_s == 0))
        prompted = self.around(self.count("prompted") * (self.silence_s == 0))
        return 1 - prompted / np.where(resumed >= 3, resumed, np.nan)

    @cached_property
    def waits_for_acks(self) -> Mask:
        """Whether ACKs set the sender going. Neither this nor `keeps_time` holds if it shows no pauses."""
        # A sender that paces spreads each refill out, but still stops until much of its data is acknowledged.
        least = -self.most(-self.moments.unacked)
        swings = (self.peak - least > np.maximum(0.4 * self.peak, 6 * self.mss)) & (least > 0)
        by_acks = (self.own_clock <= 0.7) | (swings & np.isfinite(self.own_clock))
        # Nagle's rule holds the end of a write until an ACK comes, so a program's own clock then shows less.
        return np.asarray(np.where(self.writes_end, self.own_clock <= 0.15, by_acks))

    @cached_property
    def keeps_time(self) -> Mask:
        """Whether it goes by a clock of its own."""
        return np.isfinite(self.own_clock) & ~self.waits_for_acks
