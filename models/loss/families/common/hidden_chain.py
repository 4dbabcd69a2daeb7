"""Losses that a hidden Markov chain drives: the MMPP in time, and the Gilbert-Elliott model in packets."""

import math
from abc import abstractmethod

import numpy as np
from numpy.typing import NDArray

from lossprint import _native
from lossprint.base.arrays import Floats
from lossprint.models.loss.families.common.family import Family, Figures, Values
from lossprint.models.loss.fit.gaps import Gaps
from lossprint.models.loss.play.shares import stationary
from lossprint.schema.process import Clock, Exponential, State


def markov_states(generator: Floats, loss: Floats, clock: Clock) -> tuple[State, ...]:
    """The machine that plays a chain, given as for `HiddenChain`. A state that is never left returns to itself."""
    return tuple(
        State(
            sojourn=Exponential(mean=1 / (-row[number] or 1)),
            next=(np.clip(row / -row[number], 0, 1) if row[number] else np.eye(len(loss))[number]).tolist(),
            loss_probability=0 if clock == "time" else loss[number],
            strike_rate_per_s=loss[number] if clock == "time" else 0,
        )
        for number, row in enumerate(generator)
    )


class HiddenChain:
    """A chain, and how lossy each of its states is.

    On the time clock `generator` and `loss` are rates. On the packet clock they are the transition matrix less the
    identity, and probabilities.
    """

    def __init__(self, generator: Floats, loss: Floats, clock: Clock) -> None:
        self.generator, self.loss, self.clock = generator, loss, clock
        self.shares = stationary(generator)
        if clock == "time":
            self.at_loss = np.diag(loss)
            exponents, self.vectors = np.linalg.eig(generator - self.at_loss)
            self.exponents = exponents.astype(complex)
        else:
            step = generator + np.eye(len(loss))
            self.at_loss = loss[:, None] * step
            factors, self.vectors = np.linalg.eig(step - self.at_loss)
            self.exponents = np.log(np.where(np.abs(factors) < 1e-100, 1e-100, factors).astype(complex))

    def log_likelihoods(self, gaps: Gaps) -> Floats:
        """One term a gap. The cost is by losses, however many packets lie between them."""
        after_loss = self.shares @ self.at_loss
        parts = [self.shares, after_loss / max(after_loss.sum(), 1e-300), self.at_loss.ravel()]
        parts.append(_modes(self.exponents, self.vectors))
        if len(gaps.silent_rows):
            parts.append(_modes(*np.linalg.eig(self.generator)))
        return np.frombuffer(_native.chain_log_likelihoods(len(self.loss), np.concatenate(parts), gaps.table))

    def figures(self) -> Figures:
        """Bursts end at the gap from which the slowest of the gap law's exponential parts outweighs the rest."""
        rate = float(self.shares @ self.loss)
        after_loss = self.shares @ self.at_loss / rate
        weights = (after_loss @ self.vectors) * _inverse(self.vectors).sum(axis=1)
        decays = np.maximum(-self.exponents.real, 1e-300)
        slow = int(np.argmin(decays))
        heights = weights.real * (decays if self.clock == "time" else -np.expm1(-decays))
        crossings = [
            math.log(height / heights[slow]) / (decay - decays[slow])
            for height, decay in zip(heights, decays, strict=True)
            if height > heights[slow] > 0 and decay > decays[slow]
        ]
        cut = max(crossings, default=0.0)
        if self.clock == "time":
            threshold, tails = cut, -1 / self.exponents
        else:
            cut = math.floor(cut) + 1
            threshold, tails = cut + 0.5, -1 / np.expm1(self.exponents)
        beyond = weights * np.exp(self.exponents * cut)
        ends = max(float(beyond.sum().real), 1e-12)
        return Figures(rate, 1 / ends, cut + float((beyond @ tails).real) / ends, threshold)


class HiddenChainFamily(Family):
    """A family whose models are hidden chains."""

    @abstractmethod
    def chain(self, values: Values) -> HiddenChain:
        """The chain that these values make."""

    def machine(self, values: Values) -> tuple[State, ...]:
        chain = self.chain(values)
        return markov_states(chain.generator, chain.loss, self.clock)

    def summary(self, values: Values) -> Figures:
        return self.chain(values).figures()

    def likelihood(self, values: Values, gaps: Gaps) -> Floats:
        return self.chain(values).log_likelihoods(gaps)


def _modes(exponents: NDArray[np.inexact], vectors: NDArray[np.inexact]) -> Floats:
    """A matrix power as the Rust core takes it: for each eigenvalue, its exponent and its projection."""
    projections = (vectors.T[:, :, None] * _inverse(vectors)[:, None, :]).reshape(len(vectors), -1)
    return np.column_stack([exponents.real, exponents.imag, projections.real, -projections.imag]).ravel()


def _inverse(vectors: NDArray[np.inexact]) -> NDArray[np.inexact]:
    try:
        return np.linalg.inv(vectors)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(vectors)
