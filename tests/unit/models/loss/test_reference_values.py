"""Independently computed values, each under its own name."""

import numpy as np
import pytest

from lossprint.models.loss.families.burst_renewal import BurstRenewal
from lossprint.models.loss.families.k_state import KState
from lossprint.models.loss.families.mmpp import Mmpp
from lossprint.models.loss.file import build_model
from lossprint.models.loss.play.sojourn import mean_sojourn, squared_variation


def test_lossless_state_sojourns_s():
    model = build_model("k_state", loss_state_s=0.315, within_mean_s=0.05, lossless_mean_s=20, lossless_sd_s=6)
    sojourns = [state.sojourn.length for state in model.process().states[1:]]
    assert sojourns == pytest.approx([12.31069061, 16.85359692, 20.0, 23.14640308, 27.68930939], abs=3e-5)


def test_six_state_loss_rate_per_s():
    assert KState().summary([0.315, 0.05, 20, 6]).rate == pytest.approx(0.3593403889, abs=4e-7)


def test_burst_renewal_loss_rate_per_s():
    assert BurstRenewal().summary([4, 0.05, 20, 6]).rate == pytest.approx(0.1985111663, abs=2e-7)


def test_burst_renewal_dispersion_limit():
    """In a long window it is a gap's variance over its squared mean."""
    states = BurstRenewal().machine([4, 0.05, 20, 6])
    shares = np.array(states[0].next)
    means, spreads = np.array([(mean_sojourn(s.sojourn, "time"), squared_variation(s.sojourn)) for s in states]).T
    assert shares @ (means**2 * (1 + spreads)) / (shares @ means) ** 2 - 1 == pytest.approx(3.295476236, abs=3e-6)


def test_mmpp2_dispersion_limit():
    chain = Mmpp().chain([0, 15.33, 0.067, 5.09])
    rate = chain.shares @ chain.loss
    deviation = np.linalg.solve(chain.shares - chain.generator, chain.loss - rate)
    assert 1 + 2 * (chain.shares * chain.loss) @ deviation / rate == pytest.approx(6.868075191, abs=7e-6)
