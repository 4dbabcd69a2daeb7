"""Tallies for results that an earlier release wrote, made from the figures that it did store."""

import math
from dataclasses import asdict

import numpy as np
from scipy import special

from lossprint.analysis.comparison.tallies import assumed, tally_along
from lossprint.analysis.inputs.trace import Axis
from lossprint.base.arrays import Floats
from lossprint.base.estimate import CONFIDENCE, Estimate
from lossprint.schema.summary import Summary
from lossprint.schema.summary.tallies import RunTallies, Tally
from lossprint.schema.summary.throughput import RunThroughput

_FREEDOM = 7  # A run's goodput had its interval from eight batches.
_ROOM = 2  # Those batches were not checked for a slow sawtooth, nor the bursts for a change of regime.


def tallies_of(summary: Summary, places: Floats | None, slow_start: int = 0) -> list[RunTallies]:
    """`places` numbers the lost packets of a single run. Of its packets, the first `slow_start` are left out."""
    losses, runs = summary.losses, summary.throughput.runs
    loss = _stored_loss(losses.rate, losses.segments)
    if loss and places is not None:
        loss = tally_along(Axis(at=places[places >= slow_start], start=slow_start, end=loss.exposure))
    if not runs:
        whole = RunTallies(
            streams=1,
            name=summary.path.name,
            tcp=False,
            runs=max(summary.provenance.runs, 1),
            duration_s=losses.watched_s,
            base_rtt_s=summary.path.base_rtt_s.value,
        )
        if loss and summary.provenance.runs > 1:  # What the runs differ by is not stored.
            loss.variance = max(loss.variance, assumed(loss.amount, loss.exposure).variance)
        whole.loss, whole.loss_in_time = loss, None if loss else _stored_loss(losses.per_s, losses.watched_s)
        return [whole]
    duration_s = losses.watched_s / len(runs) if losses.watched_s else None
    return [
        RunTallies(
            **asdict(run.setting),
            name=run.name,
            tcp=True,
            duration_s=duration_s,
            base_rtt_s=summary.path.base_rtt_s.value,
            loss=share,
            goodput=_stored_goodput(run.goodput_bps, duration_s or 1),
        )
        for run, share in zip(runs, [loss] if len(runs) == 1 else _shared_out(loss, runs), strict=True)
    ]


def _stored_loss(rate: Estimate, exposure: float | None) -> Tally | None:
    """The stored interval is exact for a number of bursts, which its lower bound gives back."""
    if rate.value is None or not exposure:
        return None
    amount = rate.value * exposure
    if amount and not rate.low:
        return assumed(amount, exposure)
    bursts = np.geomspace(0.1, max(amount, 1), 400)
    lows = special.gammaincinv(bursts, (1 - CONFIDENCE) / 2) / bursts
    variance = _ROOM * amount**2 / float(np.interp((rate.low or 0) / rate.value, lows, bursts)) if amount else 0
    return Tally(amount=amount, exposure=exposure, variance=variance, freedom=_FREEDOM)


def _stored_goodput(goodput_bps: Estimate, duration_s: float) -> Tally | None:
    if goodput_bps.value is None:
        return None
    bits = goodput_bps.value * duration_s
    if not (goodput_bps.low and goodput_bps.high):
        return assumed(bits, duration_s)
    error = math.log(goodput_bps.high / goodput_bps.low) / 2 / special.stdtrit(_FREEDOM, (1 + CONFIDENCE) / 2)
    return Tally(amount=bits, exposure=duration_s, variance=_ROOM * (error * bits) ** 2, freedom=_FREEDOM)


def _shared_out(loss: Tally | None, runs: list[RunThroughput]) -> list[Tally | None]:
    """Only the sum is stored. Packets go to the runs by their goodput, and losses by their loss events."""
    packets = np.array([(run.goodput_bps.value or 0) * (run.loss_event_rate.value is not None) for run in runs])
    events = packets * [run.loss_event_rate.value or 0 for run in runs]
    if not (loss and packets.any()):
        return [None] * len(runs)
    weights = events if events.any() else packets
    return [
        Tally(amount=lost * loss.amount, exposure=sent * loss.exposure, variance=lost * loss.variance, freedom=_FREEDOM)
        if sent
        else None
        for lost, sent in zip(weights / weights.sum(), packets / packets.sum(), strict=True)
    ]
