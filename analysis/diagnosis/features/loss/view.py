"""A path's packets with the fits that more than one cause looks at."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lossprint.analysis.diagnosis.features.loss.bucket import Bucket, debts, fit_bucket
from lossprint.analysis.diagnosis.features.loss.darkness import LostRuns, lost_runs
from lossprint.analysis.diagnosis.features.loss.packets import Packets
from lossprint.analysis.diagnosis.features.loss.separation import Cut, best_cut, leaning, ranks
from lossprint.analysis.transfer.timeline import NEAR_S, NOISE_S
from lossprint.base.arrays import Floats, Mask


@dataclass(frozen=True)
class View:
    """At least one loss must be judged."""

    packets: Packets
    fitted: Bucket | None = None

    def over(self, packets: Packets) -> "View":
        """More of the same path's packets, with the bucket that was fitted to these."""
        return View(packets, self.bucket._replace(debts=debts(packets, self.bucket.bytes_per_s)))

    def cut(self, figure: Floats, among: Mask) -> Cut:
        """Where this figure best parts the lost from the passed, among some packets."""
        return best_cut(figure[among], self.packets.lost[among], self.packets.count[among])

    def ranks(self, figure: Floats, among: Mask) -> Floats:
        """Where the losses stand by this figure, among some packets."""
        return ranks(figure[among], self.packets.lost[among], self.packets.count[among])

    @cached_property
    def bucket(self) -> Bucket:
        """The token bucket that fits best, however badly."""
        return self.fitted or fit_bucket(self.packets)

    @cached_property
    def runs(self) -> LostRuns:
        """The runs of lost packets."""
        return lost_runs(self.packets)

    @cached_property
    def is_near(self) -> bool:
        """Whether a round trip fits into a bin of the series, which then hides when the packets left."""
        return bool(self.packets.base.min() < NEAR_S)

    @cached_property
    def noise_s(self) -> float:
        """Delay of this order may be the hosts' doing."""
        return NOISE_S + 0.01 * float(np.median(self.packets.rtt))

    @cached_property
    def packets_per_s(self) -> float:
        """The mean rate of sending."""
        packets = self.packets
        return float(packets.count.sum() / (np.maximum.reduceat(packets.time, packets.firsts).sum() + packets.rtt[0]))

    @cached_property
    def floor_s(self) -> float:
        """The delay that nearly every packet met, which is no sign of a queue that fills."""
        return float(np.quantile(self.packets.standing, 0.03))

    @cached_property
    def top_s(self) -> float:
        """About the longest queue."""
        packets = self.packets
        return float(max(np.quantile(packets.delay, 0.99), np.quantile(packets.met[packets.lost], 0.9), 1e-4))

    @cached_property
    def lost_at_the_top(self) -> float:
        """The share of the losses that met about that queue."""
        return float(np.mean(self.packets.met[self.packets.losses] > 0.8 * self.top_s))

    @cached_property
    def loneness(self) -> float:
        """From -0.5 to 0.5, how many of the losses have no other within three packets."""
        gaps = np.diff(self.packets.ordinal[self.packets.losses])
        return leaning((np.minimum(gaps[1:], gaps[:-1]) > 3).astype(np.float64))

    def realness(self, delay_s: float) -> float:
        """From 0 to 1, how far a delay stands clear of the floor and of noise."""
        above_s = max(delay_s - self.floor_s, 0)
        return above_s / (above_s + 3 * self.noise_s)
