"""The matrices of a Markov-modulated Poisson process, for queueing theory and numerical tools."""

import json

import numpy as np

from lossprint.base.arrays import Floats
from lossprint.models.export.target import Nearest, Note, Rendering, Source
from lossprint.models.loss.families.common.hidden_chain import markov_states
from lossprint.models.loss.play.shares import stationary
from lossprint.schema.process import Exponential, LossProcess

FORMAT_VERSION = 1

_MATCHING_ROUNDS = 5

Matrices = tuple[Floats, Floats]
"""The generator and each state's loss rate, both per second."""


def export(source: Source) -> Rendering:
    """The model itself if it is an MMPP, or else the one fitted to the same data, or else one that matches it."""
    nearest = None
    if (matrices := _exact(source.process)) is None:
        if fitted := source.fitted_mmpp:
            scale = 1.0 if fitted.unit == "s" else source.packet_rate_per_s
            matrices = scale * np.array(fitted.generator), scale * np.array(fitted.rates)
        else:
            matrices = _matched(source)
        nearest = Nearest("fitted mmpp" if fitted else "matched mmpp", source.steady(_process(*matrices)))
    notes: list[Note] = ["counts time"] if source.process.clock == "packets" else []
    if source.has_spells:
        notes.append("no spells")
    notes += source.unkept
    generator, rates = matrices
    content = {
        "format_version": FORMAT_VERSION,
        "source": source.statement,
        "scope": source.fitted_mmpp.scope if nearest and source.fitted_mmpp else source.process.scope,
        "generator_per_s": generator.tolist(),
        "loss_rates_per_s": rates.tolist(),
        "stationary": stationary(generator).tolist(),
    }
    files = {
        "mmpp.json": json.dumps(content, indent=2) + "\n",
        "generator.csv": _csv(generator),
        "loss_rates.csv": _csv(rates[:, None]),
        **source.fill("matrices", "example.py"),
    }
    return Rendering(files=files, run="python3 example.py", nearest=nearest, notes=notes)


def _process(generator: Floats, rates: Floats) -> LossProcess:
    """The MMPP, ready to play."""
    return LossProcess(clock="time", states=markov_states(generator, rates, "time"))


def _exact(process: LossProcess) -> Matrices | None:
    states = process.states
    if process.clock != "time" or any(state.strike_on_entry or state.loss_probability for state in states):
        return None
    rates = np.array([state.strike_rate_per_s for state in states])
    if len(states) == 1:
        return np.zeros((1, 1)), rates
    means = [state.sojourn.mean for state in states if isinstance(state.sojourn, Exponential)]
    if len(means) < len(states):
        return None
    return (np.array([state.next for state in states]) - np.eye(len(states))) / np.array(means)[:, None], rates


def _matched(source: Source) -> Matrices:
    """A silent and a lossy state with the model's loss rate, burst size and spacing within bursts."""
    wanted, packets_per_s = source.behaviour, source.packet_rate_per_s
    losses_per_s = wanted.loss_rate * packets_per_s
    matrices: Matrices = np.zeros((1, 1)), np.array([losses_per_s])
    size = wanted.mean_burst_size
    # The threshold splits some visits to the lossy state and joins others, so the size is corrected by trial.
    for _ in range(_MATCHING_ROUNDS if source.bursty else 0):
        leave = packets_per_s / (wanted.within_gap_packets * size)
        lossy = max((size - 1) * leave, 2 * losses_per_s)
        enter = leave * losses_per_s / (lossy - losses_per_s)
        matrices = np.array([[-enter, enter], [leave, -leave]]), np.array([0.0, lossy])
        size *= wanted.mean_burst_size / source.steady(_process(*matrices)).mean_burst_size
    return matrices


def _csv(matrix: Floats) -> str:
    """Bare numbers, which is what `numpy.loadtxt`, R and MATLAB read without options."""
    return "".join(",".join(map(repr, row)) + "\n" for row in matrix.tolist())
