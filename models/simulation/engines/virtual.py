"""Runs a trial on Linux's TCP in virtual time."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np

from lossprint.base.errors import LossprintError
from lossprint.base.tcp import HEADER_BYTES
from lossprint.collectors.lab.path import RECEIVER, SENDER, LabPath
from lossprint.collectors.lab.virtual_time.guest import StoppedError
from lossprint.collectors.lab.virtual_time.plan import Scenario, Stream, control_named
from lossprint.collectors.lab.virtual_time.run import Played, playing, why_no_guest
from lossprint.models.simulation.engine import Engine, Runner
from lossprint.models.simulation.engines.linux import control_of, hosts_of, watched_counts
from lossprint.models.simulation.outcome import Outcome, Reading
from lossprint.models.simulation.trial import Trial
from lossprint.schema.settings import Setting

OTHERS = " The other engines are lab, ns2 and ns3."

_UNTIMED_RTTS = 0.5
"""iperf's receiver starts its clock one round trip before its first data. Here that comes after one and a half."""


class VirtualEngine(Engine):
    """A guest for each trial."""

    title = "virtual time"
    linux = cheap = True

    def check(self, trials: Sequence[Trial]) -> None:
        try:
            if reason := why_no_guest():
                raise LossprintError(reason)
            for trial in trials:
                scenario_of(trial)
        except LossprintError as error:
            raise LossprintError(f"{error}{OTHERS}") from None

    @contextmanager
    def prepare(self, _trials: Sequence[Trial], stop: threading.Event) -> Iterator[Runner]:
        def run(trial: Trial) -> Outcome | None:
            with suppress(StoppedError), playing(scenario_of(trial), stop=stop) as played:
                return transfer_outcome(played, trial.measured_s) if trial.setting else _flows_outcome(trial, played)
            return None

        yield run


def scenario_of(trial: Trial) -> Scenario:
    """What a guest runs for this trial."""
    return _transfer(trial, trial.setting) if trial.setting else _flows(trial)


def path_of(trial: Trial) -> LabPath:
    """The path of a replay."""
    ipv6 = bool(trial.setting and trial.setting.ipv6)
    return trial.bottleneck.lab_path(loss=trial.loss, seed=trial.seed, ipv6=ipv6)


def _transfer(trial: Trial, setting: Setting) -> Scenario:
    """The streams are set up as iperf sets up its own."""
    path, control = path_of(trial), control_named(setting.congestion_control or "reno", streams=setting.streams)
    streams = tuple(
        Stream(
            source=SENDER,
            destination=RECEIVER,
            congestion_control=control,
            start_s=start_s,
            rate_cap_bps=setting.rate_cap_bps,
            send_buffer_bytes=setting.window_bytes,
            receive_buffer_bytes=setting.window_bytes,
        )
        for start_s in trial.starts_s()
    )
    return Scenario(topology=path.topology(), streams=streams, duration_s=trial.measured_s + _UNTIMED_RTTS * path.rtt_s)


def transfer_outcome(played: Played, duration_s: float, streams: range | None = None) -> Outcome:
    """Some of a scenario's streams, or all, as one transfer that was timed for so long."""
    streams = streams or range(len(played.flows[-1]))
    counters, drops = [played.flows[-1][number] for number in streams], played.drops
    return Outcome.of_transfer(
        duration_s,
        sum(each.received_bytes for each in counters),
        sum(each.data_segments for each in counters),
        drops.loc[drops["stream"].isin(streams), "time"] - played.epoch_s,
    )


def _flows(trial: Trial) -> Scenario:
    # Linux paces a socket that has a cap on its rate, even one that it never reaches.
    unreached_bps = 10 * max(link.rate_bps or 0 for link in trial.network.links)
    streams = tuple(
        Stream(
            source=flow.source,
            destination=flow.destination,
            congestion_control=control_of(flow),
            start_s=start_s,
            rate_cap_bps=unreached_bps if flow.paced else None,
            window_bytes=flow.receiver_window_packets * (trial.network.mtu - HEADER_BYTES),
        )
        for flow, start_s in zip(trial.flows, trial.starts_s(), strict=True)
    )
    steps = np.arange(max(round(trial.measured_s / trial.read_every_s), 1) if trial.trace_every_s else 1)
    # A guest is given memory for its longest queue, and is slow to boot with gigabytes that no window could fill.
    ample = 4 * sum(flow.receiver_window_packets for flow in trial.flows)
    links = tuple(
        link if link.queue.kind == "red" else link.model_copy(update={"queue_packets": min(link.queue_packets, ample)})
        for link in trial.network.links
    )
    return Scenario(
        topology=trial.network.model_copy(update={"hosts": hosts_of(trial), "links": links}),
        streams=streams,
        duration_s=trial.warm_up_s + trial.measured_s,
        readings_s=tuple((trial.warm_up_s + trial.read_every_s * steps).tolist()),
        jitter_s=trial.jitter_s or Scenario.jitter_s,
    )


def _flows_outcome(trial: Trial, played: Played) -> Outcome:
    readings = [
        Reading(
            time_s=time_s,
            delivered_bytes=[flow.received_bytes for flow in flows],
            windows_packets=[flow.window_packets for flow in flows],
            links=watched_counts(trial, links),
        )
        for time_s, flows, links in zip(played.scenario.times_s, played.flows, played.links, strict=True)
    ]
    losses = []
    if trial.trace_every_s:
        drops = played.drops
        drops = drops[drops["link"].isin(trial.watched) & ((drops["cause"] != "systemic") | trial.trace_process)]
        losses = list(zip(drops["time"] - played.epoch_s, drops["stream"], strict=True))
    return Outcome.of(trial, readings, losses)
