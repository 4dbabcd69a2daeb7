"""Hacker, Noble and Athey's scaling of one loss process that several streams share (their section 5.2.3)."""

from lossprint.models.loss.play.shares import time_shares
from lossprint.models.loss.play.sojourn import mean_sojourn, shortened
from lossprint.schema.process import Exponential, LossProcess, State

_NOMINAL_PACKETS_PER_S = 1000.0
"""Serves only to rank states that lose by chance against states that strike."""


def scale_for_streams(process: LossProcess, streams: int) -> LossProcess:
    """One process for the link, whose quiet periods pass `streams` times as fast.

    The paper divides the sojourns of its lossless states. In other families no state need be lossless, so here a state
    is quiet if it loses no faster than the process as a whole, and its own few losses are sped up with it.
    """
    return quickened(process, streams).model_copy(update={"scope": "link"})


def quickened(process: LossProcess, factor: float) -> LossProcess:
    """The process with its quiet periods passing so many times as fast."""
    intensities = [_intensity(state, process) for state in process.states]
    overall = float(time_shares(process) @ intensities)
    states = tuple(
        _sped_up(state, factor, process) if intensity <= overall * (1 + 1e-9) else state
        for state, intensity in zip(process.states, intensities, strict=True)
    )
    faster = [factor if new is not old else 1.0 for new, old in zip(states, process.states, strict=True)]
    script = tuple(length / faster[stay % len(states)] for stay, length in enumerate(process.script))
    period = process.period and process.period / factor
    return process.model_copy(update={"states": states, "period": period, "script": script})


def _intensity(state: State, process: LossProcess) -> float:
    """Losses for each second or packet spent in the state."""
    packets = _NOMINAL_PACKETS_PER_S if process.clock == "time" else 1.0
    strikes = state.strike_rate_per_s + state.strike_on_entry / mean_sojourn(state.sojourn, process.law_clock)
    return strikes + packets * state.loss_probability


def _sped_up(state: State, factor: float, process: LossProcess) -> State:
    sojourn = shortened(state.sojourn, factor)
    if process.law_clock == "packets" and isinstance(sojourn, Exponential):
        sojourn = Exponential(mean=max(sojourn.mean, 1.0))
    return State(
        sojourn=sojourn,
        next=state.next,
        loss_probability=min(state.loss_probability * factor, 1.0),
        strike_on_entry=state.strike_on_entry,
        strike_rate_per_s=state.strike_rate_per_s * factor,
        on_tick=state.on_tick,
    )
