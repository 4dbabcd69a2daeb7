"""What the throughput formulas expect of a path, described by figures or by a fitted model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import pandas as pd
from pydantic import Field

from lossprint.base.errors import LossprintError, warn
from lossprint.base.tcp import USUAL_MSS_BYTES
from lossprint.models.loss.file import ModelFile, load_model
from lossprint.models.throughput.checks import AtLeastOne, Fraction, Positive, Several, Streams, checked
from lossprint.models.throughput.fluid import FluidMoments, Policy, fluid_fixed_point, fluid_moments, simulate_fluid
from lossprint.models.throughput.forecast import Conditions, forecasts, timed_loss
from lossprint.models.throughput.sockets import streams_for_utilisation
from lossprint.reports.text.predict import CAVEATS, NEVER_FILLED
from lossprint.schema.model import PathFacts
from lossprint.workflows.export import warn_if_it_fails


@dataclass(frozen=True)
class FluidPrediction:
    """The fluid model for one stream count, in fractions of the link."""

    policy: Policy
    streams: int
    utilisation: float
    flow_second_moment: float
    aggregate_second_moment: float
    exact: bool
    """Otherwise the figures are simulated."""
    fixed_point: tuple[float, ...] | None


@dataclass(frozen=True)
class Prediction:
    """The formulas' answers, and the figures that they were given."""

    throughput: pd.DataFrame
    """One row for each formula and stream count."""
    rtt_s: float
    mss_bytes: float
    rate_bps: float | None
    utilisation: float
    streams_needed: int
    """The unsynchronized streams that use `utilisation` of a link whose queue is the only cause of loss."""
    fluid: tuple[FluidPrediction, ...]


@checked
def predict(
    *,
    model: Path | str | ModelFile | None = None,
    rtt_s: Annotated[Positive, Field(le=10_000)] | None = None,
    loss_event_rate: Fraction | None = None,
    loss_every_s: Positive | None = None,
    rate_bps: Annotated[Positive, Field(le=1e15)] | None = None,
    streams: Several[Streams] = (1, 2, 4, 8),
    mss_bytes: AtLeastOne | None = None,
    window_bytes: Annotated[Positive, Field(le=1e15)] | None = None,
    competing_flows: Annotated[int, Field(ge=0, le=10_000)] = 0,
    j: AtLeastOne = 1.0,
    utilisation: Fraction = 0.95,
    policy: Policy | None = None,
    seed: Annotated[int, Field(ge=0)] = 0,
) -> Prediction:
    """Predict throughput by every formula that the arguments are enough for.

    The path's loss is one of: a `model` file, a `loss_event_rate` per packet, or a loss for each flow every
    `loss_every_s` on average. A model also supplies the round trip, link rate and segment size that are not given.
    `window_bytes` caps each stream. `j` slows fractional streams further. `policy` adds the fluid model.
    """
    if sum(source is not None for source in (model, loss_event_rate, loss_every_s)) > 1:
        raise LossprintError("The loss is given twice. Give only one of --model, --loss-event-rate and --loss-every.")
    process, facts, fitted_rate = timed_loss(loss_every_s) if loss_every_s else None, PathFacts(), None
    if model is not None:
        fitted = model if isinstance(model, ModelFile) else load_model(model)
        process, facts = fitted.process(), fitted.path
        fitted_rate = fitted.summary.losses_per_s if fitted.clock == "time" else fitted.summary.loss_rate
        warn_if_it_fails(fitted)
    if not rate_bps and facts.capacity_over_time:
        rate_bps = facts.capacity_over_time.mean_bps.value
    if not rate_bps and facts.capacity_is_lower_bound:
        warn(NEVER_FILLED)
    elif not rate_bps:
        rate_bps = facts.capacity_bps
    rtt_s = rtt_s or facts.base_rtt_s
    if not rtt_s:
        raise LossprintError("The path's round-trip time is unknown. Give it, as in --rtt 70ms.")
    if not (process or loss_event_rate or rate_bps):
        raise LossprintError("Nothing limits this path. Give --loss-event-rate, --loss-every, --model or --rate.")
    path = Conditions(
        rtt_s=rtt_s,
        mss_bytes=mss_bytes or facts.mss_bytes or USUAL_MSS_BYTES,
        rate_bps=rate_bps,
        window_bytes=window_bytes,
        loss_event_rate=loss_event_rate,
        process=process,
        competing_flows=competing_flows,
        j=j,
    )
    if path.window_packets < 1:
        raise LossprintError(f"A window of {window_bytes:g} bytes holds no segment. Give a size such as 4MiB.")
    rows = forecasts(path, streams, fitted_rate)
    return Prediction(
        throughput=pd.DataFrame([asdict(row) | {"note": row.note and CAVEATS[row.note]} for row in rows]),
        rtt_s=path.rtt_s,
        mss_bytes=path.mss_bytes,
        rate_bps=path.rate_bps,
        utilisation=utilisation,
        streams_needed=streams_for_utilisation(target=utilisation),
        fluid=_fluid(policy, streams, seed) if policy else (),
    )


def _fluid(policy: Policy, counts: Sequence[int], seed: int) -> tuple[FluidPrediction, ...]:
    def one(streams: int) -> FluidPrediction:
        exact = streams == 2
        moments: FluidMoments = (
            fluid_moments(policy=policy) if exact else simulate_fluid(streams=streams, policy=policy, seed=seed)
        )
        point = None
        if policy == "largest-rate" or policy == "beatdown":
            point = fluid_fixed_point(streams=streams, policy=policy)
        each = sum(moments.flow_second_moments) / streams
        return FluidPrediction(
            policy, streams, moments.utilisation, each, moments.aggregate_second_moment, exact, point
        )

    return tuple(one(streams) for streams in counts if streams > 1 or policy != "beatdown")
