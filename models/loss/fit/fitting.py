"""Fits one family to gaps, and puts intervals on its parameters and its summary."""

import math

import numpy as np

from lossprint.analysis.stats.intervals import log_interval
from lossprint.base.arrays import Floats
from lossprint.base.estimate import Estimate, Z
from lossprint.models.loss.families.common.family import Family, Parameter, Values
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.models.loss.fit.maximum import standard_error
from lossprint.models.loss.model import Model, summary_of
from lossprint.schema.process import Scope

_STEP = 1e-4
_NEAR_ZERO = 0.5
"""The relative error above which a parameter that may be 0 gets an interval that can reach it."""


def fit_family(
    family: Family,
    gaps: Gaps,
    *,
    scope: Scope = "link",
    near: Values | None = None,
    settled: Values | None = None,
    packet_rate_per_s: float | None = None,
    seed: int = 0,
) -> Model:
    """The family's best model of these gaps. `near` is an earlier fit to the same losses, to start from.

    `settled` are values to report in place of the likeliest.

    Raises `UnsupportedError` if the gaps lack something that the family needs.
    """
    family = family.at_packet_rate(packet_rate_per_s)
    found = family.fit_all(gaps, near)
    covariances = family.covariances(found, gaps, seed)
    values = np.array(settled or family.reported(found, gaps))
    figures = family.summary(values.tolist())
    bursts = max(round(gaps.losses / figures.mean_burst_size), 2)

    errors = [standard_error(unit, covariances) for unit in np.eye(len(values))]
    parameters = {
        parameter.name: family.interval(parameter, _interval(parameter, value, error, bursts), gaps)
        for parameter, value, error in zip(family.parameters, values.tolist(), errors, strict=True)
    }
    slopes = _summary_slopes(family, np.array(found), np.array(errors))
    rate, size, between = (
        log_interval(float(figure), standard_error(slope, covariances), bursts)
        for figure, slope in zip(figures[:3], slopes, strict=True)
    )
    size = Estimate(size.value, size.low and max(size.low, 1.0), size.high, size.reason)
    return Model(
        family=family.name,
        clock=family.clock,
        scope=scope,
        states=family.states or None,
        parameters=parameters,
        summary=summary_of(family, values.tolist(), packet_rate_per_s, [rate, size, between]),
    )


def _interval(parameter: Parameter, value: float, error: float, bursts: int) -> Estimate:
    if math.isinf(error):
        return log_interval(value, error, bursts)
    if parameter.low == 0 and error >= _NEAR_ZERO * value:
        found = Estimate(value, value - Z * error, value + Z * error)
    else:
        found = log_interval(value, error / value, bursts)
    if found.low is None or found.high is None:
        return found
    return Estimate(value, max(found.low, parameter.low), min(found.high, parameter.high))


def _summary_slopes(family: Family, values: Floats, errors: Floats) -> Floats:
    """How the logarithm of each summary figure moves with each parameter."""
    here = np.log(family.summary(values.tolist())[:3])
    slopes = np.zeros((3, len(values)))
    for number, parameter in enumerate(family.parameters):
        step = _STEP * (values[number] or min(errors[number], 1.0))
        moved = values.copy()
        moved[number] += step if values[number] + step <= parameter.high else (step := -step)
        if step:
            slopes[:, number] = (np.log(family.summary(moved.tolist())[:3]) - here) / step
    return slopes
