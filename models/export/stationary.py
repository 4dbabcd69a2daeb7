"""Long-run shares of a loss process."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from lossprint.models.loss.process import Exponential, Fixed, LossProcess, Normal, Sojourn


def mean_sojourn(sojourn: Sojourn) -> float:
    if isinstance(sojourn, Fixed):
        return sojourn.length
    if isinstance(sojourn, Exponential):
        return sojourn.mean
    if isinstance(sojourn, Normal):
        floor = (sojourn.minimum - sojourn.mean) / sojourn.sd
        return float(stats.truncnorm.mean(floor, np.inf, sojourn.mean, sojourn.sd))
    return sojourn.median * math.exp(sojourn.sigma**2 / 2)


def time_shares(process: LossProcess) -> NDArray[np.float64]:
    count = len(process.states)
    balance = np.vstack([np.array([state.next for state in process.states]).T - np.eye(count), np.ones(count)])
    visits = np.linalg.lstsq(balance, np.r_[np.zeros(count), 1])[0].clip(0)
    shares = visits * [mean_sojourn(state.sojourn) for state in process.states]
    return shares / shares.sum()
