"""Replays TCP transfers on the kernel's own TCP, over the lab's link."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd
from pydantic import ValidationError

from lossprint.base.errors import LossprintError, warn
from lossprint.collectors.failure import Cause, RunError
from lossprint.collectors.lab.path import LabPath
from lossprint.collectors.lab.real_time.support import why_no_lab
from lossprint.collectors.lab.run import DROPS_FILE, record_lab_run
from lossprint.models.export.network import Network
from lossprint.models.simulation.engine import Engine, Outcome, Replayer, Trial, loss_times
from lossprint.schema.process import LossProcess
from lossprint.schema.settings import RunSettings

_ATTEMPTS = 4
_GOODPUT_FOR_EACH_CORE_BPS = 50e6
_MOST_FOR_EACH_CORE = 4
"""The lab runs in real time, so it is loaded far below what it can carry."""


@contextmanager
def _prepare(network: Network, _processes: Sequence[LossProcess]) -> Iterator[Replayer]:
    if reason := why_no_lab():
        raise LossprintError(f"{reason.rstrip('.')}. Or replay with --engine ns2.")
    late, stalled = [], []

    def replay(trial: Trial) -> Outcome:
        for attempt in range(_ATTEMPTS):
            try:
                outcome, fell_behind = _replay(network, replace(trial, seed=trial.seed + attempt))
            except RunError as error:
                # Losing one retransmission after another, TCP backs off for longer than iperf is waited for.
                if error.cause is not Cause.TRANSFER:
                    raise
                stalled.append(error)
            else:
                late.append(fell_behind)
                return outcome
        raise LossprintError(
            f"{_ATTEMPTS} replays in a row did not finish, so this model probably loses too much for TCP to get "
            "through. Replay it with --engine ns2."
        ) from stalled[-1]

    yield replay
    if stalled:
        warn(f"TCP stalled in {len(stalled)} replays. They were made again, which flatters the model's throughput.")
    if any(late):
        warn(
            f"The lab fell behind real time in {sum(late)} of {len(late)} replays, which lowers their throughput. "
            "Replay on a quieter machine, or with --engine ns2."
        )


def _replay(network: Network, trial: Trial) -> tuple[Outcome, bool]:
    try:
        path = LabPath(
            rate_bps=network.capacity_bps,
            rtt_s=network.rtt_s,
            queue_packets=network.queue_packets,
            mtu=network.packet_bytes,
            loss=trial.process,
            seed=trial.seed,
        )
        # The link logs every drop, so nothing needs capturing.
        settings = RunSettings(**vars(trial.load), duration_s=max(round(trial.duration_s), 1), capture=False)
    except ValidationError as error:
        first = error.errors()[0]
        raise LossprintError(
            f"The lab cannot replay this path: {first['loc'][0]}: {first['msg']}. Replay with --engine ns2."
        ) from None
    with tempfile.TemporaryDirectory(prefix="lossprint-replay-") as scratch:
        folder = Path(scratch, "run")
        record = record_lab_run(path, settings, folder)
        drops_s = pd.read_csv(folder / DROPS_FILE)["time"].to_numpy(dtype=float) - record.start
    delivered = round(record.goodput_bps * settings.duration_s / 8 / network.mss_bytes)
    outcome = Outcome(
        load=trial.load,
        duration_s=settings.duration_s,
        goodput_bps=record.goodput_bps,
        segments=delivered + len(drops_s),
        trace=loss_times(record.id, drops_s, settings.duration_s),
    )
    return outcome, bool(record.lab and record.lab.fell_behind)


def _side_by_side(goodput_bps: float) -> int:
    for_each_core = min(_GOODPUT_FOR_EACH_CORE_BPS / max(goodput_bps, 1), _MOST_FOR_EACH_CORE)
    return max(int(for_each_core * (os.cpu_count() or 1)), 1)


LAB = Engine(title="the lab", prepare=_prepare, congestion_controls=None, side_by_side=_side_by_side)
