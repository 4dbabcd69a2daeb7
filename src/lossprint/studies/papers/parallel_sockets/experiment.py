"""The trials of this study, and what is measured in them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lossprint.analysis.transfer.synchronization import EVENT_RTTS, clumped, flows_hit
from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.parts import Queue
from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.models.simulation.outcome import Period
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput.fluid import Policy, fluid_moments
from lossprint.models.throughput.sockets import utilisation
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Preset, Results, Study

BOTTLENECK = "router>sink"
THRESHOLD_PACKETS = 6
HOLD_RTTS = 2
THRESHOLD_FASTER, BIASED_FASTER = 2, 5
"""The link's rate under the threshold dropper, over the path's. The formula is for windows that dwarf both the
threshold and their own growth in a hold, and a biased policy keeps two of them small."""
SMALL_BUFFER = 20
ACCESS_FASTER = 2
_NO_LIMIT = 1_000_000

PLOTTED = ("rate-independent", "largest-rate")
"""The policies of the paper's Figure 11."""
THEOREM_2: tuple[Policy, ...] = ("largest-rate", "rate-proportional", "rate-independent", "beatdown")


class Cell(NamedTuple):
    queue: str
    """`drop-tail`, `red`, or a policy of the threshold dropper."""
    streams: int
    buffer_packets: int | None = None
    bias: float | None = None
    """Example 1's σ: the chance that the flow to be cut is one of the first two."""


class Design(NamedTuple):
    streams: Sequence[int]
    """Under the threshold dropper."""
    buffered_streams: Sequence[int]
    """Under drop-tail and RED. Both lists end with the same number."""
    small_buffers: Sequence[int]
    policies: Sequence[str]
    """Those that run for every number of streams."""
    biases: Sequence[float]


class Experiment(Study):
    """The trials, and the figures that are read from them."""

    title = "Parallel TCP sockets on a full link"
    paper = "Altman, Barman, Tuffin and Vojnović, Parallel TCP Sockets: Simple Model, Throughput and Validation"
    papers_path = Network(capacity_bps=10e6, rtt_s=0.12, mss_bytes=1040 - HEADER_BYTES)
    efforts: ClassVar[Mapping[Preset, Effort]] = {
        "tiny": Effort(2, 2, 4),
        "quick": Effort(3, 20, 50),
        "full": Effort(5, 1000, 1000),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((2,), (2,), (SMALL_BUFFER,), PLOTTED, (1 / 8,))
        if self.setup.preset == "full":
            every, biases = range(1, 11), [n / 8 for n in range(1, 8)]
            return Design(every, every, (5, 10, 15, SMALL_BUFFER, 50), (*THEOREM_2, "arriving"), biases)
        return Design((1, 2, 3, 5, 10), (1, 3, 10), (5, SMALL_BUFFER), PLOTTED, (1 / 8, 1 / 2))

    @property
    def large_buffer(self) -> int:
        """One bandwidth-delay product, which keeps even one flow's link full."""
        return max(round(self.path.bdp_packets), 100)

    @property
    def buffers(self) -> list[int]:
        return [*self.design.small_buffers, self.large_buffer]

    @property
    def most(self) -> int:
        """The largest number of streams, at which synchronization is studied."""
        return max(self.design.streams)

    def plan(self) -> Mapping[Hashable, Trial]:
        buffered = self.design.buffered_streams
        cells = [Cell(queue, n, size) for queue in ("drop-tail", "red") for size in self.buffers for n in buffered]
        cells += [Cell(policy, n) for policy in self.design.policies for n in self.design.streams]
        cells += [Cell(policy, 2) for policy in THEOREM_2]
        cells += [Cell("rate-independent", 4, bias=bias) for bias in self.design.biases]
        return {cell: self._trial(cell) for cell in cells}

    def path_of(self, cell: Cell) -> Network:
        """The paper gives no rate, so ours can suit the queue. A user's path is taken as it is."""
        if cell.buffer_packets or self.setup.model:
            return self.path
        faster = BIASED_FASTER if cell.bias else THRESHOLD_FASTER
        return replace(self.path, capacity_bps=faster * self.path.capacity_bps)

    def _trial(self, cell: Cell) -> Trial:
        path, senders = self.path_of(cell), [f"s{number}" for number in range(cell.streams)]
        access_bps = ACCESS_FASTER * path.capacity_bps
        bottleneck = Link(
            nodes=("router", "sink"),
            two_way=False,
            rate_bps=path.capacity_bps,
            delay_s=path.rtt_s / 2,
            queue=self._queue(cell),
            queue_packets=cell.buffer_packets or _NO_LIMIT,
            loss=self.loss,
        )
        links = [
            Link(nodes=(s, "router"), two_way=False, rate_bps=access_bps, queue_packets=_NO_LIMIT) for s in senders
        ]
        links += [
            Link(nodes=("sink", s), two_way=False, delay_s=path.rtt_s / 2, queue_packets=_NO_LIMIT) for s in senders
        ]
        hosts = tuple(Host(name=name, delayed_acks=not self.engine.linux) for name in (*senders, "sink"))
        cap = max(round(path.bdp_packets), 100) + (cell.buffer_packets or 0) + 4 * SMALL_BUFFER
        if cell.streams == 1:
            # It sends half a window more while it recovers. Held up by the receiver, it would follow that with a burst.
            cap = round(1.5 * cap)
        return self.trial(
            Topology(hosts=hosts, routers=("router",), links=(bottleneck, *links), mtu=path.packet_bytes),
            [Flow(source=sender, destination="sink", max_window_packets=cap) for sender in senders],
            watched=[BOTTLENECK],
            trace_every_s=max(path.rtt_s, 0.05) if cell.streams in (2, self.most) else None,
            jitter_s=1 / path.packets_per_s if cell.buffer_packets else 0.0,
            stretch=_stretch(cell),
        )

    def _queue(self, cell: Cell) -> Queue:
        if cell.queue == "drop-tail":
            return Queue()
        if cell.queue == "red":
            return Queue.of(
                "red", min_fraction=0.6, max_fraction=0.8, max_probability=0.1, weight=0.001, wait=True, gentle=True
            )
        bias = {"weights": [cell.bias, cell.bias, 1 - cell.bias, 1 - cell.bias]} if cell.bias else {}
        hold_s = HOLD_RTTS * self.path.rtt_s
        return Queue.of("threshold", threshold_packets=THRESHOLD_PACKETS, hold_s=hold_s, policy=cell.queue, **bias)

    def choices(self) -> Mapping[str, str]:
        return {
            "Links": f"Each flow has a host of its own, with a link {ACCESS_FASTER} times as fast as the bottleneck. "
            "All have the same round trip."
            + (
                ""
                if self.setup.model
                else f" The paper does not give its link's rate. Ours is {THRESHOLD_FASTER} times the path's under the "
                f"threshold dropper, and {BIASED_FASTER} times under a biased one. On a slower link a cut is smaller "
                "than the windows' growth in one hold, so the queue stays and the link is fuller than the formula says."
            ),
            "Windows": "The paper allows 20,000 packets and discards 1000 s, which a queue with no limit needs to "
            f"get over slow start. Here a window stops {4 * SMALL_BUFFER} packets above what fills link and buffer, "
            "and a lone flow's at half as much again.",
            "ACKs": "One for every packet, as in ns-2. With Linux's delayed ACKs, senders' bursts trip a small "
            "threshold long before the link is full.",
            "Buffers": f"{', '.join(map(str, self.buffers))} packets. The paper names 5 to 20, and larger ones. "
            "RED is as in the paper, and gentle, as ns-2 has it by default."
            + ("" if self.engine.real_time else " Against phase effects, senders jitter by up to one packet's time."),
            "Threshold dropper": f"A threshold of {THRESHOLD_PACKETS} packets. The paper names only the 3 of its "
            "Figure 12, which Linux's interleaved flows reach with a fifth of the link still free. The paper leaves "
            f"the hold open. Here it is {HOLD_RTTS} round trips, the time that a cut takes to drain the queue. These "
            "and the rates were chosen from a few that were tried against the formula. The packet that crosses the "
            "threshold starts the event, and the flow that the policy picks loses its next packet. With "
            "`arriving`, that packet itself is lost. Beatdown moves on at a window of about 4 packets.",
            "Congestion events": f"Losses within {EVENT_RTTS:g} round trips of a first one.",
            "Utilisation": "The share of the time in which the bottleneck is sending, headers included.",
        }

    def used(self, results: Results, cell: Cell) -> Measured:
        """The bottleneck's utilisation."""
        return results.measure(cell, lambda period: period.utilisation(BOTTLENECK, self.path_of(cell).capacity_bps))

    def gap(self, results: Results, cell: Cell) -> Measured:
        """Utilisation less Theorem 1's."""
        return self.used(results, cell) - utilisation(streams=cell.streams)

    def flows_hit(self, period: Period) -> NDArray[np.int64]:
        """The number of flows that each congestion event hit."""
        times_s, flows = np.array(period.losses).reshape(-1, 2).T
        return flows_hit(clumped(times_s, EVENT_RTTS * self.path.rtt_s), flows.astype(np.int64))

    def mean_hit(self, results: Results, cell: Cell) -> Measured:
        return results.measure(cell, lambda period: self.flows_hit(period).mean() if period.losses else math.nan)


def _stretch(cell: Cell) -> float:
    """Few flows under the threshold dropper see few events, and Theorem 2's random policies need most."""
    if cell.buffer_packets or cell.streams >= 5:
        return 1
    return 4 if cell.streams == 2 and cell.queue in ("rate-independent", "rate-proportional") else 2


def second_moment(period: Period) -> float:
    """Over the squared mean, so that it does not depend on the utilisation."""
    windows = np.array(period.windows_packets)
    return float(np.mean(windows**2) / np.mean(windows) ** 2) if windows.any() else math.nan


def fluid_second_moment(policy: Policy) -> float:
    moments = fluid_moments(policy=policy)
    return moments.flow_second_moments[0] / moments.mean_rates[0] ** 2


def windows_and_hits(period: Period) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Every flow's window at every reading, and whether the flow lost a packet before the next one."""
    windows = np.array(period.windows_packets)
    hit = np.zeros(windows.shape, dtype=bool)
    for time_s, flow in period.losses:
        hit[np.searchsorted(period.times_s, time_s, side="right") - 1, flow] = True
    return windows.ravel(), hit.ravel()
