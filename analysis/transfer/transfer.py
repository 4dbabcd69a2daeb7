"""A transfer: the flows of one run on one path, with their losses."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.capture import Captured
from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.analysis.transfer.sending import Sending
from lossprint.base.arrays import Floats, Mask
from lossprint.base.tcp import full_packet_bytes
from lossprint.schema.settings import Setting

_PAUSE_S = 0.1  # A packet is exposed to whatever struck the path this long before it: a loss process's default expiry.
_MINOR_SHARE = 0.02  # A flow with less than this share of the largest one's bytes is not one of the parallel streams.
_MOST_OF_THE_DATA = 0.9
_MAX_PARALLEL = 256
_MAX_RUNS = 200
_SHORTEST_TEST_S = 2.5
_LONGEST_CHUNK_S = 8.0


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """The tables are those of `Captured`, cut down to these flows."""

    name: str
    flows: pd.DataFrame
    losses: pd.DataFrame
    series: pd.DataFrame
    bin_s: float
    declared: Setting = field(default_factory=Setting)
    """What a run's record, iperf or the user says of the sender."""
    ping_rtt_s: float | None = None
    run_id: str | None = None

    @property
    def id(self) -> str:
        """What identifies this transfer, wherever its file is moved and whatever that is called."""
        return self.run_id or self.capture_id

    @property
    def capture_id(self) -> str:
        """What identifies it in a capture that was taken out of its run's folder."""
        first = self.main_flows.iloc[int(self.main_flows["start"].argmin())]
        return f"{self.src}:{first['src_port']} at {self.span[0]:.0f}"

    @property
    def src(self) -> str:
        """The sender's address."""
        return str(self.flows["src"].iloc[0])

    @property
    def dst(self) -> str:
        """The receiver's address."""
        return str(self.flows["dst"].iloc[0])

    @cached_property
    def main_flows(self) -> pd.DataFrame:
        """All flows, less any small ones that together carried next to nothing."""
        major = _major(self.flows["payload_bytes"].to_numpy(dtype=np.float64))
        return self.flows if major.all() else self.flows.loc[major]

    @cached_property
    def streams(self) -> int:
        """How many flows ran side by side while most of the data was sent."""
        flows = self.main_flows
        middles = (flows["start"] + flows["end"]).to_numpy() / 2
        started, ended = np.sort(flows["start"].to_numpy()), np.sort(flows["end"].to_numpy())
        running = np.searchsorted(started, middles, side="right") - np.searchsorted(ended, middles)
        return max(round(float(np.average(running, weights=flows["payload_bytes"]))), 1)

    @property
    def is_parallel(self) -> bool:
        """Whether each stream is one flow. Not if flows follow one another, or are too many to tell apart."""
        return len(self.main_flows) <= min(1.5 * self.streams, _MAX_PARALLEL)

    @property
    def setting(self) -> Setting:
        """What was declared, with the streams that the capture shows."""
        return replace(self.declared, streams=self.streams)

    def using(self, congestion_control: str | None) -> Self:
        """The same transfer, known to have used this congestion control."""
        return replace(self, declared=replace(self.declared, congestion_control=congestion_control))

    @cached_property
    def span(self) -> tuple[float, float]:
        """When the main flows sent their first data, and their last. Other flows may lie outside it."""
        main = self.main_rows(self.series) & (self.series["sent_segments"].to_numpy() > 0)
        lost_at = self.losses["time"].to_numpy()[self.main_rows(self.losses)]
        return _span(self.series["time"].to_numpy()[main], lost_at, self.bin_s)

    def main_rows(self, table: pd.DataFrame) -> Mask:
        """Which rows of `losses` or `series` are those of `main_flows`."""
        if len(self.main_flows) == len(self.flows):
            return np.ones(len(table), dtype=bool)
        return np.isin(table["flow"].to_numpy(), self.main_flows["flow"].to_numpy())

    @cached_property
    def sending(self) -> Sending:
        """That of all flows together."""
        return Sending(self.series)

    @cached_property
    def mss_bytes(self) -> int:
        """The payload of a full segment."""
        return max(int(self.flows["mss_bytes"].iloc[int(self.flows["payload_bytes"].argmax())]), 1)

    @cached_property
    def packet_bytes(self) -> int:
        """The size of a full IP packet."""
        return full_packet_bytes(self.mss_bytes, ipv6=":" in self.src)

    @cached_property
    def base_rtt_s(self) -> float | None:
        """The shortest round trip, or None if the capture point cannot see one."""
        seen = self.flows["rtt_min_s"][self.flows["side"] != "receiver"].min()
        return float(seen) if seen > 0 else None

    @cached_property
    def packet_ordinals(self) -> Floats:
        """How many segments the transfer had sent before each loss."""
        axis = self._whole_trace.packets
        return axis.at if axis else np.empty(0)

    @cached_property
    def _whole_trace(self) -> LossTrace:
        return self._trace(self.name, np.ones(len(self.losses), dtype=bool), self.sending, "path_segment_index")

    @cached_property
    def _sending_by_flow(self) -> dict[int, Sending]:
        flow = self.series["flow"].to_numpy()
        rows = {
            int(each): np.arange(*np.searchsorted(flow, [each, each + 1])) for each in np.sort(self.main_flows["flow"])
        }
        return {each: Sending(self.series, own) for each, own in rows.items() if len(own)}

    def trace(self, keep: Mask | None = None) -> LossTrace:
        """The losses, or those marked in `keep`, with the stretch in which they could have been seen.

        Only parallel flows also get a trace each.
        """
        whole = self._whole_trace if keep is None else self._trace(self.name, keep, self.sending, "path_segment_index")
        if not self.is_parallel:
            return whole
        owner = np.where(True if keep is None else keep, self.losses["flow"].to_numpy(), -1)
        flows = tuple(
            self._trace(f"{self.name} flow {flow}", owner == flow, sending, "segment_index")
            for flow, sending in self._sending_by_flow.items()
        )
        return replace(whole, flows=flows)

    def _trace(self, name: str, lost: Mask, sending: Sending, index: str) -> LossTrace:
        starts, times = sending.time, self.losses["time"].to_numpy(dtype=np.float64)[lost]
        start, end = _span(starts, times, self.bin_s)
        after = sending.segments.cumsum()
        before = after - sending.segments
        edges = np.maximum.accumulate(np.column_stack([starts, starts + self.bin_s]).ravel())
        sent = np.column_stack([edges, np.column_stack([before, after]).ravel()])
        total = float(after[-1]) if len(after) else 0.0
        packets = _ordinals(self.losses[index].to_numpy(dtype=np.float64)[lost], times, sent)
        total = max(total, packets.max(initial=-1) + 1)
        volume = np.append(0, sending.bytes.cumsum())
        insets = np.column_stack([sending.least("first_sent_s"), sending.most("last_sent_s")])
        insets = np.where(np.isnan(insets), [0, self.bin_s], insets)
        sent[:, 0] = np.maximum.accumulate((starts[:, None] + insets).ravel())
        paused = np.column_stack([starts[:-1] + self.bin_s, starts[1:] - _PAUSE_S])
        return LossTrace(
            name=name,
            time=Axis(at=times, start=start, end=end, silences=paused[paused[:, 1] > paused[:, 0]]),
            packets=Axis(at=packets, start=0, end=total),
            bytes=Axis(at=np.interp(packets, np.append(0, after), volume), start=0, end=float(volume[-1])),
            sent=sent,
            rtt_s=self.base_rtt_s,
            declared=self.declared,
        )

    @classmethod
    def of(cls, tables: Captured, flows: pd.DataFrame, *, name: str) -> Self:
        """Some of a capture's flows, as one transfer."""
        return cls(
            name=name,
            flows=flows.reset_index(drop=True),
            losses=tables.losses[tables.losses["flow"].isin(flows["flow"])].reset_index(drop=True),
            series=tables.series_of(flows),
            bin_s=tables.bin_s,
        )


def _span(sent_at: Floats, lost_at: Floats, bin_s: float) -> tuple[float, float]:
    moments = np.concatenate([sent_at, sent_at + bin_s, lost_at])
    return (float(moments.min()), float(moments.max())) if len(moments) else (0.0, 0.0)


def _ordinals(counted: Floats, times: Floats, sent: Floats) -> Floats:
    """The core's exact segment numbers, moved to count from the transfer's start, and made to rise with time."""
    if not len(counted) or not len(sent):
        return np.arange(len(counted), dtype=np.float64)
    offset = np.round(np.median(counted - np.interp(times, sent[:, 0], sent[:, 1])))
    # A small offset is only the roughness of the bins.
    rising = np.maximum(np.sort(counted) - (offset if offset > np.diff(sent[:, 1]).max() else 0), 0)
    steps = np.arange(len(rising))
    return np.asarray(np.maximum.accumulate(rising - steps) + steps)


def _is_data(flows: pd.DataFrame) -> Mask:
    return np.asarray(~flows["control"].to_numpy(dtype=bool) & (flows["payload_bytes"].to_numpy() > 0))


def data_flows(tables: Captured) -> pd.DataFrame:
    """The flows that sent data, less iperf's control connections."""
    is_data = _is_data(tables.flows)
    return tables.flows if is_data.all() else tables.flows[is_data]


def _major(sizes: Floats) -> Mask:
    """Those that are not dwarfed by the largest, unless the small ones add up."""
    large = sizes >= _MINOR_SHARE * sizes.max()
    return np.asarray(large | (sizes[large].sum() < _MOST_OF_THE_DATA * sizes.sum()))


def runs_on(tables: Captured, src: str, dst: str) -> list[pd.DataFrame]:
    """Share out all of a path's data flows among its transfers.

    A moment at which no flow is open ends a spell. Spells that are tests are a transfer each, and a small spell goes
    with the last test before it. Anything else is everyday traffic or a download in chunks, and stays together.
    """
    every, forward = tables.flows, tables.flows_from(src, dst)
    own = np.flatnonzero(forward & _is_data(every))
    own = own[np.argsort(every["start"].to_numpy()[own], kind="stable")]
    flows = every[["start", "end", "payload_bytes", "src_port", "dst_port"]].iloc[own]
    start, end, size = (flows[name].to_numpy(dtype=np.float64) for name in ("start", "end", "payload_bytes"))
    open_until = np.maximum.accumulate(end)
    opens = start > np.append(-np.inf, open_until[:-1])
    spell = np.cumsum(opens) - 1
    spells = pd.DataFrame({"start": start[opens], "end": open_until[np.roll(opens, -1)]})
    spells = spells[_major(np.bincount(spell, size).astype(np.float64))]
    if not 1 < len(spells) <= _MAX_RUNS or not _are_tests(spells, flows, every, forward, tables.flows_from(dst, src)):
        return [every.iloc[np.sort(own)]]
    run = np.maximum(np.searchsorted(spells.index, spell, side="right") - 1, 0)
    return [every.iloc[np.sort(own[run == number])] for number in range(len(spells))]


def _are_tests(spells: pd.DataFrame, flows: pd.DataFrame, every: pd.DataFrame, forward: Mask, back: Mask) -> bool:
    """iperf3 marks its tests with a control connection. Others show by their length, and by sending unasked."""
    control = every.loc[(forward | back) & every["control"].to_numpy(dtype=bool), ["start", "end"]]
    middles = ((spells["start"] + spells["end"]) / 2).to_numpy()[:, None]
    if ((control["start"].to_numpy() <= middles) & (middles <= control["end"].to_numpy())).any(axis=1).mean() > 0.5:
        return True
    ports = ["src_port", "dst_port"]
    asked_at = every.loc[back, [*ports, "start"]].groupby(ports[::-1])["start"].min()
    asked_at = asked_at.reindex(pd.MultiIndex.from_frame(flows[ports]))
    asked = np.average(asked_at.to_numpy() < flows["start"].to_numpy(), weights=flows["payload_bytes"]) > 0.5
    return bool((spells["end"] - spells["start"]).median() >= (_LONGEST_CHUNK_S if asked else _SHORTEST_TEST_S))
