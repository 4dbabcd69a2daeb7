"""A transfer: the parallel flows of one run on one path, with their losses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from lossprint.analysis.inputs.capture import CaptureTables
from lossprint.analysis.inputs.trace import Axis, LossTrace
from lossprint.base.arrays import Floats, Mask
from lossprint.base.tcp import full_packet_bytes
from lossprint.schema.settings import Setting

_PAUSE_S = 0.1  # A packet is exposed to whatever struck the path this long before it: a loss process's default expiry.
_MINOR_SHARE = 0.02  # A flow with less than this share of the largest one's bytes is not one of the parallel streams.
_MAX_TRANSFERS = 200
_SHORTEST_TEST_S = 2.5


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """The tables are those of `CaptureTables`, cut down to these flows."""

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
        first = self.flows.iloc[int(self.flows["start"].argmin())]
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
        """The flows that carried a real part of the data."""
        return self.flows.loc[self.flows["payload_bytes"] >= _MINOR_SHARE * float(self.flows["payload_bytes"].max())]

    @cached_property
    def streams(self) -> int:
        """How many flows ran side by side while most of the data was sent."""
        flows = self.main_flows
        middles = (flows["start"] + flows["end"]).to_numpy() / 2
        started, ended = np.sort(flows["start"].to_numpy()), np.sort(flows["end"].to_numpy())
        running = np.searchsorted(started, middles, side="right") - np.searchsorted(ended, middles)
        return max(round(float(np.average(running, weights=flows["payload_bytes"]))), 1)

    @property
    def setting(self) -> Setting:
        """What was declared, with the streams that the capture shows."""
        return replace(self.declared, streams=self.streams)

    def using(self, congestion_control: str | None) -> Self:
        """The same transfer, known to have used this congestion control."""
        return replace(self, declared=replace(self.declared, congestion_control=congestion_control))

    @cached_property
    def span(self) -> tuple[float, float]:
        """When the first data was sent, and the last."""
        return _span(self.series, self.losses, self.bin_s)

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
        seen = self.flows[self.flows["side"] != "receiver"]["rtt_min_s"].min()
        return float(seen) if seen > 0 else None

    @cached_property
    def packet_ordinals(self) -> Floats:
        """How many segments the transfer had sent before each loss."""
        axis = self._whole_trace.packets
        return axis.at if axis else np.empty(0)

    @cached_property
    def _whole_trace(self) -> LossTrace:
        return self._path_trace(self.losses)

    def _path_trace(self, losses: pd.DataFrame) -> LossTrace:
        return self._trace(self.name, losses, self.series, "path_segment_index")

    def trace(self, keep: Mask | None = None) -> LossTrace:
        """The losses, or those marked in `keep`, with the stretch in which they could have been seen."""
        losses = self.losses if keep is None else self.losses[keep]
        lost = dict(iter(losses.groupby("flow")))
        main = self.series[self.series["flow"].isin(self.main_flows["flow"])]
        flows = tuple(
            self._trace(f"{self.name} flow {flow}", lost.get(flow, losses.iloc[:0]), series, "segment_index")
            for flow, series in main.groupby("flow")
        )
        return replace(self._whole_trace if keep is None else self._path_trace(losses), flows=flows)

    def _trace(self, name: str, losses: pd.DataFrame, series: pd.DataFrame, index: str) -> LossTrace:
        sending = series[series["sent_segments"] > 0].groupby("time")[["sent_segments", "sent_bytes"]].sum()
        starts = sending.index.to_numpy(dtype=np.float64)
        times = losses["time"].to_numpy(dtype=np.float64)
        start, end = _span(series, losses, self.bin_s)
        after = sending["sent_segments"].to_numpy(dtype=np.float64).cumsum()
        before = after - sending["sent_segments"].to_numpy()
        edges = np.maximum.accumulate(np.column_stack([starts, starts + self.bin_s]).ravel())
        sent = np.column_stack([edges, np.column_stack([before, after]).ravel()])
        total = float(after[-1]) if len(after) else 0.0
        packets = _ordinals(losses[index].to_numpy(dtype=np.float64), times, sent)
        total = max(total, packets.max(initial=-1) + 1)
        volume = np.append(0, sending["sent_bytes"].to_numpy(dtype=np.float64).cumsum())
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
    def of(cls, tables: CaptureTables, flows: pd.DataFrame, *, name: str) -> Self:
        """Some of a capture's flows, as one transfer."""
        return cls(
            name=name,
            flows=flows.reset_index(drop=True),
            losses=tables.losses[tables.losses["flow"].isin(flows["flow"])].reset_index(drop=True),
            series=tables.series[tables.series["flow"].isin(flows["flow"])].reset_index(drop=True),
            bin_s=tables.bin_s,
        )


def _span(series: pd.DataFrame, losses: pd.DataFrame, bin_s: float) -> tuple[float, float]:
    sending = series.loc[series["sent_segments"] > 0, "time"].to_numpy()
    moments = np.concatenate([sending, sending + bin_s, losses["time"].to_numpy()])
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


def data_flows(tables: CaptureTables) -> pd.DataFrame:
    """The flows that sent data, less iperf's control connections."""
    return tables.flows[~tables.flows["control"].astype(bool) & (tables.flows["payload_bytes"] > 0)]


def overlapping(flows: pd.DataFrame) -> Sequence[pd.DataFrame]:
    """Group one path's flows into transfers: a moment at which no flow is open ends one.

    Groups that carried next to nothing are dropped. Brief groups, or hundreds of them, are everyday traffic rather
    than tests, and stay together.
    """
    flows = flows.sort_values("start")
    group = (flows["start"] > flows["end"].cummax().shift()).cumsum()
    sizes = flows.groupby(group)["payload_bytes"].sum()
    real = sizes.index[sizes >= _MINOR_SHARE * sizes.max()]
    lengths_s = flows.groupby(group)["end"].max() - flows.groupby(group)["start"].min()
    is_brief = len(real) > 1 and lengths_s[real].median() < _SHORTEST_TEST_S
    if is_brief or len(real) > _MAX_TRANSFERS or sizes[real].sum() < 0.9 * sizes.sum():
        return [flows.sort_values("flow")]
    return [flows[group == number].sort_values("flow") for number in real]
