"""The trials of this study, and what is measured in them."""

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple

from lossprint.collectors.lab.topology import Host, Link, Topology
from lossprint.models.export.network import Network
from lossprint.models.loss.play.scaling import scale_for_streams
from lossprint.models.loss.play.shares import loss_rate
from lossprint.models.simulation.trial import Flow, Trial
from lossprint.models.throughput.parallel import Scheme, increases
from lossprint.schema.process import Fixed, LossProcess, State
from lossprint.studies.measured import Measured
from lossprint.studies.study import Effort, Preset, Results, Study

SCHEMES: tuple[Scheme, ...] = ("unmodified", "fractional", "combined")
BOTTLENECK = "B>T"
NODES = ("P", "S1", "S2", "S3", "S4", "S5")
MOST = 12

TABLE_1: dict[Scheme, tuple[float, ...]] = {
    "unmodified": (0.3258, 0.4904, 0.4749, 0.4843, 0.4515),
    "fractional": (0.1350, 0.1632, 0.2613, 0.2611, 0.1864),
    "combined": (0.1121, 0.0778, 0.1029, 0.0598, 0.0716),
}
"""The fall in the throughput of 1 to 5 cross flows, from 1 parallel stream to 12."""
NODE_SHARES: dict[Scheme, float] = {"unmodified": 0.14, "fractional": 0.16, "combined": 0.15}
"""Of the link, for each of six nodes that all go parallel."""

# The paper gives none of its loss model's parameters. These give its loss rate and its single stream's throughput.
_QUIET_S = {1.92: 0.1, 3.2: 0.2, 4.48: 0.4, 5.76: 0.2, 7.04: 0.1}
_BURST_S, _BURST_LOSS_PROBABILITY, _BURST_LOSSES_PER_S = 0.05, 0.0155, 34.0


class Cell(NamedTuple):
    scheme: Scheme
    streams: int
    cross: int = 0
    congestive: bool = False
    loss: Literal["bursty", "constant", "literal"] = "bursty"
    everyone: bool = False
    """All six nodes send as the parallel one does."""


class Design(NamedTuple):
    alone: Sequence[int]
    """Stream counts with no cross traffic."""
    competing: Sequence[int]
    with_room: Sequence[int]
    """Further stream counts, beside the fewest cross flows and the large queue only."""
    crosses: Sequence[int]
    congestive_crosses: Sequence[int]
    everyone: Sequence[int]


class Experiment(Study):
    """The trials, and the figures that are read from them."""

    title = "Parallel TCP under systemic loss"
    paper = "Hacker, Noble and Athey, The Effects of Systemic Packet Loss on Aggregate TCP Flows"
    papers_path = Network(capacity_bps=100e6, rtt_s=0.07)
    efforts: ClassVar[Mapping[Preset, Effort]] = {
        "tiny": Effort(2, 1.4, 0.4),
        "quick": Effort(4, 20, 36),
        "full": Effort(10, 50, 450),
    }

    @cached_property
    def design(self) -> Design:
        if self.setup.preset == "tiny":
            return Design((1, 6), (1, MOST), (), (1,), (1,), (MOST,))
        if self.setup.preset == "full":
            every = range(1, MOST + 1)
            return Design(every, every, (), range(1, 6), range(1, 6), every)
        return Design((1, 6, MOST), (1, MOST), (2,), (1, 3, 5), (5,), (1, MOST))

    def competing(self, cross: int, congestive: bool = False) -> list[int]:
        """The stream counts that run beside so many cross flows."""
        roomy = cross == self.design.crosses[0] and not congestive
        return sorted([*self.design.competing, *(self.design.with_room if roomy else ())])

    @property
    def small_queue(self) -> int:
        """The congestive queue: the user's own buffer, if it is known."""
        model = self.setup.model
        own = model.path.queue_packets if model and not model.path.queue_is_lower_bound else None
        return own or 50

    def plan(self) -> Mapping[Hashable, Trial]:
        design, cells = self.design, [Cell("unmodified", n, loss="constant") for n in (1, 6)]
        for scheme in SCHEMES:
            cells += [Cell(scheme, n, congestive=small) for n in design.alone for small in (False, True)]
            cells += [Cell(scheme, n, cross) for cross in design.crosses for n in self.competing(cross)]
            cells += [Cell(scheme, n, cross, True) for n in design.competing for cross in design.congestive_crosses]
            cells += [Cell(scheme, n, congestive=True, everyone=True) for n in design.everyone]
        if not self.setup.model:
            for scheme in SCHEMES[:2]:
                cells += [Cell(scheme, n, loss="literal") for n in (1, 6)]
                cells.append(Cell(scheme, MOST, design.crosses[-1], loss="literal"))
        return {cell: self._trial(cell) for cell in cells}

    def _trial(self, cell: Cell) -> Trial:
        path = self.path
        j = 1 if cell.scheme != "combined" else 2 if cell.congestive else 10
        paces = [round(1 / growth) for growth in increases(cell.streams, cell.scheme, j)]
        senders = (
            dict.fromkeys(NODES, paces) if cell.everyone else {"P": paces, **{s: [1] for s in NODES[1:][: cell.cross]}}
        )
        cap = max(round(self._cap_bdps * path.bdp_packets), 40)
        flows = [
            Flow(source=node, destination="T", rtts_per_packet=pace, max_window_packets=round(cap / pace**0.5))
            for node, own in senders.items()
            for pace in own
        ]
        queue = self.small_queue if cell.congestive else min(cap * len(flows), 1_000_000)

        def link(source: str, destination: str, **more: object) -> Link:
            return Link.model_validate({"nodes": (source, destination), "two_way": False} | more)

        links = [link(node, "B", rate_bps=path.capacity_bps, queue_packets=queue) for node in senders]
        links += [link("T", node, delay_s=path.rtt_s / 2, queue_packets=100_000) for node in senders]
        loss = self._loss(cell, len(flows))
        links.append(link("B", "T", rate_bps=path.capacity_bps, queue_packets=queue, delay_s=path.rtt_s / 2, loss=loss))
        hosts = tuple(Host(name=name) for name in (*senders, "T"))
        network = Topology(hosts=hosts, routers=("B",), links=tuple(links), mtu=path.packet_bytes)
        packet_s = path.rtt_s / path.bdp_packets
        trial = self.trial(network, flows, watched=[BOTTLENECK], jitter_s=packet_s, stretch=_stretch(cell))
        return trial.model_copy(update={"warm_up_s": self._settling(cell, max(paces)) * trial.warm_up_s})

    def _settling(self, cell: Cell, rtts_per_packet: int) -> float:
        """The warm-up, over the preset's."""
        # A slow flow's steady window is small, so it seldom loses a packet and is long in forgetting slow start.
        slower = max(1.0, math.sqrt(rtts_per_packet) / 2)
        if self.setup.preset == "full":
            return slower
        # Where all flows or nodes are alike, slow start favours none.
        alike = rtts_per_packet == 1 or cell.everyone
        return 0.5 if alike or self.setup.preset == "tiny" else min(slower, 2.5)

    @property
    def _cap_bdps(self) -> float:
        """The largest window. The paper's loss keeps windows under the lower one, which cuts slow start short."""
        return 1.5 if self.setup.model or self.setup.preset == "full" else 0.6

    def _loss(self, cell: Cell, flows: int) -> LossProcess:
        if cell.loss == "literal":
            return scale_for_streams(self._papers_loss(strike_rate_per_s=_BURST_LOSSES_PER_S), flows)
        bursty = self.loss or self._papers_loss(loss_probability=_BURST_LOSS_PROBABILITY)
        if cell.loss == "bursty":
            return bursty
        measured = self.setup.model.path.packet_rate_per_s if self.setup.model else None
        return LossProcess.independent(loss_rate(bursty, measured or self.path.bdp_packets / self.path.rtt_s / 4))

    def _papers_loss(self, loss_probability: float = 0.0, strike_rate_per_s: float = 0.0) -> LossProcess:
        """Six states for each flow."""
        burst = State(
            sojourn=Fixed(length=_BURST_S),
            next=(0, *_QUIET_S.values()),
            loss_probability=loss_probability,
            strike_rate_per_s=strike_rate_per_s,
        )
        quiet = [State(sojourn=Fixed(length=s), next=(1, 0, 0, 0, 0, 0)) for s in _QUIET_S]
        return LossProcess(clock="time", scope="flow", states=(burst, *quiet), strike_expiry_s=self.path.rtt_s)

    def choices(self) -> Mapping[str, str]:
        choices = {
            "Queues": f"The congestive one holds {self.small_queue} packets, on each node's own link too. The large "
            "one never overflows. All delay is on the bottleneck."
            + ("" if self.engine.real_time else " Senders jitter by up to one packet's time."),
            "Schemes": "As in the paper: n fractional streams grow by 1/n of a packet a round trip. In the combined "
            "scheme all but one grow by 1/(10n), or by 1/(2n) with the congestive queue.",
            "Slow start": f"A window is at most {self._cap_bdps} times the bandwidth-delay product, or that over √m "
            "for a flow that grows by 1/m. Such flows settle slowly, so their trials warm up for longer.",
            "Constant loss": "Each packet is lost independently, at the bursty model's long-run rate.",
        }
        if self.setup.model:
            return choices
        return choices | {
            "Bursty loss": "The paper gives no parameters. Here each flow has its own six-state model: quiet for "
            f"{', '.join(f'{s:g}' for s in _QUIET_S)} s with chances {', '.join(f'{p:g}' for p in _QUIET_S.values())}, "
            f"then {_BURST_S:g} s in which each packet is lost with chance {_BURST_LOSS_PROBABILITY}. The values were "
            "fitted to the paper's single stream, so that claim is no evidence. This reading was chosen from four "
            "because loss per packet is what the paper's equations assume, and only there do fractional streams gain.",
            "Literal reading": "Closest to the paper's words: one model for the link, its quiet times divided by the "
            f"number of flows, and {_BURST_LOSSES_PER_S:g} losses a second in a burst, however fast flows send.",
        }

    def own(self, results: Results, cell: Cell) -> Measured:
        """The parallel node's goodput, or each node's if all are parallel, as a share of the link."""
        flows, nodes = (slice(None), len(NODES)) if cell.everyone else (slice(cell.streams), 1)
        return results.measure(cell, lambda period: period.goodput_bps(flows) / nodes / self.path.capacity_bps)

    def cross(self, results: Results, cell: Cell) -> Measured:
        """The cross flows' goodput, as a share of the link."""
        # A lone stream is one more flow like them, so the mean of all is the same figure with less noise.
        flows, part = (
            (slice(None), cell.cross / (cell.cross + 1)) if cell.streams == 1 else (slice(cell.streams, None), 1)
        )
        return results.measure(cell, lambda period: part * period.goodput_bps(flows) / self.path.capacity_bps)

    def used(self, results: Results, cell: Cell) -> Measured:
        """The bottleneck's utilisation."""
        return results.measure(cell, lambda period: period.utilisation(BOTTLENECK, self.path.capacity_bps))

    def gain(self, results: Results, cell: Cell) -> Measured:
        """The parallel node's goodput over that of one stream."""
        return self.own(results, cell) / self.own(results, cell._replace(streams=1))

    def taken(self, results: Results, cell: Cell) -> Measured:
        """The share of their goodput that the cross flows lose, against their running beside one stream."""
        return 1 - self.cross(results, cell) / self.cross(results, cell._replace(streams=1))

    def spared(self, results: Results, gentle: Scheme, cells: Sequence[Cell]) -> Measured:
        """The cross flows' throughput beside a gentler scheme, over that in these cells."""
        ratios = [self.cross(results, cell._replace(scheme=gentle)) / self.cross(results, cell) for cell in cells]
        return Measured.mean(ratios)


def _stretch(cell: Cell) -> float:
    """A figure of few flows on a link with room is noisy and cheap. The total of a full link is neither."""
    if cell.everyone:
        return 0.2
    if cell.cross == 1:
        return 1 if cell.streams == 2 or (cell.scheme, cell.streams) == ("unmodified", MOST) else 3
    if cell.cross:
        return 1 if cell.streams > 1 and cell.scheme != "unmodified" and not cell.congestive else 0.5
    if cell.congestive:
        return 1 if cell.streams == 1 else 0.4
    if cell.streams == 1:
        return 4
    return 2 if (cell.scheme, cell.streams) == ("fractional", 6) else 0.4
